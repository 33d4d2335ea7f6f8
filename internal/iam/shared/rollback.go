package shared

import (
	"errors"
	"fmt"
	"slices"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
	"github.com/stackhand/stackhand/internal/plan"
)

// part is a piece of a rollback that can fail without holding up the others.
type part struct {
	Name string
	// TakesAway says that access stays in force if the step fails, and the part with it.
	TakesAway bool
}

// failure is why a part of a rollback was given up.
type failure struct {
	part
	Err error
}

var errUnreadable = errors.New("the earlier document had parts that Stackhand cannot read. Set it by hand")

// planRollback puts back what the undo log shows that a request changed, and then the owner's claim.
func planRollback(f facts, w wanted) plan.Plan[action] {
	p := &planner{facts: f, want: w}
	p.Holds = w.Former
	if claimIn(w.Undo) == "" { // otherwise the notes may be of a thing that the owner is giving up
		p.Holds = slices.Concat(w.Former, w.recorded().Notes())
	}
	if !f.isPastPuttingBack(w) {
		p.Refusal = p.putBack()
	}
	if p.Refusal != nil || !w.leavesAfterRollback() {
		return p.Plan
	}
	leave := planLeave(p.facts, w)
	p.Add(leave.Steps...)
	p.Warnings = append(p.Warnings, leave.Warnings...)
	p.Refusal = leave.Refusal
	return p.Plan
}

// isPastPuttingBack reports whether only leaving remains. A thing that the request made has no earlier values.
func (f facts) isPastPuttingBack(w wanted) bool {
	return claimIn(w.Undo) == claimMade || f.Leave.UndoSettled || f.Leave.Marked > held
}

// leavesAfterRollback reports whether the rollback ends as a Delete does. That of a Create
// does not if the Create found its own tag, from when the resource was retained.
func (w wanted) leavesAfterRollback() bool {
	claim := claimIn(w.Undo)
	return claim == claimMade || w.Releasing && claim == claimJoined
}

func (p *planner) putBack() error {
	if len(p.want.Undo) == 0 {
		return nil
	}
	if reason := p.facts.outOfReach(p.want); reason != "" {
		p.Wait(p.want.Lag, iamapi.WaitForRolledBack)
		p.Warnf("the rollback leaves %s as it is: %s", p.want, reason)
		return nil
	}
	r := p.facts.Restoration
	if r.Unseen && !p.facts.Committed {
		p.Wait(p.want.Lag, iamapi.WaitForRolledBack)
	}
	p.facts.Committed = true
	for _, property := range r.ChangedSince {
		p.Warnf("the rollback leaves the %s of %s, which someone else has changed since", property, p.want)
	}

	var err error
	if p.want.Kind == role {
		err = p.putRoleBack(r)
	} else {
		err = errors.Join(
			p.restore("PolicyDocument", func() error { return p.restoreDocument(r.Spec.Policy) }),
			p.restore("tags", func() error { return p.restoreTags(r.Spec.Tags) }),
		)
	}
	if err == nil {
		p.settleClaim(r)
	}
	return err
}

// outOfReach says why a rollback must not touch the thing, if there is a reason.
func (f facts) outOfReach(w wanted) string {
	thing := f.owned(w)
	id, _ := iamapi.LastLogged[string](w.Undo, undoID)
	r := f.roster(w)
	switch {
	case f.Committed:
		return ""
	case !thing.Exists:
		return "it has been deleted"
	case id != "" && id != thing.ID:
		return "it has been deleted and made again"
	case r.mine() == absent && !r.alone():
		return "it belongs to " + r.names(r.others(held, leaving, closing))
	}
	return ""
}

func (p *planner) putRoleBack(r *restoration) error {
	spec := r.Spec
	return errors.Join(
		p.restore("AssumeRolePolicyDocument", func() error {
			if sameDocument(spec.Trust, p.facts.Role.Document, p.want.Partition) {
				return nil
			}
			p.convergeTrust(spec.Trust)
			return checkReadable(spec.Trust)
		}),
		p.restore("PermissionsBoundary", func() error {
			if current := p.facts.Role.Boundary; current != spec.Boundary {
				p.add(setBoundary{ARN: spec.Boundary}, boundaryChanges(p.thing(role), current, spec.Boundary)...)
			}
			return nil
		}),
		p.restore("settings", func() error {
			p.convergeSettings(spec)
			return nil
		}),
		p.restore("tags", func() error { return p.restoreTags(spec.Tags) }),
		p.restore("PolicyDocument", func() error { return p.restoreDocument(spec.Policy) }),
		p.restore("ManagedPolicyArns", func() error { return p.planListing(r.Listing.Of(p.listingWanted(nil))) }),
		p.restore("policy", func() error {
			p.giveUpRolePolicy(r)
			return nil
		}),
	)
}

// restore plans one part. A part that cannot be put back is an error only if it was to take access away.
func (p *planner) restore(name string, planPart func() error) error {
	failed, givenUp := p.facts.Failures[name]
	if !givenUp {
		failed = p.planPart(name, planPart)
	}
	switch {
	case failed.Err == nil:
		return nil
	case failed.TakesAway:
		return fmt.Errorf("put back its %s: %w", name, failed.Err)
	}
	p.Warnf("the rollback could not put back the %s of %s: %s", name, p.want, awserr.Explain(failed.Err))
	return nil
}

// planPart labels the steps that a function plans. If that fails, it drops them.
func (p *planner) planPart(name string, planSteps func() error) failure {
	before := p.facts
	first := len(p.Steps)
	err := planSteps()
	label := part{Name: name}
	for i := len(p.Steps) - 1; i >= first; i-- {
		label.TakesAway = label.TakesAway || slices.Contains(plan.RisksOf(p.Steps[i].Changes...), plan.Revokes)
		p.Steps[i].Action.Part = label
	}
	if err != nil {
		p.Steps = p.Steps[:first]
		p.facts = before
	}
	return failure{part: label, Err: err}
}

// checkReadable fails for a document that was not read whole, since what is missing may be a restriction.
func checkReadable(document *policydoc.Document) error {
	if document.Incomplete() {
		return errUnreadable
	}
	return nil
}

func (p *planner) restoreTags(tags iamapi.Tags) error {
	if added := lists.Without(p.owned().Tags.Keys(), tags.Keys()); len(added) > 0 {
		p.untag(added...)
	}
	if changed := tags.ChangedFrom(p.owned().Tags); len(changed) > 0 {
		p.tag(changed)
	}
	return nil
}

// restoreDocument also makes again a role's policy that the request deleted.
func (p *planner) restoreDocument(document *policydoc.Document) error {
	if document == nil || sameDocument(document, p.facts.Policy.Document, p.want.Partition) {
		return nil
	}
	switch {
	case p.facts.Policy.Exists && p.facts.PolicyNameTaken:
		return nil // another owner has made it again
	case p.facts.Policy.Exists:
		p.convergeDocument(document)
	default:
		p.createRolePolicy(document)
	}
	return checkReadable(document)
}

// giveUpRolePolicy deletes a role's policy that the request made, or hands back one that it adopted.
func (p *planner) giveUpRolePolicy(r *restoration) {
	switch {
	case r.Spec.Policy == nil && len(p.want.Undo[undoDocument]) > 0:
		p.dropRolePolicy()
	case len(p.want.Undo[undoPolicyAdopted]) > 0 && !r.PolicyAdopted:
		p.disownRolePolicy()
	}
}

// settleClaim drops the owner's undo parameter. After an Update that joined, it also takes its tag
// off, but never deletes the thing, which the stack still declares. A Delete goes on to leave.
func (p *planner) settleClaim(restored *restoration) {
	me := p.want.ownKey()
	if claimIn(p.want.Undo) == "" {
		if len(p.want.Undo[undoTag+me]) > 0 { // an owner that renamed or adopted
			p.dropOwnUndo()
		}
		return
	}
	if p.want.Releasing {
		p.add(settleUndo{dropUndo{OwnerKeys: []string{me}}}, undoRemovals(p.want, me)...)
		p.readAgain()
		return
	}
	r := p.roster()
	p.dropOwnUndo()
	switch {
	case r.mine() == absent:
	case !r.alone():
		p.untag(me)
	case restored.WasForeign:
		p.untag(managedKey, me)
	}
}
