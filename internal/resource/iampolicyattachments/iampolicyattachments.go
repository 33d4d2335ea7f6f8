// Package iampolicyattachments is Custom::IamPolicyAttachments: managed policies
// on a role that the stack does not own.
package iampolicyattachments

import (
	"context"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/shared"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/provider"
)

// Type has a physical id that names the role.
var Type = provider.Definition[Properties]{
	Name: "Custom::IamPolicyAttachments", Decode: decode, Put: put, Delete: release, ID: physicalID, Target: ids.Target,
}

const ids provider.IDPrefix = "stackhand:v1:attachments/"

// Properties of a Custom::IamPolicyAttachments.
type Properties struct{ shared.Attachments }

func decode(o *props.Object) Properties {
	return Properties{shared.Attachments{
		RoleName:   o.Require("RoleName").Match(iamapi.RoleName),
		PolicyARNs: shared.DecodePolicyARNs(o.Require("ManagedPolicyArns")),
		Exclusive:  o.Get("Exclusive").Bool(),
		Keep:       o.Get("KeepPolicyArns").Matches(iamapi.PolicyARN),
	}}
}

func physicalID(_ *plan.Request, p Properties) string {
	return ids.Of(strings.ToLower(p.RoleName))
}

func put(ctx context.Context, env awsenv.Env, req *plan.Request, want, old Properties) (plan.Result, error) {
	id := physicalID(req, want)
	return plan.Result{ID: id}, shared.New(env, req).PutAttachments(ctx, want.Attachments, old.PolicyARNs, id)
}

func release(ctx context.Context, env awsenv.Env, req *plan.Request, id string, last Properties) error {
	return shared.New(env, req).ReleaseAttachments(ctx, ids.Target(id), last.PolicyARNs)
}
