package attachments

import (
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
	"github.com/stackhand/stackhand/internal/plan"
)

// planCheck is the drift check of a Custom::IamPolicyAttachments. The role is not its own, so what others
// attach is drift only with Exclusive. begun says that it has tried a step, so that its first read stands.
func planCheck(f *Facts, w Wanted, begun bool) plan.Plan[Action] {
	thing := "role " + w.RoleName
	var p plan.Plan[Action]
	p.Holds = w.Recorded
	if f == nil {
		p.Unrepaired = []plan.Change{plan.Deleted(thing, plan.Destroys)}
		return p
	}

	// Whatever stripped this listing may have stripped the others, whose policies Exclusive would then detach.
	stripped := len(w.PolicyARNs) > 0 && f.First.Tags[w.Key] == ""
	if stripped && w.Exclusive {
		w.Exclusive = false
		p.Unrepaired = Additions(thing, f.First, slices.Concat(w.PolicyARNs, w.Keep), w.Key)
	}
	repair, after := Plan(*f, w)
	inStep := len(plan.Visible(repair.Changes())) == 0 && repair.Refusal == nil
	switch {
	case begun:
	case inStep:
		return p
	case !f.First.isRoleOf(w):
		p.Unrepaired = append([]plan.Change{iamapi.Replaced(thing)}, Detached(thing, f.First, w.PolicyARNs)...)
		p.Warnf("the role %s has been deleted and made again. Update the resource to set its policies", w.RoleName)
		return p
	default:
		p.Wait(w.Lag, iamapi.WaitForDrift)
	}
	p.Add(repair.Steps...)
	p.Warnings = repair.Warnings
	p.Refusal = repair.Refusal
	p.Holds = holds(after.Role, w.PolicyARNs)
	return p
}

// isRoleOf reports whether this is the role that the owner set policies on, or a Custom::IamRole that has
// been made again. Any other role of that name may trust anyone, so a repair gives it nothing.
func (s Snapshot) isRoleOf(w Wanted) bool {
	madeByStackhand := s.Tags.Field(iamapi.ManagedTagKey, "origin") == "made"
	return s.Tags[w.Key] != "" || w.Recorded.Knows(s.ID) || madeByStackhand
}

// Additions are the policies on a role that are neither expected nor wanted by a listing other than ownKey's.
func Additions(thing string, role Snapshot, expected []string, ownKey string) []plan.Change {
	listings := append(OtherListings(role.Tags, ownKey), Listing{}.with(expected, wanted))
	var changes []plan.Change
	for _, arn := range lists.SortedSet(role.Attached) {
		if !listings.Want(arn) {
			changes = append(changes, policydoc.AttachmentChange(thing, "ManagedPolicyArns", arn, true))
		}
	}
	return changes
}

// Detached are the expected policies that a role lacks.
func Detached(thing string, role Snapshot, expected []string) []plan.Change {
	var changes []plan.Change
	for _, arn := range expected {
		if !role.IsAttached(arn) {
			changes = append(changes, policydoc.AttachmentChange(thing, "ManagedPolicyArns", arn, false))
		}
	}
	return changes
}

// holds is what the record keeps of a listing: the policies, the role's ID, and the markers.
func holds(role Snapshot, arns []string) []string {
	return slices.Concat(arns, iamapi.HoldsOfThing(role.ID, false), MarkerKeys(role.Tags, arns))
}

// MarkerKeys are the keys of the markers that the policies have.
func MarkerKeys(tags iamapi.Tags, arns []string) []string {
	var keys []string
	for _, arn := range arns {
		if hasMarker(tags, arn) {
			keys = append(keys, markerKey(arn))
		}
	}
	return keys
}

// recallsMarker reports whether a check knows from the record that a marker was on the role.
func (w Wanted) recallsMarker(key string) bool { return w.Checking && slices.Contains(w.Recorded, key) }

// listingChanges describes the step that lists policies. To a check, a listing that needs writing is drift.
func (p *planner) listingChanges(arns []string, tags iamapi.Tags) []plan.Change {
	if p.want.Checking && len(tags) > 0 {
		return iamapi.RestoredTagChanges(p.thing, p.facts.Role.Tags, tags)
	}
	return []plan.Change{plan.Note(p.thing, "listed as wanted", "", strings.Join(arns, " "))}
}

// markerChanges describes the step that writes markers. To a check, one that was there before is drift.
func (p *planner) markerChanges(markers iamapi.Tags) []plan.Change {
	stripped := lists.Filter(markers.Keys(), p.want.recallsMarker)
	fresh := markers.Without(stripped...)
	return slices.Concat(
		iamapi.TagChanges(p.thing, nil, fresh),
		iamapi.RestoredTagChanges(p.thing, nil, markers.Without(fresh.Keys()...)),
	)
}
