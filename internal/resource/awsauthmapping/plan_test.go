package awsauthmapping

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/plan"
)

type planCase struct {
	facts            facts
	request          request
	steps            []string
	warning, refusal string
}

const (
	rowToEdit   = "~ row dev, Groups: view -> edit  [widens, revokes]"
	entryToEdit = "~ entry dev, Groups: view -> edit  [widens, revokes]"
)

func devCreated(kind string) []string {
	return []string{
		"+ " + kind + " dev  [widens]",
		"~ " + kind + " dev, Username: (none) -> dev",
		"~ " + kind + " dev, Groups: (none) -> view  [widens]",
	}
}

func devDeleted(kind string) []string {
	return []string{
		"- " + kind + " dev  [revokes]",
		"~ " + kind + " dev, Username: dev -> (none)",
		"~ " + kind + " dev, Groups: view -> (none)  [revokes]",
	}
}

var onlyNotes = []string{"notes"}

var rowCases = map[string]planCase{
	"a new row":         {facts: configMap(), request: creating(viewer), steps: devCreated("row")},
	"a repeat":          {facts: configMap(row(viewer, claim(us, viewer))), request: creating(viewer)},
	"a cluster is gone": {facts: facts{gone: true}, request: deleting(viewer)},
	"an administrator": {
		facts: configMap(row(viewer, claim(us, viewer))), request: updating(viewer, admin),
		steps: []string{"~ row dev, Groups: view -> system:masters  [admin, widens, revokes]"},
	},
	"a foreign row is used":    {facts: configMap(row(viewer)), request: creating(viewer), steps: onlyNotes},
	"a foreign row is refused": {facts: configMap(row(viewer)), request: creating(editor), refusal: "did not write"},
	"a foreign row is adopted": {
		facts: configMap(row(viewer)), request: creating(editor).adopting(), steps: []string{rowToEdit},
	},
	"a row is shared": {facts: configMap(row(viewer, claim(rival, viewer))), request: creating(viewer), steps: onlyNotes},
	"a rival is named": {
		facts: configMap(row(viewer, claim(rival, viewer))), request: creating(editor),
		refusal: "Team of the stack theirs",
	},
	"a rename": {
		facts: configMap(row(viewer, claim(sibling, viewer))), request: creating(editor), steps: []string{rowToEdit},
		warning: "taken for a rename",
	},
	"the last owner leaves": {
		facts: configMap(row(viewer, claim(us, viewer))), request: deleting(viewer), steps: devDeleted("row"),
	},
	"an outranked claim returns": {
		facts: configMap(row(viewer, claim(rival, editor), claim(us, viewer))), request: deleting(viewer),
		steps: []string{rowToEdit}, warning: "also held by Team of the stack theirs",
	},
	"another owner keeps the row": {
		facts: configMap(row(viewer, claim(rival, viewer), claim(us, viewer))), request: updating(viewer),
		steps: onlyNotes, warning: "role/dev stays in force, since it is also held by Team of the stack theirs",
	},
	"a duplicate takes over": {
		facts: configMap(row(viewer, claim(us, viewer)), row(editor)), request: deleting(viewer),
		steps: []string{rowToEdit}, warning: "keeps access through another row",
	},
	"a duplicate hides the change": {
		facts: configMap(row(viewer, claim(us, viewer)), row(admin)), request: updating(viewer, editor),
		refusal: "hides our row",
	},
	"a broken section": {facts: configMap(brokenSection), request: creating(viewer), refusal: "does not parse"},
	"a broken section, and nothing to undo": {
		facts: configMap(brokenSection, row(viewer, claim(us, viewer))), request: updating(editor, viewer),
		warning: "does not parse",
	},
	"owners are recovered": {
		facts:   configMap(row(viewer, claim(us, viewer)), func(f *facts) { f.rows.Recovered = true }),
		request: creating(viewer), steps: onlyNotes, warning: "owners were recovered",
	},
	"another partition": {
		facts: configMap(func(f *facts) { f.partition = "aws-cn" }), request: creating(viewer),
		refusal: "not in the cluster's partition",
	},
}

const (
	nodeGroups    = "system:bootstrappers, system:nodes"
	nodeIsReduced = "~ row node, Groups: eks:kube-proxy-windows, " + nodeGroups + " -> " + nodeGroups
)

var lockoutCases = map[string]planCase{
	"the function's row": {
		facts: configMap(row(function)), request: creating(role("function", "view")).adopting(),
		refusal: "could lock out Stackhand's own function",
	},
	"the function's row, with AllowLockout": {
		facts: configMap(row(function)), request: creating(role("function", "view")).adopting().allowingLockout(),
		steps: []string{"~ row function, Groups: stackhand -> view  [widens, revokes, lockout]"},
	},
	"the function becomes an administrator": {
		facts: configMap(row(function)), request: creating(role("function", awsauth.Masters)).adopting(),
		steps: []string{"~ row function, Groups: stackhand -> system:masters  [admin, widens, revokes]"},
	},
	"a first row for the function": {
		facts: configMap(), request: creating(role("function", "view")), refusal: "could lock out",
	},
	"an Update of a node group's row": {
		facts: configMap(row(windows, claim(us, windows))), request: updating(windows, node),
		refusal: "could lock out the node group blue",
	},
	"a rollback of a node group's row": {
		facts: configMap(row(windows, replacing(claim(us, windows), node))), request: updating(windows, node),
		steps: []string{nodeIsReduced + "  [revokes, lockout]"},
	},
	"a Delete of a node group's row": {
		facts: configMap(row(node, claim(us, node))), request: deleting(node),
		steps: onlyNotes, warning: "node keeps its access",
	},
	"a node's row that someone has widened": {
		facts: configMap(row(windows, claim(us, node))), request: updating(node, node), warning: "node keeps its access",
	},
	"a node group's entry": {
		facts: api(entry(node, claim(us, node))), request: updating(node), refusal: "could lock out",
	},
}

func noPrincipals(f *facts) { f.principals = accessentry.Principals{} }
func waitedLong(f *facts)   { f.waitedForIAM = testLag }

var (
	monitor       = role("dev", "system:monitoring")
	permissionSet = request{owner: us, creating: true, want: Properties{Mappings: []Mapping{{PermissionSet: "Dev"}}}}
)

var mixedCases = map[string]planCase{
	"a new row gets no entry": {facts: mixed(), request: creating(viewer), steps: devCreated("row")},
	"unless aws-auth is about to go": {
		facts: mixed(func(f *facts) { f.switchingToAPI = true }), request: creating(viewer),
		steps: append(devCreated("row"), devCreated("entry")...),
	},
	"our entry follows its row": {
		facts:   mixed(row(viewer, claim(us, viewer)), entry(viewer, claim(us, viewer))),
		request: updating(viewer, editor), steps: []string{rowToEdit, entryToEdit},
	},
	"our entry makes way for its row": {
		facts:   mixed(row(viewer, claim(us, viewer)), entry(viewer, claim(us, viewer))),
		request: updating(viewer, monitor), warning: "is left without an access entry",
		steps: append([]string{"~ row dev, Groups: view -> system:monitoring  [widens, revokes]"}, devDeleted("entry")...),
	},
	"a foreign entry overrides the row": {
		facts: mixed(row(viewer, claim(us, viewer)), entry(admin)), request: updating(viewer, editor),
		refusal: "aws eks delete-access-entry --region eu-west-1 --cluster-name prod",
	},
	"a foreign entry does not stop a rollback": {
		facts:   mixed(row(viewer, replacing(claim(us, viewer), editor)), entry(admin)),
		request: updating(viewer, editor), steps: []string{rowToEdit}, warning: "overrides aws-auth",
	},
	"a foreign entry gives the same": {facts: mixed(entry(viewer)), request: creating(viewer), steps: devCreated("row")},
}

var entryCases = map[string]planCase{
	"a new entry":           {facts: api(), request: creating(viewer), steps: devCreated("entry")},
	"a repeat":              {facts: api(entry(viewer, claim(us, viewer))), request: creating(viewer)},
	"what no entry can be":  {facts: api(), request: creating(monitor), refusal: "needs an access entry"},
	"a foreign entry":       {facts: api(entry(viewer)), request: creating(editor), refusal: "did not write"},
	"a foreign entry stays": {facts: api(entry(viewer)), request: deleting(viewer), warning: "not this resource's"},
	"an entry that we have just left": {
		facts: api(entry(viewer, claim(rival, viewer)), func(f *facts) { f.wroteEntries = true }), request: deleting(viewer),
	},
	"an owner gives notice before it deletes": {
		facts: api(entry(viewer, claim(us, viewer))), request: deleting(viewer),
		steps: append([]string{"notes"}, devDeleted("entry")...),
	},
	"another owner keeps the entry": {
		facts: api(entry(viewer, claim(rival, viewer), claim(us, viewer)), leaving(us)), request: deleting(viewer),
		steps: onlyNotes, warning: "role/dev stays in force, since it is also held by Team of the stack theirs",
	},
	"and then deletes": {
		facts: api(entry(viewer, claim(us, viewer)), leaving(us)), request: deleting(viewer), steps: devDeleted("entry"),
	},
	"another owner is leaving": {
		facts: api(entry(viewer, claim(rival, viewer)), leaving(rival)), request: creating(viewer),
		steps: []string{"wait", "notes"},
	},
	"another owner died while leaving": {
		facts:   api(entry(viewer, claim(rival, viewer)), leaving(rival), func(f *facts) { f.sinceListing = 3 * testLag }),
		request: creating(viewer), steps: onlyNotes,
	},
	"IAM may be slow to show the role": {
		facts: api(noPrincipals), request: creating(viewer), steps: append([]string{"wait"}, devCreated("entry")...),
	},
	"a missing role is left for EKS to refuse": {
		facts: api(noPrincipals, waitedLong), request: creating(viewer), steps: devCreated("entry"),
	},
	"a missing role was abandoned": {
		facts: api(noPrincipals, waitedLong), request: updating(viewer, viewer), warning: "principal does not exist",
	},
	"IAM may be slow to show the permission set": {
		facts: api(), request: permissionSet, steps: []string{"wait"}, refusal: "0 roles",
	},
	"a missing permission set": {facts: api(waitedLong), request: permissionSet, refusal: "0 roles"},
}

func TestPlanMapping(t *testing.T) {
	tables := map[string]map[string]planCase{
		"rows": rowCases, "lockouts": lockoutCases, "mixed": mixedCases, "entries": entryCases,
	}
	for topic, cases := range tables {
		for name, c := range cases {
			t.Run(topic+"/"+name, func(t *testing.T) {
				p := planMapping(c.facts, c.request)
				assert.Equal(t, c.steps, outline(p))
				assertOutcome(t, p, c.warning, c.refusal)
				assert.Equal(t, p, planMapping(c.facts, c.request), "planning changed the facts")
			})
		}
	}
}

func assertOutcome[A any](t *testing.T, p plan.Plan[A], warning, refusal string) {
	t.Helper()
	if refusal == "" {
		assert.NoError(t, p.Refusal)
	} else {
		assert.ErrorContains(t, p.Refusal, refusal)
	}
	if warning == "" {
		assert.Empty(t, p.Warnings)
	} else {
		assert.Contains(t, strings.Join(p.Warnings, "\n"), warning)
	}
}

// Read asks for the caller and the node roles by the forecast, so one that missed a change would blind the guard.
func TestTheForecastHasEveryChangeThatTheGuardJudges(t *testing.T) {
	hidden := configMap(row(node, claim(us, node)), row(role("node", "view")))
	widened := configMap(row(node, claim(us, node)))
	for name, c := range map[string]struct {
		facts      facts
		request    request
		changes    int
		needsNodes bool
	}{
		"a repeat":                {facts: widened, request: updating(node, node)},
		"a wider row for nodes":   {facts: widened, request: updating(node, windows), changes: 1},
		"a removed row for nodes": {facts: widened, request: deleting(node), changes: 1, needsNodes: true},
		"a row with a duplicate":  {facts: hidden, request: deleting(node), changes: 1, needsNodes: true},
		"an entry for nodes": {
			facts: api(entry(node, claim(us, node))), request: deleting(node), changes: 1, needsNodes: true,
		},
	} {
		rows, entries := forecast(c.facts, c.request)
		changes := slices.Concat(rows, entries)
		assert.Len(t, changes, c.changes, name)
		assert.Equal(t, c.needsNodes, slices.ContainsFunc(changes, reducesNodeAccess), name)
	}
}

func TestPlanRepair(t *testing.T) {
	for name, c := range map[string]struct {
		facts    facts
		steps    []string
		withheld int
	}{
		"nothing has drifted": {facts: configMap(row(viewer, claim(us, viewer)), row(node))},
		"a row and its entry": {
			facts: mixed(row(viewer, claim(us, editor)), entry(viewer, claim(us, editor))),
			steps: []string{rowToEdit, entryToEdit},
		},
		"a duplicate is not removed":      {facts: configMap(row(viewer, claim(us, viewer)), row(admin))},
		"a broken aws-auth is not edited": {facts: configMap(row(viewer, claim(us, editor)), brokenSection)},
		"nodes are not narrowed":          {facts: configMap(row(windows, claim(us, node))), withheld: 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := driftFacts{place: c.facts.place, rows: c.facts.rows, entries: c.facts.entries, protected: c.facts.protected}
			p := planRepair(f)
			assert.Equal(t, c.steps, outline(p))
			assert.NoError(t, p.Refusal)
			_, warnings := f.safeFixes()
			assert.Len(t, warnings, c.withheld)
		})
	}
}
