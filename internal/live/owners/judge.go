package owners

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/base/pages"
	"github.com/stackhand/stackhand/internal/cfn/liveness"
	"github.com/stackhand/stackhand/internal/live"
	"github.com/stackhand/stackhand/internal/ownership"
)

// judge finds each owner's stack, and asks whether that still has the resource. It runs after
// the claims were read, so the stack of a new claim is there to be found.
type judge struct {
	reached []live.Place
	stacks  map[string]*liveness.Cache // by account

	mu sync.Mutex
	// ids are those of the stacks that are known, by ownership.StackKey.
	ids map[string]string
	// listed has the places whose stacks are all in ids, by their String.
	listed   map[string]bool
	problems []Problem
}

func (s *Survey) judge(ctx context.Context, reached []live.Place, progress live.Progress) {
	j := &judge{
		reached: reached,
		stacks:  map[string]*liveness.Cache{},
		ids:     map[string]string{},
		listed:  map[string]bool{},
	}
	for _, place := range reached {
		j.stacks[place.Account] = liveness.NewCache(place.Env.AWS)
	}
	for _, o := range s.Owners {
		o.State = liveness.Unknown
		if o.StackID != "" {
			j.ids[stackKeyOf(o.StackID)] = o.StackID
		}
	}
	// Both steps note their own problems.
	_ = readEach(ctx, progress, "lists of stacks", j.placesToList(s.Owners), func(place live.Place) error {
		j.report(place, j.listStacks(ctx, place))
		return nil
	})
	_ = readEach(ctx, progress, "owners", s.Owners, func(o *Owner) error {
		j.decide(ctx, o)
		return nil
	})

	s.Problems = append(s.Problems, j.problems...)
	slices.SortFunc(s.Problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Account, b.Account), cmp.Compare(a.Region, b.Region), cmp.Compare(a.Error, b.Error))
	})
	s.Problems = slices.Compact(s.Problems)
}

func stackKeyOf(stackID string) string {
	return ownership.StackKey(ownership.Owner{StackID: stackID}.ID())
}

func (j *judge) report(place live.Place, err error) {
	if err == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.problems = append(j.problems, problemIn(place, err))
}

// inRegion is the same account in another Region.
func inRegion(place live.Place, region string) live.Place {
	place.Region = region
	place.Env.AWS.Region = region
	return place
}

// placesToList are those where the stacks may be whose ids no record gave.
func (j *judge) placesToList(owners []*Owner) []live.Place {
	var places []live.Place
	seen := map[string]bool{}
	for _, o := range owners {
		if j.ids[ownership.StackKey(o.id)] != "" {
			continue
		}
		candidates := j.reached
		if o.homeIsKnown() {
			candidates = []live.Place{inRegion(o.place, o.Region)}
		}
		for _, place := range candidates {
			if !seen[place.String()] {
				seen[place.String()] = true
				places = append(places, place)
			}
		}
	}
	return places
}

// homeIsKnown reports whether the claims say in which account and Region the owner's stack must be.
func (o *Owner) homeIsKnown() bool {
	return o.Region != "" && !slices.ContainsFunc(o.claims, func(c claim) bool { return c.maybeForeign })
}

func (j *judge) listStacks(ctx context.Context, place live.Place) error {
	ids, err := liveness.StackIDs(ctx, cloudformation.NewFromConfig(place.Env.AWS))
	if err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, id := range ids {
		j.ids[stackKeyOf(id)] = id
	}
	j.listed[place.String()] = true
	return nil
}

func (j *judge) decide(ctx context.Context, o *Owner) {
	o.StackID = j.ids[ownership.StackKey(o.id)]
	if o.StackID == "" {
		j.decideWithoutStack(o)
		return
	}
	where, _ := arn.Parse(o.StackID) // anything else is in no account that was reached
	o.StackName = ownership.Owner{StackID: o.StackID}.StackName()
	o.Account = where.AccountID
	o.Region = where.Region
	i := slices.IndexFunc(j.reached, func(place live.Place) bool { return place.Account == where.AccountID })
	if i < 0 {
		o.Reason = "its stack is in another account; add --role-arns"
		return
	}
	home := inRegion(j.reached[i], where.Region)
	o.place = home
	stack, err := j.stacks[home.Account].Describe(ctx, home.Region, o.StackID)
	if err != nil {
		j.report(home, err)
		o.Reason = "its stack could not be read"
		return
	}
	o.State, o.Reason = stack.StateOf(o.id)
	if !o.isNamed(o.LogicalID) {
		o.LogicalID = findLogicalID(ctx, o)
	}
}

func (j *judge) decideWithoutStack(o *Owner) {
	if !o.homeIsKnown() {
		o.Reason = "its stack was not found; it may be in another account or Region, or deleted over 90 days ago"
		return
	}
	o.Account = o.place.Account
	if !j.listed[inRegion(o.place, o.Region).String()] {
		o.Reason = "the stacks could not be listed"
		return
	}
	o.State = liveness.Orphaned
	o.Reason = "CloudFormation no longer lists the stack"
}

// isNamed reports whether a logical id is the owner's.
func (o *Owner) isNamed(logicalID string) bool {
	return ownership.Owner{StackID: o.StackID, LogicalID: logicalID}.ID() == o.id
}

// findLogicalID looks among the resources that the owner's stack has, or had when it was deleted.
// It returns nothing if it finds none, which only leaves the owner without a name.
func findLogicalID(ctx context.Context, o *Owner) string {
	in := &cloudformation.ListStackResourcesInput{StackName: &o.StackID}
	paginator := cloudformation.NewListStackResourcesPaginator(cloudformation.NewFromConfig(o.place.Env.AWS), in)
	resources, _ := pages.All(ctx, paginator,
		func(page *cloudformation.ListStackResourcesOutput) []types.StackResourceSummary {
			return page.StackResourceSummaries
		})
	for _, resource := range resources {
		if o.isNamed(*resource.LogicalResourceId) {
			return *resource.LogicalResourceId
		}
	}
	return ""
}
