package owners

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/pages"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/iam/attachments"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/shared"
	"github.com/stackhand/stackhand/internal/live"
	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/resource/awsauthmapping"
	"github.com/stackhand/stackhand/internal/resource/iammanagedpolicy"
	"github.com/stackhand/stackhand/internal/resource/iampolicyattachments"
	"github.com/stackhand/stackhand/internal/resource/iamrole"
	"github.com/stackhand/stackhand/internal/resource/stacksync"
)

// reader reads the claims of one place. A store that it cannot read does not hide the others.
type reader struct {
	place    live.Place
	progress live.Progress

	mu       sync.Mutex
	claims   []claim
	problems []Problem
}

func (r *reader) read(ctx context.Context, withIAM bool) {
	stores := []func(context.Context) error{r.readRecords, r.readClusters, r.readSyncs}
	if withIAM {
		stores = append(stores, r.readRoles, r.readPolicies)
	}
	r.report(together.Each(ctx, len(stores), stores, func(_ int, read func(context.Context) error) error {
		r.report(read(ctx))
		return nil
	}))
}

func (r *reader) report(err error) {
	if err == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.problems = append(r.problems, problemIn(r.place, err))
}

// add notes that each of the claimants has such a claim.
func (r *reader) add(c claim, claimants ...ownership.Claimant) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c.place = r.place
	for _, claimant := range claimants {
		c.Claimant = claimant
		r.claims = append(r.claims, c)
	}
}

// readEach reads every item, and shows its progress. It goes on past errors, and returns the first.
func readEach[T any](ctx context.Context, progress live.Progress, step string, items []T, read func(T) error) error {
	var done atomic.Int64
	faults := make([]error, len(items))
	err := together.Each(ctx, callsAtOnce, items, func(i int, item T) error {
		faults[i] = read(item)
		progress(step, int(done.Add(1)), len(items))
		return nil
	})
	for _, fault := range faults {
		if fault != nil {
			return fault
		}
	}
	return err
}

// readRoles asks for each role in turn, since a listing has no tags.
func (r *reader) readRoles(ctx context.Context) error {
	api := iam.NewFromConfig(r.place.Env.AWS)
	roles, err := pages.All(ctx, iam.NewListRolesPaginator(api, &iam.ListRolesInput{MaxItems: new(int32(1000))}),
		func(page *iam.ListRolesOutput) []iamtypes.Role { return page.Roles })
	if err != nil {
		return fmt.Errorf("list the roles: %w", err)
	}
	return readEach(ctx, r.progress, "roles", roles, func(role iamtypes.Role) error {
		name := *role.RoleName
		out, err := api.GetRole(ctx, &iam.GetRoleInput{RoleName: &name})
		if err != nil {
			return iamapi.Wrap(awserr.Ignore(err, iamapi.NoSuchEntity), "read the role %s", name)
		}
		tags := iamapi.TagsOf(out.Role.Tags)
		r.add(claim{thing: "role " + name, resourceType: iamrole.Type.Name, physicalID: name}, shared.Owners(tags)...)

		declared := iampolicyattachments.Properties{Declaration: attachments.Declaration{RoleName: name}}
		r.add(claim{
			thing:        "attachments of role " + name,
			resourceType: iampolicyattachments.Type.Name,
			physicalID:   iampolicyattachments.Type.ID(nil, declared),
		}, attachments.Owners(tags)...)
		return nil
	})
}

func (r *reader) readPolicies(ctx context.Context) error {
	api := iam.NewFromConfig(r.place.Env.AWS)
	in := &iam.ListPoliciesInput{Scope: iamtypes.PolicyScopeTypeLocal, MaxItems: new(int32(1000))}
	policies, err := pages.All(ctx, iam.NewListPoliciesPaginator(api, in),
		func(page *iam.ListPoliciesOutput) []iamtypes.Policy { return page.Policies })
	if err != nil {
		return fmt.Errorf("list the managed policies: %w", err)
	}
	return readEach(ctx, r.progress, "policies", policies, func(policy iamtypes.Policy) error {
		out, err := api.GetPolicy(ctx, &iam.GetPolicyInput{PolicyArn: policy.Arn})
		if err != nil {
			return iamapi.Wrap(awserr.Ignore(err, iamapi.NoSuchEntity), "read the policy %s", *policy.PolicyName)
		}
		c := claim{thing: "policy " + *policy.PolicyName, resourceType: iammanagedpolicy.Type.Name, physicalID: *policy.Arn}
		r.add(c, shared.Owners(iamapi.TagsOf(out.Policy.Tags))...)
		return nil
	})
}

func (r *reader) readClusters(ctx context.Context) error {
	paginator := eks.NewListClustersPaginator(eks.NewFromConfig(r.place.Env.AWS), &eks.ListClustersInput{})
	names, err := pages.All(ctx, paginator, func(page *eks.ListClustersOutput) []string { return page.Clusters })
	if err != nil {
		return fmt.Errorf("list the clusters: %w", err)
	}
	return readEach(ctx, r.progress, "clusters", names, func(name string) error {
		c, err := r.place.OpenCluster(ctx, name)
		if errors.Is(err, cluster.ErrGone) {
			return nil
		}
		if err != nil {
			r.report(err)
			return nil
		}
		defer c.Close()
		r.report(r.readEntries(ctx, c))
		r.report(r.readRows(ctx, c))
		return nil
	})
}

func (r *reader) readEntries(ctx context.Context, c *cluster.Cluster) error {
	entries, err := accessentry.Client{Cluster: c}.Read(ctx, nil)
	for key, entry := range entries {
		for _, held := range entry.Holding().Claims {
			r.addMapping(c, "access entry "+entry.ARN, key, held)
		}
	}
	return err
}

func (r *reader) readRows(ctx context.Context, c *cluster.Cluster) error {
	if c.Mode == cluster.APIMode { // aws-auth has no force, and no Delete edits its ledger
		return nil
	}
	rows, err := awsauth.Read(ctx, c)
	if err != nil {
		return fmt.Errorf("read the owners in the cluster %s: %w", c.Name, err)
	}
	for key, holding := range rows.Ledger.Holdings {
		for _, held := range holding.Claims {
			kind := "aws-auth row "
			if held.Mapping.IsAccount() {
				kind = "aws-auth account "
			}
			r.addMapping(c, kind+holding.InForce().ARN, key, held)
		}
	}
	return nil
}

func (r *reader) addMapping(c *cluster.Cluster, thing, key string, held awsauth.Claim) {
	declared := awsauthmapping.Properties{Cluster: cluster.Address{Name: c.Name}}
	r.add(claim{
		thing:        thing + " of " + c.Name,
		region:       r.place.Region,
		resourceType: awsauthmapping.Type.Name,
		physicalID:   awsauthmapping.Type.ID(&plan.Request{Account: c.Account}, declared),
		key:          key,
		maybeForeign: true,
	}, ownership.Claimant{ID: held.Owner, StackName: held.Stack, LogicalID: held.LogicalID})
}

func (r *reader) readSyncs(ctx context.Context) error {
	synced, err := r.place.SyncOwners(ctx)
	for name, claimants := range synced {
		r.add(claim{
			thing:        "stack " + name,
			region:       r.place.Region,
			resourceType: stacksync.Type.Name,
			physicalID:   stacksync.Type.ID(nil, stacksync.Properties{StackName: name}),
		}, claimants...)
	}
	return err
}
