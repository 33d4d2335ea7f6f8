// Package iamrole is Custom::IamRole: a named role that stacks in many Regions can share.
package iamrole

import (
	"context"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
	"github.com/stackhand/stackhand/internal/iam/shared"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/provider"
)

// Type has the role's name as its physical id.
var Type = provider.Definition[Properties]{
	Name: "Custom::IamRole", Decode: decode, Put: put, Delete: release,
	ID: func(_ *plan.Request, p Properties) string { return p.Name }, Target: target,
}

// Properties of a Custom::IamRole.
type Properties struct {
	shared.Spec
	Adopt bool
}

func decode(o *props.Object) Properties {
	p := Properties{Spec: shared.DecodeSpec(o, o.Get("PolicyDocument").IsSet())}
	p.Name = o.Require("RoleName").Match(iamapi.RoleName)
	p.Trust = policydoc.DecodeTrust(o.Require("AssumeRolePolicyDocument"))
	p.Policy = policydoc.DecodePolicy(o.Get("PolicyDocument"), 0)
	p.PolicyARNs = shared.DecodePolicyARNs(o.Get("ManagedPolicyArns"))
	p.Session = int32(o.Get("MaxSessionDuration").Int(3600, 43200))
	p.Boundary = o.Get("PermissionsBoundary").Match(iamapi.Boundary)
	p.Adopt = o.Get("Adopt").Bool()
	return p
}

func target(id string) string {
	if !iamapi.RoleName.Matches(id) {
		return ""
	}
	return strings.ToLower(id)
}

func put(ctx context.Context, env awsenv.Env, req *plan.Request, want, old Properties) (plan.Result, error) {
	role, err := shared.New(env, req).PutRole(ctx, want.Spec, want.Adopt, old.PolicyARNs)
	return plan.Result{ID: role.Name, Attributes: map[string]string{"Arn": role.ARN, "RoleId": role.ID, "PolicyArn": role.PolicyARN}}, err
}

func release(ctx context.Context, env awsenv.Env, req *plan.Request, id string, last Properties) error {
	return shared.New(env, req).ReleaseRole(ctx, id, last.PolicyARNs)
}
