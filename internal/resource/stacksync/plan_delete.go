package stacksync

import (
	"slices"

	"github.com/stackhand/stackhand/internal/cfn/stack"
	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/plan"
)

// planDelete plans the end of an owner's part. last is unvalidated.
func planDelete(f facts, owner ownership.Owner, last Properties) plan.Plan[action] {
	p := newPlanner(f, last.StackName)
	result := p.finish(p.leave(owner.ID(), last))
	result.Refusal = inStack(p.name, result.Refusal)
	return result
}

func (p *planner) leave(id string, last Properties) error {
	if err := p.takeTurn(); err != nil {
		return err
	}
	p.withdrawDeclaration(id)

	disposal := ownership.Release(p.state.departure(id))
	switch disposal {
	case ownership.Ignore:
		return nil
	case ownership.Remove, ownership.HandBack:
		return p.retire(disposal, last)
	case ownership.Revert:
		// As in the rollback of a rename or of an adoption, the stack follows as far as it can.
		if err := p.asRollback(func() error { return p.reapplyAccepted(*p.state.inForce()) }); err != nil {
			return err
		}
	}
	gone := plan.Note(p.thing(), "owner", p.state.owner(id).String(), "")
	p.state.dropOwner(id)
	p.commit(gone)
	return nil
}

// withdrawDeclaration takes an owner's declaration out of force. The owner stays
// until the stack has been dealt with, so that a repeat of its Delete goes on.
func (p *planner) withdrawDeclaration(id string) {
	me := p.state.owner(id)
	if me == nil {
		return
	}
	before := p.state.inForce()
	rollsBackCreate := me.Previous == "" && me.acceptedRecently(p.facts.FoundAt)
	for i, other := range p.state.Owners {
		if rollsBackCreate && other.EvictedBy == id {
			p.state.Owners[i].EvictedBy = ""
		}
	}
	me.Accepted = nil
	changes := declarationChanges(p.thing(), before, p.state.inForce())
	p.amend(append(changes, p.note("declaration of "+me.String(), "withdrawn"))...)
}

// departure translates the state for ownership.Release, once the owner's declaration is withdrawn.
func (s *State) departure(id string) ownership.Departure {
	origin := ownership.Adopted
	if s.Trace.Made {
		origin = ownership.Made
	}
	return ownership.Departure{
		Holds:      s.owner(id) != nil,
		Origin:     origin,
		OthersStay: slices.ContainsFunc(s.Owners, func(o Owner) bool { return o.ID != id && o.EvictedBy == "" }),
		// Even a request that failed may have reached the stack, so any declaration that stays is checked.
		Overruled: s.inForce() != nil,
	}
}

// retire stops syncing a stack. Only a deletion that was asked for can fail the request.
func (p *planner) retire(disposal ownership.Disposal, last Properties) error {
	p.hold("", p.note("lease", "held"))

	// An open change set is abandoned, and the topic may be gone with the resource's stack.
	last.Suspend = true
	last.TopicARN = ""
	cleanUp := func() error {
		p.resume(last.Declaration)
		if disposal == ownership.HandBack {
			return nil
		}
		return p.destroy(last)
	}
	var err error
	if last.Destroy && p.facts.Found.Trace.Made {
		err = cleanUp()
	} else {
		err = p.asRollback(cleanUp)
	}
	if err != nil {
		return err
	}

	if last.Destroy && disposal == ownership.HandBack && p.state.Trace.StackID != "" {
		p.plan.Warnf("keeping the stack %s, which was adopted", p.name)
	}
	p.add(action{Kind: removeState}, "", plan.Note(p.thing(), "state", "saved", ""))
	return nil
}

// destroy deletes a stack that Stackhand made, if it is asked to or if the stack never finished creating.
func (p *planner) destroy(last Properties) error {
	if !last.Destroy && p.state.Applied != nil {
		return nil
	}
	now, err := p.stack(p.state.Trace.StackID)
	if err != nil {
		return err
	}
	deletion := stack.Deletion{Stack: now, RoleARN: last.Settings.RoleARN, EvenIfLive: last.Destroy}
	if now.ID != p.state.Trace.StackID || deletion.Spares(now) {
		return nil
	}
	destroy := action{Kind: destroyStack, Deletion: deletion, InRollback: p.inRollback}
	p.add(destroy, "", plan.Deleted(p.thing(), plan.Destroys))
	return nil
}
