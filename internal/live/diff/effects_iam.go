package diff

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/smithy-go/middleware"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
)

// showInIAM is an SDK option that amends IAM's answers to what they will be when a request of a type is sent.
func (e effects) showInIAM(resourceType string) func(*middleware.Stack) error {
	amend := func(
		ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
	) (middleware.InitializeOutput, middleware.Metadata, error) {
		out, metadata, err := next.HandleInitialize(ctx, in)
		if err == nil {
			e.amend(in.Parameters, out.Result)
			return out, metadata, nil
		}
		if resourceType != roleType && awserr.HasCode(err, iamapi.NoSuchEntity) { // a role must not find itself
			if answer := e.answerForNewRole(in.Parameters); answer != nil {
				return middleware.InitializeOutput{Result: answer}, metadata, nil
			}
		}
		return out, metadata, err
	}
	return func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("EarlierRequests", amend), middleware.Before)
	}
}

func (r newRole) described() types.Role {
	return types.Role{
		RoleName:   &r.name,
		RoleId:     new(standIn(unknown, r.arn)),
		Arn:        &r.arn,
		CreateDate: new(time.Now()),
	}
}

// answerForNewRole is nil unless the call is about a role that the deployment makes.
func (e effects) answerForNewRole(input any) any {
	switch in := input.(type) {
	case *iam.GetRoleInput:
		if role, isNew := e.newRoles[roleKey(*in.RoleName)]; isNew {
			return &iam.GetRoleOutput{Role: new(role.described())}
		}
	case *iam.ListAttachedRolePoliciesInput:
		if role, isNew := e.newRoles[roleKey(*in.RoleName)]; isNew {
			out := &iam.ListAttachedRolePoliciesOutput{}
			for _, arn := range role.policies {
				out.AttachedPolicies = append(out.AttachedPolicies, types.AttachedPolicy{PolicyArn: &arn})
			}
			return out
		}
	}
	return nil
}

func (e effects) amend(input, output any) {
	switch out := output.(type) {
	case *iam.ListRolesOutput:
		if input.(*iam.ListRolesInput).Marker != nil {
			return
		}
		// They begin the first page, so that a role which exists already takes the place of its namesake.
		for _, role := range e.newRoles {
			out.Roles = slices.Insert(out.Roles, 0, role.described())
		}
	case *iam.ListAttachedRolePoliciesOutput:
		role := roleKey(*input.(*iam.ListAttachedRolePoliciesInput).RoleName)
		out.AttachedPolicies = slices.DeleteFunc(out.AttachedPolicies, func(policy types.AttachedPolicy) bool {
			return e.detached[attachment{role: role, policyARN: *policy.PolicyArn}]
		})
	case *iam.ListEntitiesForPolicyOutput:
		arn := *input.(*iam.ListEntitiesForPolicyInput).PolicyArn
		out.PolicyRoles = slices.DeleteFunc(out.PolicyRoles, func(user types.PolicyRole) bool {
			role := roleKey(*user.RoleName)
			return e.goneRoles[role] || e.detached[attachment{role: role, policyARN: arn}]
		})
	}
}
