package shared

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/iam/attachments"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
	"github.com/stackhand/stackhand/internal/plan"
)

const administrator = "arn:aws:iam::aws:policy/AdministratorAccess"

// checking makes the request the drift check of an owner whose record has what its last Update held.
func checking(g *given) {
	updating(g)
	g.want.MayHold = planPut(g.facts, g.want).Holds
	g.want.Checking = true
	g.want.BoundaryIsDefault = g.want.Spec.Boundary == ""
}

func retrusted(g *given) { g.facts.Role.Document = trusting("lambda") }

func updatedByAnother(g *given) {
	owner(higherKey, held)(g)
	tagged(managedKey, "declared", "another")(g)
}

func untagged(key string) edit {
	return func(g *given) { delete(g.facts.of(g.want.Kind).Tags, key) }
}

func replaced(g *given) {
	foreign(g)
	g.facts.of(g.want.Kind).ID = "another"
}

func attaching(arn string) edit {
	return func(g *given) { g.facts.Role.Attached = append(g.facts.Role.Attached, arn) }
}

func exclusiveRole() Spec {
	spec := roleSpec("ec2")
	spec.Exclusive = true
	return spec
}

func TestPlanOfARepair(t *testing.T) {
	withPolicy := roleWithPolicy("s3:GetObject")
	managed := policySpec("s3:GetObject")
	rewritten := func(g *given) { g.facts.Policy.Document = allowing("s3:PutObject") }
	policyStripped := func(g *given) { g.facts.Policy.Tags = nil }
	policyReplaced := func(g *given) {
		g.facts.Policy.Tags = nil
		g.facts.Policy.ID = "another"
		g.facts.Role.Attached = nil
	}
	checkPlans(t, planCheck, map[string]planCase{
		"in step":              {made: fullSpecAtRoot(), edits: []edit{checking}},
		"in step, one leaving": {edits: []edit{checking, owner(higherKey, leaving)}},
		"trust":                {edits: []edit{checking, retrusted}, steps: "lag setTrust", risks: swaps},
		"deleted":              {edits: []edit{checking, missing}, steps: "lag createRole", risks: widens},
		"own tag stripped":     {edits: []edit{checking, untagged(myKey)}, steps: "lag announce!"},
		"all tags stripped":    {edits: []edit{checking, foreign}, steps: "lag announce!"},
		"stripped, and edited": {edits: []edit{checking, foreign, retrusted}, warning: "cannot be told from"},
		"replaced":             {edits: []edit{checking, replaced, adopting}, warning: "has replaced it"},
		"another's Update":     {edits: []edit{checking, updatedByAnother, retrusted}, warning: "has updated it since"},
		"evicted":              {edits: []edit{checking, updatedByAnother, untagged(myKey), adopting}, warning: "no longer"},
		"being deleted":        {edits: []edit{checking, owner(myKey, leaving), retrusted}, refusal: "being deleted"},
		"an attachment stays":  {edits: []edit{checking, attaching(administrator)}},
		"its policy, stripped": {made: withPolicy, edits: []edit{checking, policyStripped}, steps: "lag setTags"},
		"its policy, replaced": {made: withPolicy, edits: []edit{checking, policyReplaced, rewritten, adopting}},
		"a policy, rewritten":  {made: managed, edits: []edit{checking, rewritten}, steps: "lag addVersion", risks: swaps},
		"a policy, replaced":   {made: managed, edits: []edit{checking, replaced, adopting}, warning: "has replaced it"},
		"the last one is going": {
			edits: []edit{checking, untagged(myKey), owner(higherKey, closing)}, steps: "lag wait announce!",
		},
		"exclusive": {
			made: exclusiveRole(), edits: []edit{checking, attaching(audit)},
			steps: "lag listOutgoing! detach removeTags", risks: revokes,
		},
		"exclusive, and stripped": {
			made: exclusiveRole(), edits: []edit{checking, attaching(audit), foreign}, steps: "lag announce!",
		},
	})
}

func fullSpecAtRoot() Spec {
	spec := fullSpec()
	spec.Path = "/"
	return spec
}

func TestWhatACheckLeavesUnrepaired(t *testing.T) {
	inline := func(document policydoc.Document) edit {
		return func(g *given) { g.facts.InlineDocuments = map[string]policydoc.Document{"extra": document} }
	}
	listedElsewhere := func(g *given) {
		g.facts.Role.Tags["stackhand:lists:other"] = attachments.TagsOfNewRole([]string{audit})[attachments.RoleKey]
	}
	longer := func(g *given) { g.facts.Role.Session = 7200 }
	admin := []plan.Risk{plan.Admin, plan.Widens}
	for name, c := range map[string]struct {
		edits []edit
		field string
		risks []plan.Risk
	}{
		"nothing":                {},
		"another's listed":       {edits: []edit{attaching(audit), listedElsewhere}},
		"an Update of no effect": {edits: []edit{updatedByAnother}},
		"an administrator":       {edits: []edit{attaching(administrator)}, field: "ManagedPolicyArns", risks: admin},
		"an unreadable inline":   {edits: []edit{inline(policydoc.Document{})}, field: "inline policy extra", risks: widens},
		"another's Update":       {edits: []edit{updatedByAnother, longer}, field: "MaxSessionDuration", risks: widens},
		"a replacement":          {edits: []edit{replaced}, field: iamapi.Replaced("").Field},
		"an inline policy": {
			edits: []edit{inline(*allowing("*"))}, field: "inline policy extra statement 1", risks: admin,
		},
		"a boundary": {
			edits: []edit{func(g *given) { g.facts.Role.Boundary = audit }}, field: "PermissionsBoundary", risks: revokes,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := madeFrom(roleSpec("ec2"))
			checking(&g)
			for _, edit := range c.edits {
				edit(&g)
			}
			p := planCheck(g.facts, g.want)
			assert.Empty(t, p.Steps)
			assert.Equal(t, c.risks, plan.RisksOf(p.Unrepaired...))
			if c.field == "" {
				assert.Empty(t, p.Unrepaired)
			} else if assert.Len(t, p.Unrepaired, 1) {
				assert.Equal(t, c.field, p.Unrepaired[0].Field)
			}
		})
	}
}

func TestPlanOfACreateThatMeetsAnEdit(t *testing.T) {
	const edited = "changed outside Stackhand"
	other := owner(higherKey, held)
	newStack := func(g *given) { g.want.StackIsNew = true }
	checkPlans(t, planPut, map[string]planCase{
		"another stack's":   {edits: []edit{other, retrusted}, steps: "lag", refusal: edited},
		"its own stack's":   {edits: []edit{owner(siblingKey, held), newStack, retrusted}, steps: "lag", refusal: edited},
		"no managed tag":    {edits: []edit{other, untagged(managedKey)}, refusal: edited},
		"Exclusive differs": {edits: []edit{other, declaring(exclusiveRole())}, steps: "lag", refusal: "Exclusive: declared"},
	})
}
