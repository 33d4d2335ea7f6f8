// Package iamrole is Custom::IamRole: a named role that stacks in many Regions can share.
package iamrole

import (
	"strings"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/iam/attachments"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
	"github.com/stackhand/stackhand/internal/iam/shared"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/provider"
)

// Type has the role's name as its physical id.
var Type = provider.Definition[Properties]{
	Name:     "Custom::IamRole",
	About:    "A named role that stacks in many Regions can share",
	Function: "iam",
	Decode:   decode,
	Put:      put,
	Delete:   release,
	ID:       physicalID,
	Target:   target,

	Attributes: []string{"Arn", "RoleId", "PolicyArn"},
}

// Properties of a Custom::IamRole.
type Properties struct {
	shared.Spec
	Adopt bool
}

func decode(o *props.Object) Properties {
	o.Document(propertyDocs)
	p := Properties{Spec: shared.DecodeSpec(o, o.Get("PolicyDocument").IsSet())}
	p.Name = o.Require("RoleName").Match(iamapi.RoleName)
	p.Trust = policydoc.DecodeTrust(o.Require("AssumeRolePolicyDocument"))
	p.Policy = policydoc.DecodePolicy(o.Get("PolicyDocument"), 0)
	p.PolicyARNs = attachments.DecodePolicyARNs(o.Get("ManagedPolicyArns"))
	p.Session = int32(o.Get("MaxSessionDuration").Int(3600, 43200))
	p.Boundary = o.Get("PermissionsBoundary").Match(iamapi.Boundary)
	p.Exclusive = o.Get("Exclusive").Bool()
	p.Adopt = o.Get("Adopt").Bool()
	return p
}

func target(id string) string {
	if !iamapi.RoleName.Matches(id) {
		return ""
	}
	return strings.ToLower(id)
}

func physicalID(_ *plan.Request, p Properties) string { return p.Name }

func put(env awsenv.Env, req *plan.Request, want, old Properties) plan.Job {
	return shared.PutRoleJob(env, req, want.Spec, old.Spec, want.Adopt)
}

func release(env awsenv.Env, req *plan.Request, id string, last Properties) plan.Job {
	return shared.ReleaseRoleJob(env, req, id, last.PolicyARNs)
}
