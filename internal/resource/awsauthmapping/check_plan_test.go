package awsauthmapping

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/plan"
)

type checkCase struct {
	facts             facts
	request           request
	steps, unrepaired []string
	warning, refusal  string
}

// checking sets both flags, since a check must heed neither.
func checking(m awsauth.Mapping, mayHold ...string) request {
	r := updating(m, m).adopting().allowingLockout()
	r.Past = plan.Past{Direction: plan.Forward, Checking: true, MayHold: append(mayHold, m.ARN)}
	return r
}

func rowDeleted(claims ...awsauth.Claim) func(*facts) {
	return func(f *facts) { f.rows.Ledger.Holdings[viewer.ARN] = awsauth.Holding{Claims: claims} }
}

func settled(s awsauth.Settlement) func(*facts) {
	return func(f *facts) { f.settled.ByKey = map[string]awsauth.Settlement{viewer.ARN: s} }
}

func withPolicy(name string) func(*facts) {
	policy := awsauth.AccessPolicy{Name: name}
	if name == accessentry.AdminPolicy { // over the whole cluster it would be the entry's Admin
		policy.Namespaces = []string{"dev"}
	}
	return func(f *facts) { f.entries[viewer.ARN].Policies = awsauth.AccessPolicies{policy} }
}

const (
	rowIsAdmin     = "~ row dev, Groups: view -> system:masters  [admin, widens, revokes]"
	entryIsAdmin   = "~ entry dev, Groups: view -> system:masters  [admin, widens, revokes]"
	rowReclaimed   = "~ row dev, Owners: (none) -> Team of the stack ours"
	entryReclaimed = "~ entry dev, Owners: (none) -> Team of the stack ours"
)

var rowChecks = map[string]checkCase{
	"in step": {facts: configMap(row(viewer, claim(us, viewer))), request: checking(viewer)},
	"in step, with a copy that is behind": {
		facts:   configMap(row(viewer, claim(us, viewer)), func(f *facts) { f.rows.Ledger.Serial = 2 }),
		request: checking(viewer),
	},
	"edited": {
		facts: configMap(row(viewer, claim(us, editor))), request: checking(editor), steps: []string{rowToEdit},
	},
	"deleted": {
		facts: configMap(rowDeleted(claim(us, viewer))), request: checking(viewer), steps: devCreated("row"),
	},
	"a lost claim": {facts: configMap(row(viewer)), request: checking(viewer), steps: []string{rowReclaimed}},
	"a lost claim does not overrule": {
		facts: configMap(row(editor, claim(rival, editor))), request: checking(viewer), steps: []string{rowReclaimed},
	},
	"a foreign row": {facts: configMap(row(admin)), request: checking(viewer), unrepaired: []string{rowIsAdmin}},
	"a duplicate": {
		facts: configMap(row(viewer, claim(us, viewer)), row(admin)), request: checking(viewer),
		unrepaired: []string{rowIsAdmin},
	},
	"overruled": {
		facts: configMap(row(editor, claim(us, viewer), claim(rival, editor))), request: checking(viewer),
	},
	"overruled and deleted": {
		facts: configMap(rowDeleted(claim(us, viewer), claim(rival, editor))), request: checking(viewer),
	},
	"a stale record": {
		facts: configMap(row(editor, claim(us, editor))), request: checking(viewer), unrepaired: []string{rowToEdit},
	},
	"a broken section": {
		facts: configMap(row(editor, claim(us, viewer)), brokenSection), request: checking(viewer),
		unrepaired: []string{rowToEdit}, refusal: "does not parse",
	},
	"a node's row that someone has widened": {
		facts: configMap(row(windows, claim(us, node))), request: checking(node), warning: "could lock out",
		unrepaired: []string{
			"~ row node, Groups: " + nodeGroups + " -> eks:kube-proxy-windows, " + nodeGroups + "  [widens]",
		},
	},
	"the function's row": {
		facts:   configMap(row(function, claim(us, role("function")))),
		request: checking(role("function")), warning: "could lock out",
		unrepaired: []string{"~ row function, Groups: (none) -> stackhand  [widens]"},
	},
	"a foreign entry hides the row": {
		facts: mixed(row(viewer, claim(us, viewer)), entry(admin)), request: checking(viewer),
		unrepaired: []string{entryIsAdmin},
	},
	"a row needs no entry": {facts: mixed(row(viewer, claim(us, viewer))), request: checking(viewer)},
}

var entryChecks = map[string]checkCase{
	"in step": {facts: api(entry(viewer, claim(us, viewer))), request: checking(viewer)},
	"edited": {
		facts: api(entry(viewer, claim(us, editor))), request: checking(editor), steps: []string{entryToEdit},
	},
	"deleted": {facts: api(), request: checking(viewer), steps: devCreated("entry")},
	"someone else's policy": {
		facts: api(entry(viewer, claim(us, viewer)), withPolicy("AmazonEKSEditPolicy")), request: checking(viewer),
		unrepaired: []string{"~ entry dev, AccessPolicies: (none) -> AmazonEKSEditPolicy  [widens]"},
	},
	"a foreign entry": {
		facts: api(entry(admin)), request: checking(viewer), unrepaired: []string{entryIsAdmin},
	},
	"a foreign entry, in step": {facts: api(entry(viewer)), request: checking(viewer)},
	"overruled": {
		facts: api(entry(editor, claim(us, viewer), claim(rival, editor))), request: checking(viewer),
	},
	"a lost claim stays below": {
		facts: api(entry(editor, claim(rival, editor))), request: checking(viewer), steps: []string{entryReclaimed},
	},
	"a lost claim that had overruled": {
		facts: api(entry(viewer, claim(rival, viewer))), request: checking(editor, viewer.ARN+" overrules "+rival.ID()),
		steps: []string{entryToEdit, entryReclaimed},
	},
	"a stale record": {
		facts: api(entry(editor, claim(us, editor))), request: checking(viewer), unrepaired: []string{entryToEdit},
	},
	"the owner is leaving": {
		facts: api(entry(editor, claim(us, viewer)), leaving(us)), request: checking(viewer),
		unrepaired: []string{entryToEdit},
	},
	"abandoned": {
		facts: api(settled(awsauth.Settlement{For: viewer, LeftBehind: true})), request: checking(viewer),
	},
	"what no entry can be": {facts: api(), request: checking(monitor), warning: "left without an access entry"},
	"deleted with its override": {
		facts: api(settled(awsauth.Settlement{For: admin, Override: &viewer})), request: checking(admin),
		steps: devCreated("entry"),
	},
	"a migration that kept no settlements": {
		facts:   api(func(f *facts) { f.settled.Rows = configMap(row(viewer)).rows.Document }),
		request: checking(viewer), unrepaired: devDeleted("entry"), warning: "may have overridden or abandoned",
	},
	"a deleted principal": {
		facts: api(noPrincipals), request: checking(viewer), unrepaired: devDeleted("entry"), warning: "does not exist",
	},
	"a missing policy of an administrator": {
		facts: api(entry(role("dev"), claim(us, admin)), withPolicy(accessentry.AdminPolicy)), request: checking(admin),
		steps: []string{
			"~ entry dev, AccessPolicies: (none) -> AmazonEKSClusterAdminPolicy (for system:masters)  [admin, widens]",
		},
	},
}

func TestPlanCheck(t *testing.T) {
	for topic, cases := range map[string]map[string]checkCase{"rows": rowChecks, "entries": entryChecks} {
		for name, c := range cases {
			t.Run(topic+"/"+name, func(t *testing.T) {
				p := planMapping(c.facts, c.request)
				assert.Equal(t, c.steps, outline(p))
				assert.Equal(t, c.unrepaired, outlineOfUnrepaired(p))
				assertOutcome(t, p, c.warning, c.refusal)
				assert.Equal(t, p, planMapping(c.facts, c.request), "planning changed the facts")
			})
		}
	}
}

func outlineOfUnrepaired(p plan.Plan[action]) []string {
	if len(p.Unrepaired) == 0 {
		return nil
	}
	return outline(plan.Plan[action]{Steps: []plan.Step[action]{{Changes: slices.Clone(p.Unrepaired)}}})
}
