package shared

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/iam/attachments"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/plan"
)

// planLeave ends the request's ownership. The last owner disposes of the thing.
func planLeave(f facts, w wanted) plan.Plan[action] {
	p := &planner{facts: f, want: w}
	p.Refusal = p.leave()
	if p.Refusal != nil && f.Leave.Marked > held && p.roster().mine() != absent {
		// The Delete has failed, so the owner stays, and newcomers need not wait for it.
		tags := p.roster().ownTag(w, held)
		p.add(stay{On: w.Kind, Tags: tags}, p.standingChange(held))
	}
	return p.Plan
}

func (p *planner) leave() error {
	progress := p.facts.Leave
	r := p.roster()
	switch {
	case progress.ended():
		return progress.Failure
	case r.mine() == absent:
		p.forget()
		return nil
	case r.mine() < progress.Marked:
		// A stale read, unless a second delivery of the event has overwritten the mark.
		p.Wait(p.want.Lag, waitForIAM)
		p.mark(progress.Marked)
	case r.mine() == held:
		if err := p.startLeaving(); err != nil {
			return err
		}
	case r.age(r.me) > markRenewal:
		p.mark(r.mine())
	}
	return p.exit()
}

// forget is for a request that owns nothing. Its Create may have saved an undo record, and got no further.
func (p *planner) forget() {
	if !p.facts.Leave.AbsenceConfirmed {
		p.Wait(plan.NoLimit, "waiting for IAM to show this resource among the owners")
	}
	if p.facts.Undo.counts() {
		p.dropOwnUndo()
	}
}

func (p *planner) startLeaving() error {
	if err := p.settleUndo(); err != nil {
		return err
	}
	if p.roster().alone() && p.owned().made() {
		if err := p.checkDeletable(); err != nil {
			return err
		}
	}
	p.mark(leaving)
	return nil
}

func (p *planner) mark(s standing) {
	p.add(mark{On: p.want.Kind, Standing: s, Tags: p.roster().ownTag(p.want, s)}, p.standingChange(s))
	p.readAgain()
}

func (p *planner) standingChange(to standing) plan.Change {
	return plan.Note(p.thing(p.want.Kind), "this owner", standingNames[p.roster().mine()], standingNames[to])
}

// isRollback reports whether a Delete with no undo log puts back what its undo parameter holds: it rolls
// back a rename whose old resource is still there, or the owner never completed its adoption.
func (f facts) isRollback(w wanted) bool {
	r := f.roster(w)
	if w.Undo != nil || f.Leave.UndoSettled || r.mine() != held || f.Leave.Marked > held {
		return false
	}
	renamed := ownership.Departure{
		Holds:      true,
		Origin:     f.owned(w).origin(),
		OthersStay: len(r.siblings()) > 0,
		Overruled:  r.cameBy(r.me) == byRename,
		Renamed:    !w.Direction.RollsBack(true),
	}
	return r.cameBy(r.me) == byAdoption || ownership.Release(renamed) == ownership.Revert
}

// settleUndo puts the thing back if this is a rollback, and drops the stack's undo records. If a
// sibling came by a rename, this is the old resource going, and the sibling's change is there to stay.
func (p *planner) settleUndo() error {
	if p.facts.isRollback(p.want) {
		if err := p.rollBack(); err != nil {
			return fmt.Errorf("put it back as it was: %w", err)
		}
	}
	r := p.roster()
	keys := lists.Filter(append(r.siblings(), r.me), func(key string) bool { return r.cameBy(key) != "" })
	if len(keys) > 0 && !p.facts.Leave.UndoSettled {
		p.add(settleUndo{dropUndo{OwnerKeys: keys}}, undoRemovals(p.want, keys...)...)
	}
	return nil
}

func (p *planner) rollBack() error {
	record := p.facts.Undo
	if record == nil {
		p.Wait(p.want.Lag, waitForUndo)
	}
	if !record.counts() {
		return nil
	}
	if !p.facts.Committed {
		// Nothing tells how far the Create got, or whether all of that shows yet.
		p.Wait(p.want.Lag, iamapi.WaitForRolledBack)
	}
	p.facts.Committed = true
	return p.converge(Spec(record.Spec))
}

// exit is the way out for an owner that has seen its own mark.
//
// Of owners that leave together, the last to mark sees none that stays, so at
// least one closes. One that is closing goes on only when it sees no other mark,
// and a later one gives way to it, so at most one deletes. That matters because
// IAM deletes by name: a second deleter could hit a newcomer's new role.
func (p *planner) exit() error {
	r := p.roster()
	departure := ownership.Departure{Holds: true, Origin: p.owned().origin(), OthersStay: r.yieldsToAnotherCloser()}
	if r.mine() == leaving {
		departure.OthersStay = len(r.others(held, closing)) > 0
	}
	disposal := ownership.Release(departure)
	if disposal == ownership.Withdraw {
		if staying := r.others(held); len(staying) > 0 {
			p.Warnf("%s", ownership.OutlivedWarning(p.want.String(), r.tags.OwnerNames(staying...)))
		}
		p.add(withdraw{On: p.want.Kind, Key: r.me}, p.standingChange(absent))
		return nil
	}

	if r.mine() == leaving {
		p.mark(closing)
	}
	if len(r.others(leaving, closing)) > 0 {
		p.Wait(plan.NoLimit, r.waitForLeavers())
	}
	if disposal == ownership.HandBack {
		return p.handBack()
	}
	return p.remove()
}

// handBack takes what Stackhand attached, and its tags, off a thing that was adopted.
func (p *planner) handBack() error {
	if p.want.Kind == role {
		p.facts.Committed = true
		if err := p.planListing(p.listingWanted(nil)); err != nil {
			return err
		}
		p.awaitRolePolicy()
		p.releaseRolePolicy()
	}
	p.untag(managedKey, p.want.ownKey())
	return nil
}

// remove deletes a thing that Stackhand made. The role goes last, since its tags are what a repeat goes by.
func (p *planner) remove() error {
	if err := p.checkDeletable(); err != nil {
		return err
	}
	if p.want.Kind == policy {
		p.deletePolicy()
		return nil
	}
	p.awaitRolePolicy()
	current := p.facts.Role
	candidates := slices.Concat(current.Attached, p.want.Former, []string{p.facts.rolePolicyARN(p.want)})
	for _, arn := range lists.Filter(lists.SortedSet(candidates), current.mayDetach) {
		change := attachments.Change(p.thing(role), current.snapshot(), arn, false)
		// Losing a policy that denies widens nothing, when the role goes with it.
		change.Risks = lists.Without(change.Risks, []plan.Risk{plan.Widens})
		p.add(detach{ARN: arn}, change)
	}
	p.releaseRolePolicy()
	p.add(deleteRole{}, plan.Deleted(p.thing(role), plan.Destroys))
	return nil
}

// checkDeletable names what others have done with the thing, before anything is stripped from it.
func (p *planner) checkDeletable() error {
	const retain = "delete again, or give the resource DeletionPolicy: Retain"
	var refusal error
	if p.want.Kind == policy && len(p.facts.PolicyUsers) > 0 {
		users := strings.Join(p.facts.PolicyUsers, ", ")
		refusal = fmt.Errorf("it cannot be deleted while it is in use by %s. Detach it and %s", users, retain)
	}
	if obstacles := p.facts.roleObstacles(); len(obstacles) > 0 {
		refusal = fmt.Errorf("it cannot be deleted, since %s. Remove that and %s", strings.Join(obstacles, ", and "), retain)
	}
	if refusal != nil {
		p.Wait(p.want.Lag, refusal.Error())
	}
	return refusal
}

func (f facts) roleObstacles() []string {
	var obstacles []string
	note := func(words string, names []string) {
		if len(names) > 0 {
			obstacles = append(obstacles, words+" "+strings.Join(names, ", "))
		}
	}
	note("it has the inline policies", f.InlinePolicies)
	note("it is in the instance profiles", f.InstanceProfiles)
	if f.Role.listing().Has(f.Policy.ARN) {
		note("its policy is also used by", f.PolicyUsers)
	}
	note("others have attached", lists.Filter(f.Role.Attached, func(arn string) bool {
		return !f.Role.mayDetach(arn) || f.Role.wantedByOthers(arn)
	}))
	return obstacles
}
