package iamsync

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackhand/stackhand/internal/base/awserr"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/pages"
)

func (c *Client) listAttached(ctx context.Context, role string) ([]string, error) {
	return pages.All(ctx, iam.NewListAttachedRolePoliciesPaginator(c.api, &iam.ListAttachedRolePoliciesInput{RoleName: &role}),
		func(page *iam.ListAttachedRolePoliciesOutput) (arns []string) {
			for _, p := range page.AttachedPolicies {
				arns = append(arns, aws.ToString(p.PolicyArn))
			}
			return arns
		})
}

func (c *Client) attach(ctx context.Context, role, arn string) error {
	if _, err := c.api.AttachRolePolicy(ctx, &iam.AttachRolePolicyInput{RoleName: &role, PolicyArn: &arn}); err != nil {
		return fmt.Errorf("attach %s to the role %s: %w", arn, role, err)
	}
	logs.From(ctx).Info("attached a policy", "role", role, "policy", arn)
	return nil
}

func (c *Client) detach(ctx context.Context, role, arn string) error {
	_, err := c.api.DetachRolePolicy(ctx, &iam.DetachRolePolicyInput{RoleName: &role, PolicyArn: &arn})
	if awserr.Denied(err) { // as the attachment may have been, in which case all is well
		if attached, listErr := c.listAttached(ctx, role); awserr.Ignore(listErr, noSuchEntity) == nil && !slices.Contains(attached, arn) {
			return nil
		}
	}
	if err == nil {
		logs.From(ctx).Info("detached a policy", "role", role, "policy", arn)
	}
	return wrap(awserr.Ignore(err, noSuchEntity), "detach %s from the role %s", arn, role)
}
