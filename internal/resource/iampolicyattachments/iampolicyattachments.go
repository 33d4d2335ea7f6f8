// Package iampolicyattachments is Custom::IamPolicyAttachments: managed policies
// on a role that the stack does not own.
package iampolicyattachments

import (
	"strings"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/iam/attachments"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/provider"
)

// Type has a physical id that names the role.
var Type = provider.Definition[Properties]{
	Name:     "Custom::IamPolicyAttachments",
	About:    "Managed policies on a role that the stack does not own",
	Function: "iam",
	Decode:   decode,
	Put:      put,
	Delete:   release,
	ID:       physicalID,
	Target:   ids.Target,
}

const ids provider.IDPrefix = "stackhand:v1:attachments/"

// Properties of a Custom::IamPolicyAttachments.
type Properties struct{ attachments.Declaration }

func decode(o *props.Object) Properties {
	o.Document(propertyDocs)
	return Properties{Declaration: attachments.Declaration{
		RoleName:   o.Require("RoleName").Match(iamapi.RoleName),
		PolicyARNs: attachments.DecodePolicyARNs(o.Require("ManagedPolicyArns")),
		Exclusive:  o.Get("Exclusive").Bool(),
		Keep:       o.Get("KeepPolicyArns").Matches(iamapi.PolicyARN),
	}}
}

func physicalID(_ *plan.Request, p Properties) string {
	return ids.Of(strings.ToLower(p.RoleName))
}

func put(env awsenv.Env, req *plan.Request, want, old Properties) plan.Job {
	return attachments.Put(env, req, physicalID(req, want), want.Declaration, old.PolicyARNs)
}

func release(env awsenv.Env, req *plan.Request, id string, last Properties) plan.Job {
	return attachments.ReleaseJob(env, req, ids.Target(id), last.PolicyARNs)
}
