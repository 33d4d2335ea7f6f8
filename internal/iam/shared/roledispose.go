package shared

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/pages"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
)

func (r *role) dispose(ctx context.Context) error {
	stale, blocked := r.NewStaleReadWindow(), r.NewStaleReadWindow()
	return retry.For(ctx, retry.Propagation, func() error {
		f, err := r.read(ctx, Spec{})
		if err != nil {
			return err
		}
		if f == nil || r.roster(f.tags).standing(r.ownKey()) != closing {
			return stale.ConfirmGone()
		}
		if !f.made() {
			if err := r.syncPolicies(ctx, f, Spec{}); err != nil {
				return err
			}
			return r.untag(ctx, managedKey, r.ownKey())
		}
		obstacles, err := r.obstacles(ctx, f)
		if err != nil {
			return err
		}
		if len(obstacles) > 0 {
			return blocked.Retry(fmt.Errorf("it cannot be deleted, since %s. Remove that and delete again, or give the resource DeletionPolicy: Retain", strings.Join(obstacles, ", and ")))
		}
		return r.delete(ctx, f)
	})
}

// obstacles names what others have put on the role, before anything is stripped from it.
func (r *role) obstacles(ctx context.Context, f *found) (obstacles []string, err error) {
	var inline, profiles, users []string
	err = together.Do(ctx,
		func() (err error) {
			inline, err = pages.All(ctx, iam.NewListRolePoliciesPaginator(r.API, &iam.ListRolePoliciesInput{RoleName: &r.name}),
				func(page *iam.ListRolePoliciesOutput) []string { return page.PolicyNames })
			return err
		},
		func() (err error) {
			profiles, err = pages.All(ctx, iam.NewListInstanceProfilesForRolePaginator(r.API, &iam.ListInstanceProfilesForRoleInput{RoleName: &r.name}),
				func(page *iam.ListInstanceProfilesForRoleOutput) (names []string) {
					for _, profile := range page.InstanceProfiles {
						names = append(names, *profile.InstanceProfileName)
					}
					return names
				})
			return err
		},
		func() (err error) {
			if f.policy.ofRole() && f.policy.made() && parseListing(f.tags[roleListKey]).has(f.policy.arn) {
				users, err = r.PolicyUsers(ctx, r.policyOf(f.Spec).arn, r.name)
			}
			return err
		},
	)
	listed, others := parseListing(f.tags[roleListKey]), otherListings(f.tags, roleListKey)
	foreign := slices.DeleteFunc(slices.Clone(f.attached), func(arn string) bool { return listed.has(arn) && !others.wants(arn) })
	kinds := map[string][]string{
		"it has the inline policies ": inline, "it is in the instance profiles ": profiles,
		"its policy is also used by ": users, "others have attached ": foreign,
	}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		if len(kinds[kind]) > 0 {
			obstacles = append(obstacles, kind+strings.Join(kinds[kind], ", "))
		}
	}
	return obstacles, retry.AgainOn(err, iamapi.NoSuchEntity)
}

// delete takes the role last, since its tags are what a repeat goes by.
func (r *role) delete(ctx context.Context, f *found) error {
	own, listed := r.policyOf(f.Spec), parseListing(f.tags[roleListKey])
	for _, arn := range lists.SortedSet(slices.Concat(f.attached, r.former, []string{own.arn})) {
		if listed.has(arn) {
			if err := r.Detach(ctx, r.name, arn); err != nil {
				return err
			}
		}
	}
	if listed.has(own.arn) || f.policy.ofRole() {
		if err := r.dropPolicy(ctx, own, true); err != nil {
			return iamapi.Wrap(err, "remove its policy")
		}
	}
	_, err := r.API.DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: &r.name})
	if err == nil {
		logs.From(ctx).Info("deleted", "arn", f.arn)
	}
	return retry.AgainOn(awserr.Ignore(err, iamapi.NoSuchEntity), iamapi.DeleteConflict)
}
