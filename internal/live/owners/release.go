package owners

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/cfn/liveness"
	"github.com/stackhand/stackhand/internal/live"
	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/resource/catalog"
	"github.com/stackhand/stackhand/internal/resource/iammanagedpolicy"
	"github.com/stackhand/stackhand/internal/resource/iamrole"
)

// OfStack is the survey of one stack's owners, or with a logical id of that one. place is where the stack is, or was.
func OfStack(ctx context.Context, place live.Place, stackID, logicalID string, progress live.Progress) Survey {
	s, reached := gather(ctx, []live.Place{place}, progress)
	stack, _ := arn.Parse(stackID) // anything else is of no account
	if len(reached) > 0 && reached[0].Account != stack.AccountID {
		err := fmt.Errorf("the stack is of the account %s; use its credentials, or give --role-arn", stack.AccountID)
		return Survey{Problems: []Problem{problemIn(reached[0], err)}}
	}
	wanted := ownership.Owner{StackID: stackID, LogicalID: logicalID}.ID()
	ofStack := lists.Filter(s.Owners, func(o *Owner) bool { return ownership.SameStack(o.id, wanted) })
	s.Owners = lists.Filter(ofStack, func(o *Owner) bool { return logicalID == "" || o.id == wanted })
	if len(s.Owners) == 0 && len(ofStack) > 0 {
		err := fmt.Errorf("%s holds nothing, but other resources of the stack do; stackhand owners lists them", logicalID)
		s.Problems = append(s.Problems, problemIn(place, err))
	}
	for _, o := range s.Owners {
		o.StackID = stackID
		o.LogicalID = cmp.Or(logicalID, o.LogicalID)
	}
	s.judge(ctx, reached, progress)
	return s
}

// Release is the letting go of all that one owner holds as one type.
type Release struct {
	owner *Owner
	event provider.ReleaseEvent
}

// Releases lists what there is to release, in an order that works: a role after the attachments
// on it, and a policy after the roles that use it. Live owners are left out, unless there is no other.
// The plan of any owner that is not orphaned is a refusal.
func (s Survey) Releases() []Release {
	owners := lists.Filter(s.Owners, func(o *Owner) bool { return o.State != liveness.Alive })
	if len(owners) == 0 {
		owners = s.Owners
	}
	var releases []Release
	for _, o := range owners {
		var types []string
		for _, c := range o.claims {
			types = append(types, c.resourceType)
		}
		for _, resourceType := range lists.SortedSet(types) {
			releases = append(releases, Release{owner: o, event: o.releaseEvent(resourceType)})
		}
	}
	comesLate := map[string]int{iamrole.Type.Name: 1, iammanagedpolicy.Type.Name: 2}
	slices.SortStableFunc(releases, func(a, b Release) int {
		byType := cmp.Compare(comesLate[a.event.ResourceType], comesLate[b.event.ResourceType])
		return cmp.Or(byType, compareOwners(a.owner, b.owner))
	})
	return releases
}

func (o *Owner) releaseEvent(resourceType string) provider.ReleaseEvent {
	e := provider.ReleaseEvent{
		Action:       provider.ReleaseAction,
		StackID:      o.StackID,
		LogicalID:    o.LogicalID,
		ResourceType: resourceType,
	}
	for _, c := range o.claims {
		if c.resourceType != resourceType || c.stackID != "" { // the function reads the record itself
			continue
		}
		holding := provider.ReleaseHolding{PhysicalID: c.physicalID}
		if c.key != "" {
			holding.Keys = []string{c.key}
		}
		e.Holdings = append(e.Holdings, holding)
	}
	return e
}

// Plan has the function preview the release, since only it sees a cluster or a source as its Delete will.
func (r Release) Plan(ctx context.Context) plan.Report {
	r.event.Preview = true
	return r.Run(ctx)
}

// Run has the function release the owner. A refusal or a failure is in the report's Error.
func (r Release) Run(ctx context.Context) plan.Report {
	report := plan.NewReport(plan.Subject{
		LogicalID: r.owner.LogicalID,
		Type:      r.event.ResourceType,
		Account:   r.owner.Account,
		Region:    r.owner.Region,
		Action:    provider.ReleaseAction,
	})
	if err := r.invoke(ctx, &report); err != nil {
		report.Error = awserr.Condense(err)
	}
	if report.Error == "" {
		report.Changes = append(r.claimChanges(), report.Changes...)
	}
	return report
}

// claimChanges show the end of each claim. In any other plan that is bookkeeping, but here it is the point.
func (r Release) claimChanges() []plan.Change {
	changes := []plan.Change{}
	for _, c := range r.owner.shownClaims() {
		if c.resourceType != r.event.ResourceType {
			continue
		}
		changes = append(changes, plan.Change{Thing: c.thing, Field: "Owner", Before: r.owner.String(), Risks: []plan.Risk{}})
	}
	slices.SortFunc(changes, func(a, b plan.Change) int { return cmp.Compare(a.Thing, b.Thing) })
	return changes
}

func (r Release) invoke(ctx context.Context, report *plan.Report) error {
	o := r.owner
	if !o.Orphaned() {
		return fmt.Errorf("%s is not released, since it is %s: %s", o, o.State, o.Reason)
	}
	if o.LogicalID == "" {
		return errors.New("the logical id of this resource is not stored; give it with --logical-id")
	}
	function, _, served := catalog.Serving(r.event.ResourceType)
	if !served {
		return fmt.Errorf("this stackhand is too old to know the type %s", r.event.ResourceType)
	}
	payload, _ := json.Marshal(r.event) // strings always encode
	result, err := o.place.Env.CallFunction(ctx, o.place.Prefix+"-"+function.Name, payload)
	if failure, failed := errors.AsType[awsenv.FunctionError](err); failed {
		return errors.New(failure.Message())
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(result, report)
}
