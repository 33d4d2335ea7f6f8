package iam

import (
	"cmp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/policy"
)

const boundaryKey = "iam:PermissionsBoundary"

// Needs lists the permissions that a call takes.
func (s *Service) Needs(req *core.Request, call core.Call) []policy.Need {
	need := policy.Need{Action: call.Action, Resource: cmp.Or(call.Member("PolicyArn"), "*")}
	if name := call.Member("RoleName"); name != "" {
		need = s.roleNeed(req, call.Action, name)
	}
	var implied []policy.Need
	switch in := call.Input.(type) {
	case *sdk.CreateRoleInput:
		need.Resource = req.ARN("iam", "", "role"+cmp.Or(aws.ToString(in.Path), "/")+aws.ToString(in.RoleName))
		need.Context = map[string]string{} // an existing role of that name has no say
		if len(in.Tags) > 0 {
			implied = append(implied, policy.Need{Action: "iam:TagRole", Resource: need.Resource})
		}
	case *sdk.CreatePolicyInput:
		need.Resource = req.ARN("iam", "", "policy"+cmp.Or(aws.ToString(in.Path), "/")+aws.ToString(in.PolicyName))
		if len(in.Tags) > 0 {
			implied = append(implied, policy.Need{Action: "iam:TagPolicy", Resource: need.Resource})
		}
	case *sdk.CreateUserInput:
		need.Resource = req.ARN("iam", "", "user"+cmp.Or(aws.ToString(in.Path), "/")+aws.ToString(in.UserName))
	case *sdk.AddRoleToInstanceProfileInput:
		implied = policy.PassRole(need.Resource, "ec2.amazonaws.com")
		profile := req.ARN("iam", "", "instance-profile/"+aws.ToString(in.InstanceProfileName))
		need = policy.Need{Action: call.Action, Resource: profile}
	}
	if boundary := call.Member("PermissionsBoundary"); boundary != "" {
		need.Context = core.With(need.Context, boundaryKey, boundary)
	}
	return append([]policy.Need{need}, implied...)
}

// roleNeed is an action on a role, with the role's tags and boundary as condition keys.
func (s *Service) roleNeed(req *core.Request, action, name string) policy.Need {
	r, exists := s.Latest().roles[strings.ToLower(name)]
	if !exists {
		return policy.Need{Action: action, Resource: req.ARN("iam", "", "role/"+name)}
	}
	need := policy.Need{Action: action, Resource: *r.Arn, Context: map[string]string{}}
	for _, tag := range r.Tags {
		need.Context["aws:ResourceTag/"+*tag.Key] = aws.ToString(tag.Value)
	}
	if r.PermissionsBoundary != nil {
		need.Context[boundaryKey] = r.boundary()
	}
	return need
}
