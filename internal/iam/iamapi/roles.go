package iamapi

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/pages"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
)

// FindRole fetches a role. It returns nil if there is none.
func (c *Client) FindRole(ctx context.Context, name string) (*types.Role, error) {
	out, err := c.API.GetRole(ctx, &iam.GetRoleInput{RoleName: &name})
	if err != nil {
		return nil, awserr.Ignore(err, NoSuchEntity)
	}
	return out.Role, nil
}

// FindRoleAndPolicies is FindRole and ListAttached in one round trip.
func (c *Client) FindRoleAndPolicies(ctx context.Context, name string) (*types.Role, []string, error) {
	var role *types.Role
	var attached []string
	err := together.Do(ctx,
		func() (err error) {
			role, err = c.FindRole(ctx, name)
			return err
		},
		func() (err error) {
			attached, err = c.ListAttached(ctx, name)
			return awserr.Ignore(err, NoSuchEntity)
		},
	)
	return role, attached, err
}

// TagRole sets tags on a role.
func (c *Client) TagRole(ctx context.Context, name string, tags Tags) error {
	_, err := c.API.TagRole(ctx, &iam.TagRoleInput{RoleName: &name, Tags: tags.List()})
	return err
}

// UntagRole removes tags from a role.
func (c *Client) UntagRole(ctx context.Context, name string, keys []string) error {
	_, err := c.API.UntagRole(ctx, &iam.UntagRoleInput{RoleName: &name, TagKeys: keys})
	return err
}

// InlinePolicies returns the names of a role's inline policies.
func (c *Client) InlinePolicies(ctx context.Context, role string) ([]string, error) {
	paginator := iam.NewListRolePoliciesPaginator(c.API, &iam.ListRolePoliciesInput{RoleName: &role})
	return pages.All(ctx, paginator, func(page *iam.ListRolePoliciesOutput) []string { return page.PolicyNames })
}

// InlineDocuments returns a role's inline policies by name. It leaves out what is deleted meanwhile.
func (c *Client) InlineDocuments(ctx context.Context, role string) (map[string]policydoc.Document, error) {
	names, err := c.InlinePolicies(ctx, role)
	if err != nil {
		return nil, awserr.Ignore(err, NoSuchEntity)
	}
	documents := map[string]policydoc.Document{}
	for _, name := range names {
		out, err := c.API.GetRolePolicy(ctx, &iam.GetRolePolicyInput{RoleName: &role, PolicyName: &name})
		if awserr.HasCode(err, NoSuchEntity) {
			continue
		}
		if err != nil {
			return nil, err
		}
		documents[name] = policydoc.ParseStoredPolicy(out.PolicyDocument)
	}
	return documents, nil
}

// InstanceProfiles returns the names of the instance profiles that a role is in.
func (c *Client) InstanceProfiles(ctx context.Context, role string) ([]string, error) {
	input := &iam.ListInstanceProfilesForRoleInput{RoleName: &role}
	paginator := iam.NewListInstanceProfilesForRolePaginator(c.API, input)
	return pages.All(ctx, paginator, func(page *iam.ListInstanceProfilesForRoleOutput) (names []string) {
		for _, profile := range page.InstanceProfiles {
			names = append(names, *profile.InstanceProfileName)
		}
		return names
	})
}
