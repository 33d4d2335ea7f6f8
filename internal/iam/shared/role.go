package shared

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
)

// Role is a role as PutRole leaves it.
type Role struct{ Name, ARN, ID, PolicyARN string }

// PutRole makes the request an owner of a role that matches want. former are
// the policies that the request listed before.
func (c *Client) PutRole(ctx context.Context, want Spec, adopt bool, former []string) (Role, error) {
	r := &role{Client: c, name: want.Name, former: former, adopt: adopt, undeclaredBoundary: want.Boundary == ""}
	want.Boundary, want.Session = c.BoundaryARN(want.Boundary), cmp.Or(want.Session, defaultSession)
	f, err := c.share(ctx, r, want, adopt)
	if err != nil {
		return Role{}, iamapi.Wrap(err, "set up %s", r)
	}
	result := Role{Name: f.Name, ARN: f.arn, ID: f.id}
	if want.Policy != nil {
		result.PolicyARN = f.policy.arn
	}
	return result, nil
}

// ReleaseRole ends the request's ownership of a role, which listed the policies former.
func (c *Client) ReleaseRole(ctx context.Context, name string, former []string) error {
	r := &role{Client: c, name: name, former: former}
	return iamapi.Wrap(c.release(ctx, r), "release %s", r)
}

type role struct {
	*Client
	name   string
	former []string
	adopt  bool
	// undeclaredBoundary says that no boundary was declared, so the function's gives way to anyone's.
	undeclaredBoundary bool
}

func (r *role) String() string { return "the role " + r.name }

func (r *role) physicalID(f *found) string {
	if f == nil {
		return r.name
	}
	return f.Name
}

func foundRole(r *types.Role) *found {
	trust, _ := policydoc.ParseStored(r.AssumeRolePolicyDocument, policydoc.DecodeTrust)
	f := &found{
		Spec: Spec{Name: *r.RoleName, Path: *r.Path, Description: aws.ToString(r.Description), Trust: &trust, Session: aws.ToInt32(r.MaxSessionDuration)},
		arn:  *r.Arn, id: *r.RoleId, tags: iamapi.TagsOf(r.Tags),
	}
	if r.PermissionsBoundary != nil {
		f.Boundary = aws.ToString(r.PermissionsBoundary.PermissionsBoundaryArn)
	}
	return f
}

// load reads the role and what is attached to it.
func (r *role) load(ctx context.Context) (f *found, err error) {
	var attached []string
	err = together.Do(ctx,
		func() error {
			out, err := r.API.GetRole(ctx, &iam.GetRoleInput{RoleName: &r.name})
			if err == nil {
				f = foundRole(out.Role)
			}
			return awserr.Ignore(err, iamapi.NoSuchEntity)
		},
		func() (err error) {
			attached, err = r.ListAttached(ctx, r.name)
			return awserr.Ignore(err, iamapi.NoSuchEntity)
		},
	)
	if err != nil || f == nil {
		return nil, err
	}
	f.attached = attached
	return f, nil
}

func (r *role) read(ctx context.Context, want Spec) (*found, error) {
	f, err := r.load(ctx)
	if f != nil {
		f.policy, err = r.policyOf(f.Spec).load(ctx, want.Policy != nil)
	}
	return f, err
}

func (r *role) readTags(ctx context.Context) (iamapi.Tags, error) {
	out, err := r.API.GetRole(ctx, &iam.GetRoleInput{RoleName: &r.name})
	if err != nil {
		return nil, err
	}
	return iamapi.TagsOf(out.Role.Tags), nil
}

func (r *role) tag(ctx context.Context, tags iamapi.Tags) error {
	_, err := r.API.TagRole(ctx, &iam.TagRoleInput{RoleName: &r.name, Tags: tags.List()})
	return err
}

func (r *role) untag(ctx context.Context, keys ...string) error {
	_, err := r.API.UntagRole(ctx, &iam.UntagRoleInput{RoleName: &r.name, TagKeys: keys})
	return err
}

func (r *role) check(ctx context.Context, f *found, want Spec) error {
	if want.Policy == nil {
		return nil
	}
	if f != nil {
		return r.checkPolicy(f.policy, f.Spec)
	}
	namesake, err := r.policyOf(want).load(ctx, true)
	return cmp.Or(err, r.checkPolicy(namesake, want))
}

// listed is all that is to be attached to a role of the given name and path.
func (r *role) listed(want, named Spec) []string {
	if want.Policy == nil {
		return want.PolicyARNs
	}
	return append(slices.Clone(want.PolicyARNs), r.policyOf(named).arn)
}

// create says in the same call what will be attached, so that newcomers can
// compare their declarations while the rest is still being done.
func (r *role) create(ctx context.Context, want Spec, tags iamapi.Tags) (*found, error) {
	if listed := r.listed(want, want); len(listed) > 0 {
		tags[roleListKey] = listing{}.marking(listed, wanted).tagValue("")
		tags = tags.With((&attacher{}).markersFor(listed))
	}
	if err := tags.CheckRoom(nil); err != nil {
		return nil, err
	}
	var out *iam.CreateRoleOutput
	err := r.RetryUntilVisible(ctx, func() (err error) {
		out, err = r.API.CreateRole(ctx, &iam.CreateRoleInput{
			RoleName: &want.Name, Path: &want.Path, Description: iamapi.Optional(want.Description), AssumeRolePolicyDocument: new(want.Trust.String()),
			MaxSessionDuration: &want.Session, PermissionsBoundary: iamapi.Optional(want.Boundary), Tags: tags.List(),
		})
		return err
	})
	if err != nil {
		return nil, withTrustSize(err, want)
	}
	return &found{Spec: want, arn: *out.Role.Arn, id: *out.Role.RoleId, tags: tags}, nil
}

func withTrustSize(err error, want Spec) error {
	if awserr.Says(err, iamapi.LimitExceeded, "ACLSizePerRole") {
		return fmt.Errorf("the AssumeRolePolicyDocument is %d characters without white space: %w. Shorten it, or have the quota raised", want.Trust.Size(), err)
	}
	return err
}

// converge writes the trust first: it is what IAM is likeliest to refuse.
func (r *role) converge(ctx context.Context, f *found, want Spec) error {
	for _, step := range []func(context.Context, *found, Spec) error{r.syncTrust, r.syncBoundaryAndTags, r.syncSettings, r.syncPolicies} {
		if err := step(ctx, f, want); err != nil {
			return err
		}
	}
	return nil
}

func (r *role) syncTrust(ctx context.Context, f *found, want Spec) error {
	if want.Trust.Equal(*f.Trust, r.req.Partition) {
		return nil
	}
	logs.From(ctx).Info("changing a role's trust", "role", f.arn, "from", f.Trust.String(), "to", want.Trust.String())
	return withTrustSize(r.RetryUntilVisible(ctx, func() error {
		_, err := r.API.UpdateAssumeRolePolicy(ctx, &iam.UpdateAssumeRolePolicyInput{RoleName: &r.name, PolicyDocument: new(want.Trust.String())})
		return err
	}), want)
}

// syncBoundaryAndTags notes a boundary as ours before it sets it, so that one
// which was set by a request that then died can still be removed.
func (r *role) syncBoundaryAndTags(ctx context.Context, f *found, want Spec) error {
	if want.Boundary == "" && f.ownsBoundary() {
		_, err := r.API.DeleteRolePermissionsBoundary(ctx, &iam.DeleteRolePermissionsBoundaryInput{RoleName: &r.name})
		if awserr.Ignore(err, iamapi.NoSuchEntity) != nil {
			return err
		}
	}
	theirs := r.undeclaredBoundary && f.Boundary != "" && !f.ownsBoundary()
	if err := syncTags(ctx, r, f, want, r.req.Partition); err != nil || want.Boundary == "" || want.Boundary == f.Boundary || theirs {
		return err
	}
	return r.RetryUntilVisible(ctx, func() error {
		_, err := r.API.PutRolePermissionsBoundary(ctx, &iam.PutRolePermissionsBoundaryInput{RoleName: &r.name, PermissionsBoundary: &want.Boundary})
		return err
	})
}

func (r *role) syncSettings(ctx context.Context, f *found, want Spec) (err error) {
	if want.Description != f.Description || want.Session != f.Session {
		_, err = r.API.UpdateRole(ctx, &iam.UpdateRoleInput{RoleName: &r.name, Description: &want.Description, MaxSessionDuration: &want.Session})
	}
	return err
}

// syncPolicies keeps the list under one key for all owners, since any owner's Update wins.
func (r *role) syncPolicies(ctx context.Context, f *found, want Spec) error {
	own := r.policyOf(f.Spec)
	hadPolicy := parseListing(f.tags[roleListKey]).has(own.arn)
	if want.Policy != nil {
		if err := r.putPolicy(ctx, f, *want.Policy); err != nil {
			return iamapi.Wrap(err, "write its policy")
		}
	}
	a := &attacher{role: r, key: roleListKey, want: r.listed(want, f.Spec), known: append(slices.Clone(r.former), own.arn)}
	if err := a.sync(ctx, f); err != nil || want.Policy != nil || !hadPolicy && !f.policy.ofRole() {
		return err
	}
	return iamapi.Wrap(r.dropPolicy(ctx, own, want.Trust == nil), "remove its policy")
}
