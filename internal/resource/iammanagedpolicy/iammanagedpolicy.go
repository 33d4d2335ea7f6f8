// Package iammanagedpolicy is Custom::IamManagedPolicy: a named managed policy
// that stacks in many Regions can share.
package iammanagedpolicy

import (
	"path"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
	"github.com/stackhand/stackhand/internal/iam/shared"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/provider"
)

// Type has the policy's ARN as its physical id.
var Type = provider.Definition[Properties]{
	Name:     "Custom::IamManagedPolicy",
	About:    "A named managed policy that stacks in many Regions can share",
	Function: "iam",
	Decode:   decode,
	Put:      put,
	Delete:   release,
	ID:       physicalID,
	Target:   target,

	Attributes: []string{"Arn", "DefaultVersionId"},
}

// Properties of a Custom::IamManagedPolicy.
type Properties struct {
	shared.Spec
	Adopt bool
}

func decode(o *props.Object) Properties {
	o.Document(propertyDocs)
	p := Properties{Spec: shared.DecodeSpec(o, true)}
	p.Name = o.Require("ManagedPolicyName").Match(iamapi.PolicyName)
	p.Policy = policydoc.DecodePolicy(o.Require("PolicyDocument"), 0)
	p.Adopt = o.Get("Adopt").Bool()
	return p
}

// target leaves the path out: IAM allows a name once, whatever its path.
func target(id string) string {
	if !iamapi.PolicyARN.Matches(id) {
		return ""
	}
	return strings.ToLower(path.Base(id))
}

func physicalID(req *plan.Request, p Properties) string {
	return iamapi.ARNOfPolicy(req, p.Path, p.Name)
}

func put(env awsenv.Env, req *plan.Request, want, old Properties) plan.Job {
	return shared.PutPolicyJob(env, req, want.Spec, old.Spec, want.Adopt)
}

func release(env awsenv.Env, req *plan.Request, id string, _ Properties) plan.Job {
	return shared.ReleasePolicyJob(env, req, id)
}
