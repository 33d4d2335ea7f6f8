package stacksync

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/plan"
)

// rollbackWindow is for how long the reverse of a request is taken for its rollback.
const rollbackWindow = time.Hour

// intent is what a Create or an Update means, given what its owner declared before.
type intent int

const (
	// declares is a new declaration. It fails if the stack cannot follow.
	declares intent = iota
	// repeats is the declaration that the owner has: a repeat, or the rollback of an Update that failed.
	repeats
	// reverses is the declaration before that one: the rollback of an Update that succeeded.
	reverses
)

func intentOf(me *Owner, want Properties, now time.Time) intent {
	if me == nil {
		return declares
	}
	evicted := me.EvictedBy != ""
	adoptsAgain := evicted && want.Adopt
	if me.Accepted != nil && me.Accepted.digest() == want.digest() && !adoptsAgain {
		return repeats
	}
	if me.Previous == want.digest() && me.acceptedRecently(now) && !evicted {
		return reverses
	}
	return declares
}

// planPut plans a Create or an Update.
func planPut(f facts, owner ownership.Owner, want Properties) plan.Plan[action] {
	p := newPlanner(f, want.StackName)
	p.adopt = want.Adopt
	result := p.finish(p.put(owner, want))
	result.Refusal = inStack(p.name, result.Refusal)
	return result
}

func (p *planner) put(owner ownership.Owner, want Properties) error {
	if parent := owner.StackName(); want.StackName == parent || slices.Contains(want.WaitFor, parent) {
		return fmt.Errorf("%s is the stack that this resource is in, and would be waited for without end", parent)
	}
	if err := p.takeTurn(); err != nil {
		return err
	}
	found := p.facts.Found
	me := found.owner(owner.ID())
	intent := intentOf(me, want, p.facts.FoundAt)
	application := found.application(owner.ID(), want)
	if intent != repeats && ownership.SyncedStack.Admit(application) == ownership.RefuseRival {
		rival := found.owner(application.Rivals()[0])
		return fmt.Errorf("it is synced differently by %s of the stack %s. "+
			"Make the two the same, or set Adopt: true to take it over", rival.LogicalID, rival.Stack)
	}

	p.enrol(owner, want.WaitFor)
	waitsAnew := me == nil || !slices.Equal(me.WaitFor, want.WaitFor)
	if waitsAnew && intent != repeats {
		if err := p.checkCycle(want.WaitFor); err != nil {
			return err
		}
	}
	if err := p.follow(intent, me, want.Declaration); err != nil {
		return err
	}
	if err := p.checkOutputs(want.Outputs, intent != declares || want.Suspend); err != nil {
		return err
	}
	if intent != repeats {
		p.accept(application, want.Declaration)
	}
	return nil
}

// enrol makes the request an owner before anything else is written, so that its
// Delete finds what it leaves, and tells other stacks what it waits for.
func (p *planner) enrol(owner ownership.Owner, waitFor []string) {
	me := p.state.owner(owner.ID())
	if me != nil && slices.Equal(me.WaitFor, waitFor) {
		return
	}
	if me == nil {
		newcomer := Owner{ID: owner.ID(), Stack: owner.StackName(), LogicalID: owner.LogicalID}
		p.state.Owners = slices.Insert(p.state.Owners, 0, newcomer)
		me = &p.state.Owners[0]
	}
	me.WaitFor = waitFor

	if len(waitFor) == 0 {
		p.hold("", p.note("owner", me.String()))
		return
	}
	p.hold("looking for a cycle in WaitForStacks", p.note("owner", me.String()+", after "+strings.Join(waitFor, ", ")))
}

// follow brings the stack to the request's declaration.
func (p *planner) follow(intent intent, me *Owner, d Declaration) error {
	switch intent {
	case repeats:
		p.revertsTo = p.facts.Found.appliedRevision()
		return p.asRollback(func() error { return p.reapplyAccepted(d) })
	case reverses:
		p.revertsTo = me.PreviousRevision
		return p.asRollback(func() error { return p.sync(d) })
	}
	return p.sync(d)
}

// checkOutputs fails if the stack lacks an output that is to be an attribute.
func (p *planner) checkOutputs(names []string, mayBeMissing bool) error {
	if len(names) == 0 || p.resumes || p.deploys {
		return nil
	}
	if _, err := p.facts.Outputs.get(missingFact{Kind: factOutputs, Stack: p.name}); err != nil {
		return err
	}
	outputs := p.facts.outputs()
	for _, name := range names {
		if _, found := outputs[name]; !found && !mayBeMissing {
			//nolint:staticcheck // it begins with a property's name
			return fmt.Errorf("Outputs names %s, and the stack has only %q", name, slices.Sorted(maps.Keys(outputs)))
		}
	}
	return nil
}

// accept puts a declaration in force. With Adopt, it evicts the owners in other stacks that disagree.
func (p *planner) accept(application ownership.Application, d Declaration) {
	id := application.Owner
	changes := declarationChanges(p.thing(), p.state.inForce(), &d)

	me := *p.state.owner(id)
	if me.Accepted != nil {
		me.Previous = me.Accepted.digest()
		me.PreviousRevision = p.facts.Found.appliedRevision()
	}
	me.Accepted = &d
	me.AcceptedAt = p.facts.Now
	me.EvictedBy = ""
	p.state.dropOwner(id)
	p.state.Owners = append(p.state.Owners, me)

	if application.Adopt {
		for _, rivalID := range application.Rivals() {
			rival := p.state.owner(rivalID)
			rival.EvictedBy = id
			p.state.Trace.Made = false
			changes = append(changes, plan.Compare(p.thing(), "Adopt", "synced by "+rival.String(), takenOver)...)
		}
	}
	p.commit(append(changes, p.note("declaration in force", "that of "+me.String()))...)
}
