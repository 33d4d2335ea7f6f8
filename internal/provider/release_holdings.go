package provider

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/cfn/liveness"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/record"
)

// releasable is what a release needs of a type. Every Definition has it.
type releasable interface {
	Type
	targetOf(physicalID string) string
	deleteJob(env awsenv.Env, req *plan.Request, physicalID string, properties json.RawMessage) plan.Job
}

// targetOf is empty if the type never holds anything under such an id.
func (d Definition[P]) targetOf(physicalID string) string {
	if d.holdsNothing() {
		return ""
	}
	return d.Target(physicalID)
}

func (d Definition[P]) deleteJob(
	env awsenv.Env, req *plan.Request, physicalID string, properties json.RawMessage,
) plan.Job {
	last, _ := d.decode(properties) // a Delete takes them unvalidated
	return d.Delete(env, req, physicalID, last)
}

// holdingsToRelease joins the type's holdings in a record with those that the event names.
func holdingsToRelease(t releasable, r *record.Record, named []ReleaseHolding) ([]record.Holding, error) {
	holdings := lists.Filter(r.Holdings, func(h record.Holding) bool { return h.Type == t.Serves() })
	for _, given := range named {
		target := t.targetOf(given.PhysicalID)
		if target == "" {
			return nil, fmt.Errorf("a %s holds nothing under the id %s", t.Serves(), props.Quote(given.PhysicalID))
		}
		i := slices.IndexFunc(holdings, func(h record.Holding) bool { return h.ID == target })
		if i < 0 {
			i = len(holdings)
			holdings = append(holdings, record.Holding{ID: target, Type: t.Serves(), PhysicalID: given.PhysicalID})
		}
		holdings[i].Keys = lists.SortedSet(slices.Concat(holdings[i].Keys, given.Keys))
	}
	return holdings, nil
}

// lastProperties are those that a holding's own Delete would have had, as far as the record knows.
func lastProperties(r *record.Record, h record.Holding) json.RawMessage {
	if h.Stray != nil {
		return h.Stray
	}
	if r.Accepted == nil {
		return json.RawMessage("{}")
	}
	wasReplaced := r.Accepted.PhysicalID != h.PhysicalID
	if wasReplaced && r.Last != nil && r.Last.Earlier != nil {
		return r.Last.Earlier.Properties
	}
	return r.Accepted.Properties
}

// releaseDirection is forward, unless the stack has another resource on the same target. The owner may
// then be left from a rename that was rolled back, and must not take the live resource's claim with it.
func releaseDirection(t releasable, stack liveness.Stack, h record.Holding) plan.Direction {
	for _, resource := range stack.Resources {
		if resource.Type == h.Type && t.targetOf(resource.PhysicalID) == h.ID {
			return plan.Undecided
		}
	}
	return plan.Forward
}
