package shared

import (
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
	"github.com/stackhand/stackhand/internal/plan"
)

// waitForIAM is the reason to read again after a write.
var waitForIAM = iamapi.ErrNotVisible.Error()

// action is a write, and the phase of the request that it belongs to.
type action struct {
	Write write
	// Committed is what facts.Committed becomes once the write is tried.
	Committed bool
	// Part is set for the steps that put values back.
	Part part
}

// planner builds a plan. Its facts move on with each step that it adds, so
// that the later steps are planned from what the earlier ones will leave.
type planner struct {
	plan.Plan[action]
	facts facts
	want  wanted
}

func (p *planner) add(w write, changes ...plan.Change) {
	after := w.record(p.facts)
	p.Add(plan.Step[action]{
		Action:  action{Write: w, Committed: p.facts.Committed},
		Changes: changes,
		Writes:  w.apiActions(),
		Undo:    undoOf(p.facts, after, p.want),
	})
	p.facts = after
}

// readAgain ends the round after the step that was added last.
func (p *planner) readAgain() { p.Steps[len(p.Steps)-1].ReadAgain = waitForIAM }

func (p *planner) roster() roster { return p.facts.roster(p.want) }

func (p *planner) owned() found { return p.facts.owned(p.want) }

// thing names the role or the policy in changes.
func (p *planner) thing(k kind) string { return string(k) + " " + p.facts.of(k).Name }

// tag sets tags on the thing that is owned.
func (p *planner) tag(tags iamapi.Tags) {
	p.add(setTags{On: p.want.Kind, Tags: tags}, p.tagChanges(p.want.Kind, tags)...)
}

// untag removes tags from the thing that is owned.
func (p *planner) untag(keys ...string) {
	before := p.owned().Tags
	changes := iamapi.TagChanges(p.thing(p.want.Kind), before, before.Without(keys...))
	p.add(removeTags{On: p.want.Kind, Keys: keys}, changes...)
}

func (p *planner) tagChanges(k kind, set iamapi.Tags) []plan.Change {
	before := p.facts.of(k).Tags
	return iamapi.TagChanges(p.thing(k), before, before.With(set))
}

func (p *planner) documentChanges(thing, field string, before, after *policydoc.Document) []plan.Change {
	return policydoc.Changes(thing, field, before, after, p.want.Partition)
}
