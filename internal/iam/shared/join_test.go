package shared

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/plan"
)

var (
	widens  = []plan.Risk{plan.Widens}
	revokes = []plan.Risk{plan.Revokes}
	swaps   = []plan.Risk{plan.Widens, plan.Revokes}
)

func roleWithPolicy(action string) Spec {
	spec := roleSpec("ec2")
	spec.Policy = allowing(action)
	return spec
}

func TestPlanOfJoining(t *testing.T) {
	other := owner(higherKey, held)
	differently := declaring(roleSpec("lambda"))
	announced := func(g *given) { g.facts.AnnouncedOn = "AROA1" }
	checkPlans(t, planPut, map[string]planCase{
		"missing":             {edits: []edit{missing}, steps: "createRole", risks: widens},
		"as declared":         {edits: []edit{other}, steps: "announce!"},
		"own tag shows":       {edits: []edit{other, owner(myKey, held)}},
		"own tag is late":     {edits: []edit{other, announced}, steps: "lag announce!"},
		"an owner is leaving": {edits: []edit{owner(higherKey, leaving)}, steps: "wait announce!"},
		"a mark has expired":  {edits: []edit{ownerSince(higherKey, closing, markLife)}, steps: "announce!"},
		"foreign":             {edits: []edit{foreign}, refusal: "Stackhand did not make it"},
		"a rival":             {edits: []edit{other, differently}, steps: "lag", refusal: "declared differently"},
		"owner tags are gone": {edits: []edit{differently}, steps: "lag", refusal: "an owner whose tag is gone"},
		"a newcomer's tag gives no right": {
			edits: []edit{other, owner(myKey, held), differently}, steps: "lag", refusal: "declared differently",
		},
		"an Update wins": {edits: []edit{other, updating, differently}, steps: "setTrust setTags", risks: swaps},
		"a rename": {
			warning: "taken for a rename",
			edits:   []edit{owner(siblingKey, held), differently},
			steps:   "saveUndo announce! setTrust setTags",
			risks:   swaps,
		},
		"a rename that another Region began": {
			warning: "taken for a rename",
			edits: []edit{
				owner(siblingKey, held), differently,
				tagged(managedKey, "declared", roleSpec("lambda").Fingerprint("aws")),
			},
			steps: "announce! setTrust",
			risks: swaps,
		},
		"adopting what is foreign": {edits: []edit{foreign, adopting}, steps: "saveUndo announce! dropUndo setTags"},
		"adopting from a rival": {
			edits:   []edit{other, differently, adopting},
			steps:   "saveUndo announce! setTrust setTags setTags removeTags dropUndo setTags",
			risks:   swaps,
			warning: "evicts the owners",
		},
		"an adoption's record is late": {
			edits: []edit{owner(myKey, held), tagged(myKey, "undo", byAdoption), adopting},
			steps: "lag dropUndo setTags",
		},
		"once committed, leavers do not matter": {
			edits: []edit{updating, owner(higherKey, leaving), func(g *given) { g.facts.Committed = true }},
		},
	})
}

func TestPlanOfARolesSettings(t *testing.T) {
	bounded := roleSpec("ec2")
	bounded.Boundary = readOnly
	boundary := func(arn string) edit { return func(g *given) { g.want.Spec.Boundary = arn } }
	theirs := func(g *given) { g.facts.Role.Boundary = audit }
	byDefault := func(g *given) { g.want.BoundaryIsDefault = true }
	tooManyTags := func(g *given) {
		g.want.Spec.Tags = iamapi.Tags{}
		for i := range iamapi.TagQuota {
			g.want.Spec.Tags[fmt.Sprint(i)] = ""
		}
	}
	checkPlans(t, planPut, map[string]planCase{
		"a new boundary": {edits: []edit{updating, boundary(readOnly)}, steps: "setTags setBoundary", risks: revokes},
		"another boundary": {
			made: bounded, edits: []edit{updating, boundary(audit)}, steps: "setTags setBoundary", risks: swaps,
		},
		"no boundary": {
			made: bounded, edits: []edit{updating, boundary("")}, steps: "setBoundary setTags", risks: widens,
		},
		"someone else's boundary stays":  {edits: []edit{updating, theirs}},
		"the default boundary gives way": {made: bounded, edits: []edit{updating, theirs, byDefault}},
		"a longer session": {
			edits: []edit{updating, func(g *given) { g.want.Spec.Session = 7200 }},
			steps: "setTags setSettings",
			risks: widens,
		},
		"another path":  {edits: []edit{updating, func(g *given) { g.want.Spec.Path = "/x/" }}, refusal: "its Path is /"},
		"too many tags": {edits: []edit{updating, tooManyTags}, refusal: "IAM allows 50"},
	})
}

func TestPlanOfARolesPolicy(t *testing.T) {
	made := roleWithPolicy("s3:GetObject")
	dropped := declaring(roleSpec("ec2"))
	theirs := func(g *given) { g.facts.Policy.Tags = nil }
	unseen := func(g *given) { g.facts.Policy = found{} }
	used := func(g *given) { g.facts.PolicyUsers = []string{"the role other"} }
	refused := func(g *given) { g.facts.PolicyInUseSince = now.Add(-lag) }
	taken := func(g *given) {
		g.facts.Committed = true
		g.facts.PolicyNameTaken = true
	}
	const detaches = "setTags listOutgoing! detach removeTags"
	checkPlans(t, planPut, map[string]planCase{
		"made with the role": {
			made: made, edits: []edit{missing, unseen}, steps: "createRole createPolicy attach", risks: widens,
		},
		"left by an earlier role": {made: made, edits: []edit{missing}, steps: "createRole! attach", risks: widens},
		"added, and allows everything": {
			edits: []edit{updating, declaring(roleWithPolicy("*"))},
			steps: "setTags createPolicy listWanted! setTags attach",
			risks: []plan.Risk{plan.Admin, plan.Widens},
		},
		"foreign":          {made: made, edits: []edit{missing, theirs}, refusal: "would overwrite"},
		"foreign, and new": {made: made, edits: []edit{updating, theirs, taken}, refusal: "would overwrite"},
		"adopted":          {made: made, edits: []edit{updating, theirs, adopting}, steps: "setTags"},
		"removed": {
			made:  made,
			edits: []edit{updating, dropped},
			steps: detaches + " deletePolicy",
			risks: []plan.Risk{plan.Widens, plan.Revokes, plan.Destroys},
		},
		"removed, and not visible yet": {
			made: made, edits: []edit{updating, dropped, unseen}, steps: detaches + " lag", risks: swaps,
		},
		"removed, and in use": {
			made: made, edits: []edit{updating, dropped, used}, steps: detaches, risks: swaps, warning: "the role other",
		},
		"removed, and IAM refuses": {
			made: made, edits: []edit{updating, dropped, refused}, steps: detaches, risks: swaps, warning: "keeping",
		},
	})
}

func TestPlanOfAManagedPolicy(t *testing.T) {
	made := policySpec("s3:GetObject")
	described := func(g *given) { g.want.Spec.Description = "New" }
	checkPlans(t, planPut, map[string]planCase{
		"missing":   {made: made, edits: []edit{missing}, steps: "createPolicy", risks: widens},
		"unchanged": {made: made, edits: []edit{updating}},
		"rewritten": {
			made: made, edits: []edit{updating, declaring(policySpec("ec2:RunInstances"))},
			steps: "setTags addVersion", risks: swaps,
		},
		"another description": {made: made, edits: []edit{updating, described}, refusal: "cannot change a policy's"},
		"a role's": {
			made: made, edits: []edit{tagged(managedKey, "for", "role")}, refusal: "of the Custom::IamRole",
		},
	})
}

func TestOldestVersionThatIsNotTheDefaultIsPlannedAway(t *testing.T) {
	g := madeFrom(policySpec("s3:GetObject"))
	updating(&g)
	g.want.Spec = policySpec("s3:*")
	g.facts.Versions = []iamapi.PolicyVersion{{ID: "v1", IsDefault: true}, {ID: "v2"}, {ID: "v3"}, {ID: "v4"}, {ID: "v5"}}
	steps := planPut(g.facts, g.want).Steps
	assert.Equal(t, addVersion{Document: g.want.Spec.Policy, Drop: "v2"}, steps[len(steps)-1].Action.Write)
}

func TestOnlyTheUsersTagsAreVisibleChanges(t *testing.T) {
	spec := roleSpec("ec2")
	spec.Tags = iamapi.Tags{"Old": "x", "Team": "a"}
	g := madeFrom(spec)
	updating(&g)
	g.facts.Role.Tags["Theirs"] = "y"
	g.want.Spec.Tags = iamapi.Tags{"Empty": "", "Team": "b"}
	assert.Equal(t, []plan.Change{
		{Thing: "role ci", Field: "Tags.Old", Before: "x"},
		{Thing: "role ci", Field: "Tags.Empty", After: `""`},
		{Thing: "role ci", Field: "Tags.Team", Before: "a", After: "b"},
	}, plan.Visible(planPut(g.facts, g.want).Changes()))
}
