package iamapi

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/pages"
)

// ListAttached returns the ARNs of the managed policies on a role.
func (c *Client) ListAttached(ctx context.Context, role string) ([]string, error) {
	return pages.All(ctx, iam.NewListAttachedRolePoliciesPaginator(c.API, &iam.ListAttachedRolePoliciesInput{RoleName: &role}),
		func(page *iam.ListAttachedRolePoliciesOutput) (arns []string) {
			for _, p := range page.AttachedPolicies {
				arns = append(arns, aws.ToString(p.PolicyArn))
			}
			return arns
		})
}

// Attach attaches a managed policy to a role.
func (c *Client) Attach(ctx context.Context, role, arn string) error {
	if _, err := c.API.AttachRolePolicy(ctx, &iam.AttachRolePolicyInput{RoleName: &role, PolicyArn: &arn}); err != nil {
		return fmt.Errorf("attach %s to the role %s: %w", arn, role, err)
	}
	logs.From(ctx).Info("attached a policy", "role", role, "policy", arn)
	return nil
}

// Detach detaches a managed policy from a role, if it is attached.
func (c *Client) Detach(ctx context.Context, role, arn string) error {
	_, err := c.API.DetachRolePolicy(ctx, &iam.DetachRolePolicyInput{RoleName: &role, PolicyArn: &arn})
	if awserr.Denied(err) { // as the attachment may have been, in which case all is well
		if attached, listErr := c.ListAttached(ctx, role); awserr.Ignore(listErr, NoSuchEntity) == nil && !slices.Contains(attached, arn) {
			return nil
		}
	}
	if err == nil {
		logs.From(ctx).Info("detached a policy", "role", role, "policy", arn)
	}
	return Wrap(awserr.Ignore(err, NoSuchEntity), "detach %s from the role %s", arn, role)
}
