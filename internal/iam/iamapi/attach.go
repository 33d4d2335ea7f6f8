package iamapi

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/pages"
)

// ListAttached returns the ARNs of the managed policies on a role.
func (c *Client) ListAttached(ctx context.Context, role string) ([]string, error) {
	paginator := iam.NewListAttachedRolePoliciesPaginator(c.API, &iam.ListAttachedRolePoliciesInput{RoleName: &role})
	return pages.All(ctx, paginator, func(page *iam.ListAttachedRolePoliciesOutput) (arns []string) {
		for _, policy := range page.AttachedPolicies {
			arns = append(arns, aws.ToString(policy.PolicyArn))
		}
		return arns
	})
}

// Attach attaches a managed policy to a role.
func (c *Client) Attach(ctx context.Context, role, arn string) error {
	_, err := c.API.AttachRolePolicy(ctx, &iam.AttachRolePolicyInput{RoleName: &role, PolicyArn: &arn})
	return Wrap(err, "attach %s to the role %s", arn, role)
}

// Detach detaches a managed policy from a role, if it is attached.
func (c *Client) Detach(ctx context.Context, role, arn string) error {
	_, err := c.API.DetachRolePolicy(ctx, &iam.DetachRolePolicyInput{RoleName: &role, PolicyArn: &arn})
	// The rollback of an attachment that was denied is denied too, and has nothing to do.
	if awserr.Denied(err) && c.knownToLack(ctx, role, arn) {
		return nil
	}
	return Wrap(awserr.Ignore(err, NoSuchEntity), "detach %s from the role %s", arn, role)
}

// knownToLack reports whether a read shows that a policy is not on a role.
func (c *Client) knownToLack(ctx context.Context, role, arn string) bool {
	attached, err := c.ListAttached(ctx, role)
	return awserr.Ignore(err, NoSuchEntity) == nil && !slices.Contains(attached, arn)
}
