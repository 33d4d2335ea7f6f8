package awsauthmapping

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/accessentry"
	"github.com/stackhand/stackhand/internal/awsauth"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/retry"
)

// declare turns the properties into a declaration. IAM is asked only for what
// they cannot say: the role of a permission set, or the path that an entry needs.
func (r *reconciler) declare(ctx context.Context, needPaths bool) error {
	ask := needPaths && len(r.want.Mappings) > 0 || slices.ContainsFunc(r.want.Mappings, func(m Mapping) bool { return m.PermissionSet != "" })
	start := time.Now()
	return retry.For(ctx, r.Lag(), func() (err error) {
		var principals accessentry.Principals
		if ask {
			if principals, err = r.Principals(ctx); err != nil {
				return err
			}
		}
		if r.declared, err = declaration(r.req.Owner, r.want, r.old, r.Partition, r.Account, principals); err != nil {
			return err
		}
		r.declared.Leave = r.leave
		for key, m := range r.declared.Mappings {
			// One that stays missing is left for EKS to refuse.
			if _, exists := r.declared.Principals[key]; needPaths && !exists && !m.IsAccount() && time.Since(start) < r.Lag()/2 {
				return retry.Againf("waiting for IAM to show %s", m.ARN)
			}
		}
		return nil
	})
}

func declaration(owner provider.Owner, want, old Properties, partition, account string, principals accessentry.Principals) (accessentry.Declaration, error) {
	d := accessentry.Declaration{
		Declaration: awsauth.Declaration{Owner: owner, Mappings: map[string]awsauth.Mapping{}, Adopt: want.Adopt, ID: want.digest()},
		Account:     account, Principals: accessentry.Principals{}, Unchanged: map[string]bool{},
	}
	if old.Cluster.Name != "" {
		d.Previous = old.digest()
	}
	before := map[string]*awsauth.Mapping{}
	for _, m := range old.Mappings {
		before[m.ARN+m.PermissionSet] = &m.Mapping
	}
	for _, declared := range want.Mappings {
		m := declared.Mapping
		if declared.PermissionSet != "" {
			roles := slices.DeleteFunc(slices.Sorted(maps.Keys(principals)), func(key string) bool { return !isRoleOf(declared.PermissionSet, key) })
			if len(roles) != 1 {
				return d, retry.Againf("the account %s has %d roles for the permission set %s, and needs exactly one. Assign the permission set to the account, or give Arn",
					account, len(roles), declared.PermissionSet)
			}
			m.ARN = principals[roles[0]].ARN
		}
		key := awsauth.KeyOf(m.ARN)
		if !m.IsAccount() {
			if !strings.HasPrefix(key, "arn:"+partition+":") {
				return d, fmt.Errorf("%s is not in the cluster's partition, %s. Write ${AWS::Partition} in the ARN", m.ARN, partition)
			}
			if known, exists := principals[key]; exists {
				d.Principals[key] = known
			} else if awsauth.AccountOf(key) != account {
				d.Principals[key] = accessentry.Principal{ARN: m.ARN}
			}
			m.Username = cmp.Or(m.Username, awsauth.DefaultUsername(m.ARN))
		}
		if earlier, twice := d.Mappings[key]; twice && !awsauth.Same(&earlier, &m) {
			return d, fmt.Errorf("%s is mapped twice, differently: by its ARN and by its permission set", m.ARN)
		}
		m.ARN = awsauth.WithoutPath(m.ARN)
		d.Mappings[key], d.Unchanged[key] = m, awsauth.Same(before[declared.ARN+declared.PermissionSet], &declared.Mapping)
	}
	return d, nil
}
