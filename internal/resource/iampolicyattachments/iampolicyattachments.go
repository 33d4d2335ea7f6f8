// Package iampolicyattachments is Custom::IamPolicyAttachments: managed policies
// on a role that the stack does not own.
package iampolicyattachments

import (
	"context"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/plan"

	"github.com/stackhand/stackhand/internal/iam/iamsync"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/provider"
)

// Type has a physical id that names the role.
var Type = provider.Definition[Properties]{
	Name: "Custom::IamPolicyAttachments", Decode: decode, Put: put, Delete: release, ID: physicalID, Target: ids.Target,
}

const ids provider.IDPrefix = "stackhand:v1:attachments/"

// Properties of a Custom::IamPolicyAttachments.
type Properties struct{ iamsync.Attachments }

func decode(o *props.Object) Properties {
	return Properties{iamsync.Attachments{
		RoleName:   o.Require("RoleName").Match(iamsync.RoleName),
		PolicyARNs: iamsync.DecodePolicyARNs(o.Require("ManagedPolicyArns")),
		Exclusive:  o.Get("Exclusive").Bool(),
		Keep:       o.Get("KeepPolicyArns").Matches(iamsync.PolicyARN),
	}}
}

func physicalID(_ *plan.Request, p Properties) string {
	return ids.Of(strings.ToLower(p.RoleName))
}

func put(ctx context.Context, env awsenv.Env, req *plan.Request, want, old Properties) (plan.Result, error) {
	id := physicalID(req, want)
	return plan.Result{ID: id}, iamsync.New(env, req).PutAttachments(ctx, want.Attachments, old.PolicyARNs, id)
}

func release(ctx context.Context, env awsenv.Env, req *plan.Request, id string, last Properties) error {
	return iamsync.New(env, req).ReleaseAttachments(ctx, ids.Target(id), last.PolicyARNs)
}
