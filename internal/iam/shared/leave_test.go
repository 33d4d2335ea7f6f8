package shared

import (
	"errors"
	"testing"

	"github.com/stackhand/stackhand/internal/plan"
)

const outlived = "stays in force"

var destroys = []plan.Risk{plan.Destroys}

// marked is an owner whose read shows the mark that it wrote.
func marked(s standing) edit {
	return func(g *given) {
		owner(myKey, s)(g)
		g.facts.Leave.Marked = s
	}
}

func TestPlanOfLeaving(t *testing.T) {
	other := owner(higherKey, held)
	confirmed := func(g *given) { g.facts.Leave.AbsenceConfirmed = true }
	stray := func(g *given) { g.facts.Undo = &undoRecord{Format: 1} }
	failed := func(g *given) { g.facts.Leave.Failure = errors.New("denied") }
	checkPlans(t, planLeave, map[string]planCase{
		"no tag yet":          {edits: []edit{other}, steps: "wait"},
		"not an owner":        {edits: []edit{other, confirmed}},
		"a stray undo record": {edits: []edit{missing, confirmed, stray}, steps: "dropUndo"},
		"another stays":       {edits: []edit{marked(held), other}, steps: "leaving! withdraw", warning: outlived},
		"the last":            {edits: []edit{marked(held)}, steps: "leaving! closing! deleteRole", risks: destroys},
		"a stale read": {
			edits: []edit{marked(leaving), owner(myKey, held), other}, steps: "lag leaving! withdraw", warning: outlived,
		},
		"all are leaving": {
			edits: []edit{marked(leaving), owner(lowerKey, leaving)}, steps: "closing! wait deleteRole", risks: destroys,
		},
		"another closed first": {edits: []edit{marked(leaving), owner(higherKey, closing)}, steps: "withdraw"},
		"another's mark expired": {
			edits: []edit{marked(leaving), ownerSince(higherKey, leaving, markLife)}, steps: "withdraw", warning: outlived,
		},
		"a lower key is closing": {edits: []edit{marked(closing), owner(lowerKey, closing)}, steps: "withdraw"},
		"a higher key is closing": {
			edits: []edit{marked(closing), owner(higherKey, closing)}, steps: "wait deleteRole", risks: destroys,
		},
		"a newcomer is waiting": {edits: []edit{marked(closing), other}, steps: "deleteRole", risks: destroys},
		"an old mark is renewed": {
			edits: []edit{marked(closing), ownerSince(myKey, closing, markLife/2)},
			steps: "closing! deleteRole",
			risks: destroys,
		},
		"deleted meanwhile": {edits: []edit{marked(leaving), func(g *given) { g.facts.Leave.Gone = true }}},
		"a call failed":     {edits: []edit{marked(closing), failed}, steps: "stay", refusal: "denied"},
	})
}

func TestPlanOfDisposal(t *testing.T) {
	withPolicy := roleWithPolicy("s3:GetObject")
	managed := policySpec("s3:GetObject")
	last := marked(closing)
	adopted := tagged(managedKey, "origin", "adopted")
	inline := func(g *given) { g.facts.InlinePolicies = []string{"extra"} }
	attached := func(g *given) { g.facts.Role.Attached = []string{audit} }
	used := func(g *given) { g.facts.PolicyUsers = []string{"the user sam"} }
	unseen := func(g *given) { g.facts.Policy = found{} }
	adoptedPolicy := func(g *given) { g.facts.Policy.Tags[managedKey] = "v=1 for=role origin=adopted" }
	gone := []plan.Risk{plan.Revokes, plan.Destroys}
	checkPlans(t, planLeave, map[string]planCase{
		"a role and its policy": {
			made: withPolicy, edits: []edit{last}, steps: "detach deletePolicy deleteRole", risks: gone,
		},
		"its policy is late": {made: withPolicy, edits: []edit{last, unseen}, steps: "lag detach deleteRole", risks: gone},
		"its policy was adopted": {
			made: withPolicy, edits: []edit{last, adoptedPolicy},
			steps: "detach disownPolicy deleteRole", risks: gone, warning: "keeping",
		},
		"its policy is in use":   {made: withPolicy, edits: []edit{last, used}, steps: "lag stay", refusal: "the user sam"},
		"blocked from the start": {edits: []edit{marked(held), inline}, steps: "lag", refusal: "inline policies extra"},
		"blocked since":          {edits: []edit{last, attached}, steps: "lag stay", refusal: "others have attached"},
		"an adopted role": {
			made: withPolicy, edits: []edit{last, adopted, inline},
			steps: "listOutgoing! detach removeTags deletePolicy removeTags",
			risks: []plan.Risk{plan.Widens, plan.Revokes, plan.Destroys},
		},
		"a policy":          {made: managed, edits: []edit{last}, steps: "deletePolicy", risks: destroys},
		"a policy in use":   {made: managed, edits: []edit{last, used}, steps: "lag stay", refusal: "in use by"},
		"an adopted policy": {made: managed, edits: []edit{last, adopted}, steps: "removeTags"},
	})
}

func TestPlanOfARollback(t *testing.T) {
	mine := marked(held)
	sibling := owner(siblingKey, held)
	renamed := tagged(myKey, "undo", byRename)
	kept := func(g *given) { g.facts.Undo = &undoRecord{Format: 1, Spec: storedSpec(roleSpec("lambda"))} }
	expired := func(g *given) { g.facts.Undo = &undoRecord{} }
	const leaves = "settleUndo leaving! withdraw"
	checkPlans(t, planLeave, map[string]planCase{
		"of a rename": {
			edits: []edit{mine, renamed, sibling, kept}, steps: "lag setTrust setTags " + leaves, risks: swaps,
			warning: outlived,
		},
		"of an adoption": {
			edits: []edit{mine, tagged(myKey, "undo", byAdoption), tagged(managedKey, "origin", "adopted"), kept},
			steps: "lag setTrust setTags settleUndo leaving! closing! removeTags",
			risks: swaps,
		},
		"its record is late": {
			edits: []edit{mine, renamed, sibling}, steps: "lag " + leaves, warning: outlived,
		},
		"its record has expired": {
			edits: []edit{mine, renamed, sibling, expired}, steps: leaves, warning: outlived,
		},
		"the old resource goes": {
			edits: []edit{mine, sibling, tagged(siblingKey, "undo", byRename)}, steps: leaves, warning: outlived,
		},
		"the rename was complete": {
			edits: []edit{mine, renamed, owner(higherKey, held), kept}, steps: leaves, warning: outlived,
		},
	})
}
