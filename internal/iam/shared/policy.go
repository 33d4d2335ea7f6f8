package shared

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
)

// Policy is a managed policy as PutPolicy leaves it.
type Policy struct{ ARN, DefaultVersionID string }

// PutPolicy makes the request an owner of a managed policy that matches want.
func (c *Client) PutPolicy(ctx context.Context, want Spec, adopt bool) (Policy, error) {
	p := &policy{c, iamapi.ARNOfPolicy(c.req, want.Path, want.Name)}
	if c.req.InPlace {
		p.arn = c.req.PhysicalID
	}
	f, err := c.share(ctx, p, want, adopt)
	if err != nil {
		return Policy{}, iamapi.Wrap(err, "set up %s", p)
	}
	return Policy{f.arn, f.version}, nil
}

// ReleasePolicy ends the request's ownership of a managed policy.
func (c *Client) ReleasePolicy(ctx context.Context, arn string) error {
	p := &policy{c, arn}
	return iamapi.Wrap(c.release(ctx, p), "release %s", p)
}

// policy is a managed policy. Its arn is a guess until a read has corrected it.
type policy struct {
	*Client
	arn string
}

func (p *policy) String() string { return "the policy " + path.Base(p.arn) }

func (p *policy) physicalID(*found) string { return p.arn }

// get fetches the policy, or with search its namesake, and corrects p.arn.
func (p *policy) get(ctx context.Context, search bool) (*types.Policy, error) {
	got, arn, err := p.FindPolicy(ctx, p.arn, search)
	p.arn = arn
	return got, err
}

func (p *policy) read(ctx context.Context, _ Spec) (*found, error) { return p.load(ctx, true) }

func (p *policy) load(ctx context.Context, search bool) (*found, error) {
	got, err := p.get(ctx, search)
	if err != nil {
		return nil, awserr.Ignore(err, iamapi.NoSuchEntity)
	}
	document, err := p.FetchVersion(ctx, p.arn, *got.DefaultVersionId)
	return foundPolicy(got, document, iamapi.TagsOf(got.Tags)), err
}

func foundPolicy(p *types.Policy, document policydoc.Document, tags iamapi.Tags) *found {
	return &found{
		Spec: Spec{Name: *p.PolicyName, Path: *p.Path, Description: aws.ToString(p.Description), Policy: &document},
		arn:  *p.Arn, id: aws.ToString(p.PolicyId), tags: tags, version: *p.DefaultVersionId,
	}
}

func (p *policy) readTags(ctx context.Context) (iamapi.Tags, error) {
	got, err := p.get(ctx, true)
	if err != nil {
		return nil, err
	}
	return iamapi.TagsOf(got.Tags), nil
}

func (p *policy) tag(ctx context.Context, tags iamapi.Tags) error {
	_, err := p.API.TagPolicy(ctx, &iam.TagPolicyInput{PolicyArn: &p.arn, Tags: tags.List()})
	return err
}

func (p *policy) untag(ctx context.Context, keys ...string) error {
	_, err := p.API.UntagPolicy(ctx, &iam.UntagPolicyInput{PolicyArn: &p.arn, TagKeys: keys})
	return err
}

func (p *policy) check(_ context.Context, f *found, _ Spec) error {
	if f.ofRole() {
		return errors.New("it is the PolicyDocument of the Custom::IamRole of the same name. Choose another name")
	}
	return nil
}

func (p *policy) create(ctx context.Context, want Spec, tags iamapi.Tags) (*found, error) {
	out, err := p.API.CreatePolicy(ctx, &iam.CreatePolicyInput{
		PolicyName: &want.Name, Path: &want.Path, Description: iamapi.Optional(want.Description), PolicyDocument: new(want.Policy.String()), Tags: tags.List(),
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
func (p *policy) syncDocument(ctx context.Context, f *found, want policydoc.Document) error {
	current := f
	return retry.For(ctx, retry.Propagation, func() (err error) {
		if current == nil {
			if current, err = p.load(ctx, false); err != nil || current == nil {
				current = nil
				return cmp.Or(err, retry.Again(iamapi.ErrNotVisible))
			}
		}
		if f.version = current.version; want.Equal(*current.Policy, p.req.Partition) {
			return nil
		}
		current = nil
		versions, err := p.ListVersions(ctx, p.arn)
		if err == nil {
			f.version, err = p.AddVersion(ctx, p.arn, want, iamapi.ExpendableVersion(versions, ""))
		}
		return retry.AgainOn(err, iamapi.NoSuchEntity)
	})
}

func (p *policy) dispose(ctx context.Context) error {
	stale, blocked := p.NewStaleReadWindow(), p.NewStaleReadWindow()
	return retry.For(ctx, retry.Propagation, func() error {
		tags, err := p.readTags(ctx)
		if awserr.Ignore(err, iamapi.NoSuchEntity) != nil {
			return err
		}
		if p.roster(tags).standing(p.ownKey()) != closing {
			return stale.ConfirmGone()
		}
		if !(&found{tags: tags}).made() {
			return p.untag(ctx, managedKey, p.ownKey())
		}
		users, err := p.PolicyUsers(ctx, p.arn, "")
		if err != nil {
			return err
		}
		if len(users) > 0 {
			return blocked.Retry(fmt.Errorf("it cannot be deleted while it is in use by %s. Detach it and delete again, or give the resource DeletionPolicy: Retain", strings.Join(users, ", ")))
		}
		return p.delete(ctx)
	})
}

// delete removes the policy, and its old versions first as IAM demands.
func (p *policy) delete(ctx context.Context) error {
	versions, err := p.ListVersions(ctx, p.arn)
	if awserr.Ignore(err, iamapi.NoSuchEntity) != nil {
		return err
	}
	for _, v := range versions {
		if !v.IsDefault {
			if err := p.DeleteVersion(ctx, p.arn, v.ID); err != nil {
				return err
			}
		}
	}
	if _, err = p.API.DeletePolicy(ctx, &iam.DeletePolicyInput{PolicyArn: &p.arn}); err == nil {
		logs.From(ctx).Info("deleted", "arn", p.arn)
	}
	return retry.AgainOn(awserr.Ignore(err, iamapi.NoSuchEntity), iamapi.DeleteConflict)
}
