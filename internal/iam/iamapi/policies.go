package iamapi

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/pages"
)

// FindPolicy fetches a policy. IAM keeps names unique whatever their path and case,
// but finds a policy only by its exact ARN, so search also looks for a namesake.
// bestARN is the best that is known of where the policy is, even after an error.
func (c *Client) FindPolicy(
	ctx context.Context, arn string, search bool,
) (policy *types.Policy, bestARN string, err error) {
	out, err := c.API.GetPolicy(ctx, &iam.GetPolicyInput{PolicyArn: &arn})
	if err == nil {
		return out.Policy, *out.Policy.Arn, nil
	}
	if !search || !awserr.HasCode(err, NoSuchEntity) {
		return nil, arn, err
	}
	input := &iam.ListPoliciesInput{Scope: types.PolicyScopeTypeLocal, MaxItems: aws.Int32(1000)}
	listed, listErr := pages.All(ctx, iam.NewListPoliciesPaginator(c.API, input),
		func(page *iam.ListPoliciesOutput) []types.Policy { return page.Policies })
	i := slices.IndexFunc(listed, func(other types.Policy) bool {
		return strings.EqualFold(*other.PolicyName, path.Base(arn))
	})
	if i >= 0 {
		return c.FindPolicy(ctx, *listed[i].Arn, false)
	}
	if listErr != nil {
		return nil, arn, listErr
	}
	return nil, arn, err
}

// PolicyUsers names what a policy is attached to or bounds, but for one role.
func (c *Client) PolicyUsers(ctx context.Context, arn, exceptRole string) ([]string, error) {
	paginator := iam.NewListEntitiesForPolicyPaginator(c.API, &iam.ListEntitiesForPolicyInput{PolicyArn: &arn})
	users, err := pages.All(ctx, paginator,
		func(page *iam.ListEntitiesForPolicyOutput) (names []string) {
			for _, role := range page.PolicyRoles {
				if !strings.EqualFold(*role.RoleName, exceptRole) {
					names = append(names, "the role "+*role.RoleName)
				}
			}
			for _, user := range page.PolicyUsers {
				names = append(names, "the user "+*user.UserName)
			}
			for _, group := range page.PolicyGroups {
				names = append(names, "the group "+*group.GroupName)
			}
			return names
		})
	return users, awserr.Ignore(err, NoSuchEntity)
}
