package awsauthmapping

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
)

// declare turns the properties into a declaration. IAM is asked only for what
// they cannot say: the role of a permission set, or the path that an entry needs.
func (r *reconciler) declare(ctx context.Context, holdings map[string]awsauth.Holding, needPaths bool) error {
	for key, h := range holdings {
		if claim, claimed := h.ClaimOf(r.req.Owner.ID()); claimed {
			r.held[key] = accessentry.Principal{ARN: claim.Mapping.ARN}
		}
	}
	ask := needPaths && len(r.want.Mappings) > 0 || slices.ContainsFunc(r.want.Mappings, func(m Mapping) bool { return m.PermissionSet != "" })
	start, again := time.Now(), false
	return retry.For(ctx, r.Lag(), func() (err error) {
		if ask && (again || r.principals == nil) {
			if r.principals, err = r.Principals(ctx); err != nil {
				return err
			}
		}
		again = true
		if r.declared, err = r.declaration(); err != nil {
			return err
		}
		for key, m := range r.declared.Mappings {
			// One that stays missing is left for EKS to refuse.
			if _, exists := r.declared.Principals[key]; needPaths && !exists && !m.IsAccount() && time.Since(start) < r.Lag()/2 {
				return retry.Againf("waiting for IAM to show %s", m.ARN)
			}
		}
		return nil
	})
}

// roleOf is a permission set's one role. If IAM no longer has exactly one, an
// owner keeps the role that it has, or it could not be rolled back.
func (r *reconciler) roleOf(permissionSet string) (string, error) {
	among := func(principals accessentry.Principals) (arns []string) {
		for key, p := range principals {
			if isRoleOf(permissionSet, key) {
				arns = append(arns, p.ARN)
			}
		}
		return arns
	}
	roles := among(r.principals)
	if held := among(r.held); len(roles) != 1 && len(held) == 1 {
		roles = held
	}
	if len(roles) != 1 {
		return "", retry.Againf("the account %s has %d roles for the permission set %s, and needs exactly one. Assign the permission set to the account, or give Arn",
			r.Account, len(roles), permissionSet)
	}
	return roles[0], nil
}

// declaration makes no call.
func (r *reconciler) declaration() (d accessentry.Declaration, err error) {
	d = accessentry.Declaration{
		Declaration: awsauth.Declaration{Owner: r.req.Owner, Mappings: map[string]awsauth.Mapping{}, Adopt: r.want.Adopt, Leave: r.leave},
		Account:     r.Account, Principals: accessentry.Principals{}, Unchanged: map[string]bool{},
	}
	if !r.deleting {
		d.ID = r.want.digest()
	}
	if !r.deleting && r.req.InPlace {
		d.Previous = r.old.digest()
	}
	before := map[string]*awsauth.Mapping{}
	for _, m := range r.old.Mappings {
		before[m.ARN+m.PermissionSet] = &m.Mapping
	}
	for _, declared := range r.want.Mappings {
		m := declared.Mapping
		if declared.PermissionSet != "" {
			if m.ARN, err = r.roleOf(declared.PermissionSet); err != nil {
				return d, err
			}
		}
		key := awsauth.KeyOf(m.ARN)
		if !m.IsAccount() {
			if !strings.HasPrefix(key, "arn:"+r.Partition+":") {
				return d, fmt.Errorf("%s is not in the cluster's partition, %s. Write ${AWS::Partition} in the ARN", m.ARN, r.Partition)
			}
			if known, exists := r.principals[key]; exists {
				d.Principals[key] = known
			} else if awsauth.AccountOf(key) != r.Account {
				d.Principals[key] = accessentry.Principal{ARN: m.ARN}
			}
			m.Username = cmp.Or(m.Username, awsauth.DefaultUsername(m.ARN))
		}
		if earlier, twice := d.Mappings[key]; twice && !awsauth.SameAccess(&earlier, &m) {
			return d, fmt.Errorf("%s is mapped twice, differently: by its ARN and by its permission set", m.ARN)
		}
		m.ARN = awsauth.WithoutPath(m.ARN)
		d.Mappings[key], d.Unchanged[key] = m, awsauth.SameAccess(before[declared.ARN+declared.PermissionSet], &declared.Mapping)
	}
	return d, nil
}
