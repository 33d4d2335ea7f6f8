package servicerole

import (
	"fmt"
	"testing"

	"github.com/Masterminds/semver/v3"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
	"github.com/stackhand/stackhand/internal/plan"
)

func allowing(actions ...string) policydoc.Document {
	statement := policydoc.Statement{Effect: "Allow", Action: actions, Resource: policydoc.List{"*"}}
	return policydoc.Document{Statement: []policydoc.Statement{statement}}
}

func stamped(generation int, version, action string) policydoc.Document {
	return withStamp(allowing(action), stamp{generation: generation, version: semver.MustParse(version)})
}

// history is an attached policy with a version for each document. The last is the default.
func history(documents ...policydoc.Document) Facts {
	f := named(Facts{Attached: true})
	for i, document := range documents {
		f.Versions = append(f.Versions, iamapi.PolicyVersion{
			ID:        fmt.Sprint("v", i+1),
			IsDefault: i == len(documents)-1,
			Document:  document,
		})
	}
	return f
}

func afterOwnWrite(f Facts) Facts {
	f.WrittenVersion = f.Versions[len(f.Versions)-1].ID
	return f
}

func policyAt(version string) VersionedPolicy {
	return VersionedPolicy{Field: "IamPolicy", Document: allowing("s3:Ours"), Version: semver.MustParse(version)}
}

func TestPlanPolicyKeepsTheHighestVersionsDocument(t *testing.T) {
	theirs := stamped(0, "2.0.0", "s3:Theirs")
	unstamped := allowing("s3:Theirs")
	downgrade := policyAt("1.0.0")
	downgrade.Downgrade = true
	belowTheRecord := policyAt("1.0.0")
	belowTheRecord.UnstampedVersion = semver.MustParse("2.0.0")
	writes := func(document policydoc.Document) []Action { return []Action{addVersion{Document: document}} }

	for name, c := range map[string]struct {
		facts   Facts
		want    VersionedPolicy
		actions []Action
	}{
		"missing": {
			facts:   named(Facts{}),
			want:    policyAt("1.0.0"),
			actions: []Action{createPolicy{Document: stamped(0, "1.0.0", "s3:Ours")}, attachPolicy{}},
		},
		"higher": {facts: history(theirs), want: policyAt("3.0.0"), actions: writes(stamped(0, "3.0.0", "s3:Ours"))},
		"lower":  {facts: history(theirs), want: policyAt("1.0.0")},
		"equal":  {facts: history(theirs), want: policyAt("2.0.0"), actions: writes(stamped(0, "2.0.0", "s3:Ours"))},

		"equal, and the same document":   {facts: history(stamped(0, "2.0.0", "s3:Ours")), want: policyAt("2.0.0")},
		"equal, having written":          {facts: afterOwnWrite(history(theirs)), want: policyAt("2.0.0")},
		"lower than an unstamped policy": {facts: history(unstamped), want: belowTheRecord},

		"no version": {
			facts:   history(theirs),
			want:    VersionedPolicy{Document: allowing("s3:Ours")},
			actions: writes(stamped(0, "2.0.0", "s3:Ours")),
		},
		"downgrade": {facts: history(theirs), want: downgrade, actions: writes(stamped(1, "1.0.0", "s3:Ours"))},
		"having buried a higher version": {
			facts:   afterOwnWrite(history(theirs, stamped(0, "1.0.0", "s3:Ours"))),
			want:    policyAt("1.0.0"),
			actions: writes(theirs),
		},
		"at the quota, where the oldest is the best": {
			facts:   history(theirs, unstamped, unstamped, unstamped, unstamped),
			want:    policyAt("1.0.0"),
			actions: []Action{addVersion{Document: theirs, DeleteFirst: "v2"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.actions, actionsOf(PlanPolicy(c.facts, c.want)))
		})
	}
}

func TestPlanPolicyShowsTheDocumentAndNotItsStamp(t *testing.T) {
	found := history(stamped(0, "1.0.0", "s3:Ours"))
	for name, c := range map[string]struct {
		document policydoc.Document
		risks    []plan.Risk
	}{
		"the same document": {document: allowing("s3:Ours")},
		"an action more":    {document: allowing("s3:Ours", "s3:More"), risks: []plan.Risk{plan.Widens}},
		"another action":    {document: allowing("s3:Other"), risks: []plan.Risk{plan.Widens, plan.Revokes}},
	} {
		t.Run(name, func(t *testing.T) {
			want := policyAt("2.0.0")
			want.Document = c.document
			changes := PlanPolicy(found, want).Changes()
			assert.Contains(t, changes, plan.Note("policy acme", stampField, "1.0.0 in generation 0", "2.0.0 in generation 0"))

			visible := plan.Visible(changes)
			assert.Equal(t, c.risks, plan.RisksOf(visible...))
			assert.NotContains(t, fmt.Sprint(visible), "Stackhand")
		})
	}
}
