package iamsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awserr"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/pages"
	"github.com/stackhand/stackhand/internal/base/retry"
)

// Policy is a managed policy as PutPolicy leaves it.
type Policy struct{ ARN, DefaultVersionID string }

// PutPolicy makes the request an owner of a managed policy that matches want.
func (c *Client) PutPolicy(ctx context.Context, want Spec, adopt bool) (Policy, error) {
	p := &policy{c, ARNOfPolicy(c.req, want.Path, want.Name)}
	if c.req.InPlace {
		p.arn = c.req.PhysicalID
	}
	f, err := c.share(ctx, p, want, adopt)
	if err != nil {
		return Policy{}, wrap(err, "set up %s", p)
	}
	return Policy{f.arn, f.version}, nil
}

// ReleasePolicy ends the request's ownership of a managed policy.
func (c *Client) ReleasePolicy(ctx context.Context, arn string) error {
	p := &policy{c, arn}
	return wrap(c.release(ctx, p), "release %s", p)
}

// policy is a managed policy. Its arn is a guess until a read has corrected it.
type policy struct {
	*Client
	arn string
}

func (p *policy) String() string { return "the policy " + path.Base(p.arn) }

func (p *policy) physicalID(*found) string { return p.arn }

// get fetches the policy. IAM keeps names unique whatever their path and case,
// but finds a policy only by its exact ARN, so search also looks for a namesake.
func (p *policy) get(ctx context.Context, search bool) (*types.Policy, error) {
	out, err := p.api.GetPolicy(ctx, &iam.GetPolicyInput{PolicyArn: &p.arn})
	if err == nil {
		p.arn = *out.Policy.Arn
		return out.Policy, nil
	}
	if !search || !awserr.HasCode(err, noSuchEntity) {
		return nil, err
	}
	listed, listErr := pages.All(ctx, iam.NewListPoliciesPaginator(p.api, &iam.ListPoliciesInput{Scope: types.PolicyScopeTypeLocal, MaxItems: aws.Int32(1000)}),
		func(page *iam.ListPoliciesOutput) []types.Policy { return page.Policies })
	i := slices.IndexFunc(listed, func(other types.Policy) bool { return strings.EqualFold(*other.PolicyName, path.Base(p.arn)) })
	if i < 0 {
		return nil, cmp.Or(listErr, err)
	}
	p.arn = *listed[i].Arn
	return p.get(ctx, false)
}

func (p *policy) read(ctx context.Context, _ Spec) (*found, error) { return p.load(ctx, true) }

func (p *policy) load(ctx context.Context, search bool) (*found, error) {
	got, err := p.get(ctx, search)
	if err != nil {
		return nil, awserr.Ignore(err, noSuchEntity)
	}
	document, err := p.fetchVersion(ctx, p.arn, *got.DefaultVersionId)
	return foundPolicy(got, document, tagsOf(got.Tags)), err
}

func foundPolicy(p *types.Policy, document Document, tags Tags) *found {
	return &found{
		Spec: Spec{Name: *p.PolicyName, Path: *p.Path, Description: aws.ToString(p.Description), Policy: &document},
		arn:  *p.Arn, id: aws.ToString(p.PolicyId), tags: tags, version: *p.DefaultVersionId,
	}
}

func (p *policy) readTags(ctx context.Context) (Tags, error) {
	got, err := p.get(ctx, true)
	if err != nil {
		return nil, err
	}
	return tagsOf(got.Tags), nil
}

func (p *policy) tag(ctx context.Context, tags Tags) error {
	_, err := p.api.TagPolicy(ctx, &iam.TagPolicyInput{PolicyArn: &p.arn, Tags: tags.list()})
	return err
}

func (p *policy) untag(ctx context.Context, keys ...string) error {
	_, err := p.api.UntagPolicy(ctx, &iam.UntagPolicyInput{PolicyArn: &p.arn, TagKeys: keys})
	return err
}

func (p *policy) check(_ context.Context, f *found, _ Spec) error {
	if f.ofRole() {
		return errors.New("it is the PolicyDocument of the Custom::IamRole of the same name. Choose another name")
	}
	return nil
}

func (p *policy) create(ctx context.Context, want Spec, tags Tags) (*found, error) {
	out, err := p.api.CreatePolicy(ctx, &iam.CreatePolicyInput{
		PolicyName: &want.Name, Path: &want.Path, Description: optional(want.Description), PolicyDocument: new(want.Policy.String()), Tags: tags.list(),
	})
	if err != nil {
		return nil, err
	}
	p.arn = *out.Policy.Arn
	return foundPolicy(out.Policy, *want.Policy, tags), nil
}

func (p *policy) converge(ctx context.Context, f *found, want Spec) error {
	if err := syncTags(ctx, p, f, want, p.req.Partition); err != nil {
		return err
	}
	return p.syncDocument(ctx, f, *want.Policy)
}

// syncDocument adds a version unless the default means the same. When many
// Regions do so at once, those that find no free slot find the work done.
func (p *policy) syncDocument(ctx context.Context, f *found, want Document) error {
	current := f
	return retry.For(ctx, retry.Propagation, func() (err error) {
		if current == nil {
			if current, err = p.load(ctx, false); err != nil || current == nil {
				current = nil
				return cmp.Or(err, retry.Again(errNotVisible))
			}
		}
		if f.version = current.version; want.Equal(*current.Policy, p.req.Partition) {
			return nil
		}
		current = nil
		versions, err := p.listVersions(ctx, p.arn)
		if err == nil {
			f.version, err = p.addVersion(ctx, p.arn, want, expendable(versions, ""))
		}
		return retry.AgainOn(err, noSuchEntity)
	})
}

func (p *policy) dispose(ctx context.Context) error {
	stale, blocked := p.newDoubt(), p.newDoubt()
	return retry.For(ctx, retry.Propagation, func() error {
		tags, err := p.readTags(ctx)
		if awserr.Ignore(err, noSuchEntity) != nil {
			return err
		}
		if p.roster(tags).standing(p.ownKey()) != closing {
			return stale.gone()
		}
		if !(&found{tags: tags}).made() {
			return p.untag(ctx, managedKey, p.ownKey())
		}
		users, err := p.users(ctx, "")
		if err != nil {
			return err
		}
		if len(users) > 0 {
			return blocked.of(fmt.Errorf("it cannot be deleted while it is in use by %s. Detach it and delete again, or give the resource DeletionPolicy: Retain", strings.Join(users, ", ")))
		}
		return p.delete(ctx)
	})
}

// users names what the policy is attached to or bounds, but for one role.
func (p *policy) users(ctx context.Context, exceptRole string) ([]string, error) {
	users, err := pages.All(ctx, iam.NewListEntitiesForPolicyPaginator(p.api, &iam.ListEntitiesForPolicyInput{PolicyArn: &p.arn}),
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
	return users, awserr.Ignore(err, noSuchEntity)
}

// delete removes the policy, and its old versions first as IAM demands.
func (p *policy) delete(ctx context.Context) error {
	versions, err := p.listVersions(ctx, p.arn)
	if awserr.Ignore(err, noSuchEntity) != nil {
		return err
	}
	for _, v := range versions {
		if !v.isDefault {
			if err := p.deleteVersion(ctx, p.arn, v.id); err != nil {
				return err
			}
		}
	}
	if _, err = p.api.DeletePolicy(ctx, &iam.DeletePolicyInput{PolicyArn: &p.arn}); err == nil {
		logs.From(ctx).Info("deleted", "arn", p.arn)
	}
	return retry.AgainOn(awserr.Ignore(err, noSuchEntity), deleteConflict)
}
