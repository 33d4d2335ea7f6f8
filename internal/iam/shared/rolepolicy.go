package shared

import (
	"cmp"
	"context"
	"fmt"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
)

// A role's PolicyDocument is a managed policy of the same name and path. It has
// no owners of its own: it comes and goes under cover of the role's.

func (r *role) policyOf(named Spec) *policy {
	return &policy{r.Client, iamapi.ARNOfPolicy(r.req, named.Path, named.Name)}
}

// checkPolicy fails if the policy of the role's name is not the role's to write.
func (r *role) checkPolicy(namesake *found, named Spec) error {
	switch {
	case namesake == nil, namesake.ofRole():
		return nil
	case namesake.managed() || namesake.arn != r.policyOf(named).arn:
		return fmt.Errorf("its PolicyDocument needs a managed policy of the same name, and %s is in the way. Choose another name, or use ManagedPolicyArns", namesake.arn)
	case !r.adopt:
		return fmt.Errorf("its PolicyDocument would overwrite %s: %w", namesake.arn, errForeign)
	}
	return nil
}

func (r *role) putPolicy(ctx context.Context, f *found, want policydoc.Document) error {
	p := r.policyOf(f.Spec)
	err := retry.For(ctx, retry.Propagation, func() (err error) {
		if f.policy != nil {
			return nil
		}
		spec, tags := Spec{Name: f.Name, Path: f.Path, Policy: &want}, iamapi.Tags{managedKey: stored.Set("", "origin", "made", "for", "role")}
		if f.policy, err = p.create(ctx, spec, tags); !awserr.HasCode(err, iamapi.AlreadyExists) {
			return err
		}
		namesake, err := p.load(ctx, true)
		if err != nil || namesake == nil {
			return cmp.Or(err, retry.Again(iamapi.ErrNotVisible))
		}
		f.policy = namesake
		return r.checkPolicy(namesake, f.Spec)
	})
	if err == nil && !f.policy.ofRole() {
		err = p.tag(ctx, iamapi.Tags{managedKey: stored.Set("", "origin", "adopted", "for", "role")})
	}
	if err != nil {
		return err
	}
	return p.syncDocument(ctx, f.policy, want)
}

// dropPolicy deletes the role's policy, which has been detached from it. One that
// was adopted, or that something else has come to use, is kept; it stays the role's,
// for a rollback to find, until the role is released for good.
func (r *role) dropPolicy(ctx context.Context, p *policy, forGood bool) error {
	d := r.NewStaleReadWindow()
	return retry.For(ctx, retry.Propagation, func() error {
		got, err := p.get(ctx, false)
		if awserr.Ignore(err, iamapi.NoSuchEntity) != nil {
			return err
		}
		if err != nil || !(&found{tags: iamapi.TagsOf(got.Tags)}).ofRole() {
			return d.ConfirmGone()
		}
		users, err := p.PolicyUsers(ctx, p.arn, r.name)
		if err != nil {
			return err
		}
		if (&found{tags: iamapi.TagsOf(got.Tags)}).made() && len(users) == 0 {
			// The role itself may still list it, under another resource.
			if err := p.delete(ctx); !awserr.HasCode(err, iamapi.DeleteConflict) || d.Open() {
				return err
			}
		}
		logs.From(ctx).Warn("keeping the role's policy, which was adopted or is in use", "arn", p.arn, "users", users)
		if !forGood {
			return nil
		}
		return awserr.Ignore(p.untag(ctx, managedKey), iamapi.NoSuchEntity)
	})
}
