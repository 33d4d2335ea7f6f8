package stacksync

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/plan"
)

func checkSyncs(t *testing.T, ifDue bool, cases map[string]planCase) {
	t.Helper()
	event := syncEvent{StackName: "app", IfDue: ifDue}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			c.check(t, func(f facts) plan.Plan[action] { return planScheduled(f, event) })
		})
	}
}

func badCommit(f *facts) {
	newCommit(f)
	f.State.Failures = []Attempt{*attemptAt("r2", first)}
}

func TestPlanOfATick(t *testing.T) {
	onlyChecks := steps(amendState, commitState)
	checkSyncs(t, true, map[string]planCase{
		"not due": {given: func(f *facts) { f.State.Checked = noon.Add(-time.Minute) }},
		"in step": {
			steps:  onlyChecks,
			stores: func(t *testing.T, s State) { assert.Equal(t, noon, s.Checked) },
		},
		"another sync": {given: leased, refusal: errTaken.Error()},
		"a new commit": {
			given: newCommit,
			steps: deploys,
			shows: []string{"~ stack app, Revision: r1 -> r2"},
		},
		"a commit that has just failed": {given: badCommit, steps: onlyChecks},
		"someone is changing the stack": {
			given: func(f *facts) { f.Stack = stackIn(appID, "UPDATE_IN_PROGRESS") },
			steps: onlyChecks,
		},
		"a deleted stack": {
			given: func(f *facts) { f.Stack = stackIn("", "") },
			steps: deploys,
			shows: []string{"+ stack app"},
		},
		"a stack that it waits for is at another commit": {
			given: func(f *facts) {
				newCommit(f)
				f.OtherStates["base"].Value = f.State.clone()
				f.OtherStacks["base"] = stackIn("stack/base/1", "CREATE_COMPLETE")
				afterBase := first
				afterBase.WaitFor = []string{"base"}
				f.State.Owners[0].Accepted = &afterBase
			},
			steps:  steps(amendState, amendState, commitState),
			stores: func(t *testing.T, s State) { assert.Contains(t, s.Waiting, "has not reached the same revision") },
		},
	})
}

func TestPlanOfASyncByName(t *testing.T) {
	checkSyncs(t, false, map[string]planCase{
		"it does not keep to RetryInterval": {given: badCommit, steps: deploys},
		"no owner":                          {given: nothingYet, refusal: "no Custom::StackSync keeps a stack named app"},
	})
}

func TestParameterChangesSayWhatHappensButShowNoValue(t *testing.T) {
	before := map[string]string{"Changed": "old", "Removed": "", "Same": "a"}
	after := map[string]string{"Added": "secret", "Changed": "new", "Same": "a"}

	assert.Equal(t, []string{
		"~ stack app, Parameters.Added: (none) -> (hidden)",
		"~ stack app, Parameters.Changed: changed",
		"~ stack app, Parameters.Removed: (hidden) -> (none)",
	}, linesOf(parameterChanges("stack app", before, after)))
}

func TestDeclarationChanges(t *testing.T) {
	before := first
	before.Settings.Capabilities = []string{"CAPABILITY_AUTO_EXPAND", "CAPABILITY_IAM"}
	before.Settings.Parameters = map[string]string{"Same": "a", "Token": "old"}
	after := first
	after.Settings.Capabilities = []string{"CAPABILITY_IAM"}
	after.Settings.Parameters = map[string]string{"Same": "a", "Token": "new"}
	after.Settings.Tags = map[string]string{"Empty": ""}
	after.Settings.AllowDestructive = true

	assert.Equal(t, []string{
		"~ stack app, Capabilities: CAPABILITY_AUTO_EXPAND, CAPABILITY_IAM -> CAPABILITY_IAM",
		"~ stack app, AllowDestructiveChanges: (none) -> true  [widens]",
		"~ stack app, Parameters.Token: changed",
		`~ stack app, Tags.Empty: (none) -> ""`,
	}, linesOf(declarationChanges("stack app", &before, &after)))
	assert.Equal(t, []string{
		"~ stack app, Capabilities: CAPABILITY_IAM -> CAPABILITY_AUTO_EXPAND, CAPABILITY_IAM  [widens]",
		"~ stack app, AllowDestructiveChanges: true -> (none)",
		"~ stack app, Parameters.Token: changed",
		`~ stack app, Tags.Empty: "" -> (none)`,
	}, linesOf(declarationChanges("stack app", &after, &before)))
}
