package stacksync

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/plan"
)

func checkPuts(t *testing.T, owner ownership.Owner, want Properties, cases map[string]planCase) {
	t.Helper()
	want.StackName = "app"
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			c.check(t, func(f facts) plan.Plan[action] { return planPut(f, owner, want, plan.Past{}) })
		})
	}
}

var deploys = steps(amendState, deployRevision, commitState)

func TestPlanOfANewDeclaration(t *testing.T) {
	checkPuts(t, self, Properties{Declaration: second}, map[string]planCase{
		"a Create": {
			given: nothingYet,
			steps: steps(holdLease, amendState, deployRevision, commitState),
			shows: []string{"+ stack app", "~ stack app, ServiceRoleArn: (none) -> role  [widens]"},
		},
		"an Update": {
			steps: deploys,
			shows: []string{"~ stack app, Revision: r1 -> r1 (deployed again)", "~ stack app, RandomStr: 1 -> 2"},
			stores: func(t *testing.T, s State) {
				assert.Equal(t, &second, s.inForce())
				assert.Equal(t, first.digest(), s.Owners[0].Previous)
				assert.Equal(t, "r1", s.Owners[0].PreviousRevision)
			},
		},
		"a source that fails": {
			given:   sourceDown,
			steps:   steps(amendState, amendState, commitState),
			refusal: "stack app: the source is down",
			stores: func(t *testing.T, s State) {
				assert.Equal(t, &first, s.inForce())
				assert.Equal(t, "the source is down", s.lastFailure().Reason)
			},
		},
		"a foreign stack": {
			given:   func(f *facts) { f.Stack = stackIn("stack/app/2", "CREATE_COMPLETE") },
			steps:   steps(amendState, amendState, commitState),
			refusal: "Stackhand did not make it",
		},
		"a stack that needs a person": {
			given:   func(f *facts) { f.Stack = stackIn(appID, "UPDATE_FAILED") },
			steps:   steps(amendState, amendState, commitState),
			refusal: "Roll it back or delete it yourself",
		},
		"a stack that never finished creating": {
			given: func(f *facts) { f.Stack = stackIn(appID, "ROLLBACK_COMPLETE") },
			steps: deploys,
			shows: []string{"- stack app  [destroys]", "+ stack app"},
		},
	})
}

func TestPlanAfterAnotherSync(t *testing.T) {
	checkPuts(t, self, Properties{Declaration: second}, map[string]planCase{
		"it holds the lease": {given: leased, steps: steps("wait", amendState, deployRevision, commitState)},
		"it is scheduled, and has made its change set": {
			given: func(f *facts) {
				leased(f)
				f.State.Yields = true
				f.State.Trace.ChangeSet = "arn:changeSet/x/1"
				f.State.Open = attemptAt("r1", first)
			},
			steps: steps(holdLease, amendState, abandonDeployment, deployRevision, commitState),
		},
		"it was this request, cut off": {
			given: func(f *facts) {
				newCommit(f)
				f.State.Open = attemptAt("r2", second)
			},
			steps: steps(amendState, resumeDeployment, commitState),
			shows: []string{"~ stack app, Revision: r1 -> r2"},
		},
	})
}

func TestPlanOfARepeat(t *testing.T) {
	checkPuts(t, self, Properties{Declaration: first}, map[string]planCase{
		"needs neither the source nor the stack": {given: func(f *facts) {
			f.Revision = nil
			f.Stack = nil
		}},
		"abandons a failed Update's change set, without the source": {
			given: func(f *facts) {
				f.Revision = nil
				f.State.Open = attemptAt("r2", second)
			},
			steps: steps(abandonDeployment, commitState),
		},
		"forgets a failed Update": {
			given:  func(f *facts) { f.State.Failures = []Attempt{*attemptAt("r2", second)} },
			steps:  steps(amendState, commitState),
			stores: func(t *testing.T, s State) { assert.Empty(t, s.Failures) },
		},
		"remembers a bad commit": {
			given:  func(f *facts) { f.State.Failures = []Attempt{*attemptAt("r2", first), *attemptAt("r2", second)} },
			steps:  steps(amendState, commitState),
			stores: func(t *testing.T, s State) { assert.Equal(t, []Attempt{*attemptAt("r2", first)}, s.Failures) },
		},
		"takes back an Update that got through": {
			given: func(f *facts) { f.State.Applied = attemptAt("r1", second) },
			steps: deploys,
		},
	})
}

func TestPlanOfAReversal(t *testing.T) {
	reversing := func(age time.Duration) func(*facts) {
		return func(f *facts) {
			sourceDown(f)
			f.State.Owners[0].Previous = second.digest()
			f.State.Owners[0].AcceptedAt = noon.Add(-age)
		}
	}
	checkPuts(t, self, Properties{Declaration: second}, map[string]planCase{
		"within the hour it goes on without the stack": {
			given:   reversing(time.Minute),
			steps:   steps(amendState, amendState, commitState),
			warning: "the source is down",
			stores:  func(t *testing.T, s State) { assert.Equal(t, &second, s.inForce()) },
		},
		"later it is an ordinary Update": {
			given:   reversing(2 * time.Hour),
			steps:   steps(amendState, amendState, commitState),
			refusal: "the source is down",
		},
	})
}

func TestPlanOfAnotherOwner(t *testing.T) {
	joinsAndDeploys := steps(holdLease, amendState, deployRevision, commitState)
	checkPuts(t, stranger, Properties{Declaration: first}, map[string]planCase{
		"one that agrees shares": {steps: steps(holdLease, amendState, commitState)},
	})
	checkPuts(t, stranger, Properties{Declaration: second}, map[string]planCase{
		"one that differs is refused": {refusal: "synced differently by App of the stack parent"},
	})
	checkPuts(t, sibling, Properties{Declaration: second}, map[string]planCase{
		"a rename": {steps: joinsAndDeploys, warning: "taken for a rename"},
		"a rename of an evicted owner": {
			given: func(f *facts) {
				f.State.Owners[0].EvictedBy = stranger.ID()
				f.State.Owners = append(f.State.Owners, accepted(stranger, first))
			},
			refusal: "of the stack other",
		},
	})
	checkPuts(t, stranger, Properties{Declaration: second, Adopt: true}, map[string]planCase{
		"an adoption evicts": {
			steps: joinsAndDeploys,
			shows: []string{"~ stack app, Adopt: synced by parent/App -> taken over"},
			stores: func(t *testing.T, s State) {
				assert.Equal(t, stranger.ID(), s.owner(self.ID()).EvictedBy)
				assert.False(t, s.Trace.Made)
			},
		},
		"an adoption takes a foreign stack": {
			given: func(f *facts) { f.State = State{} },
			steps: joinsAndDeploys,
			shows: []string{"~ stack app, Adopt: not synced -> taken over"},
		},
	})
}

func TestPlanWithWaitForStacks(t *testing.T) {
	want := Properties{Declaration: second}
	want.WaitFor = []string{"base"}
	checkPuts(t, self, want, map[string]planCase{
		"it is missing": {steps: steps(holdLease, amendState, holdLease, "wait", deployRevision, commitState)},
		"it is ready": {
			given: func(f *facts) { f.OtherStacks["base"] = stackIn("stack/base/1", "CREATE_COMPLETE") },
			steps: steps(holdLease, amendState, deployRevision, commitState),
		},
		"it needs repair": {
			given:   func(f *facts) { f.OtherStacks["base"] = stackIn("stack/base/1", "ROLLBACK_COMPLETE") },
			steps:   steps(holdLease, amendState, amendState, commitState),
			refusal: "base, which is ROLLBACK_COMPLETE",
		},
		"it waits for this one": {
			given:   func(f *facts) { f.OtherStates["base"].Value.Owners = []Owner{{WaitFor: []string{"app"}}} },
			steps:   steps(holdLease, commitState),
			refusal: "app waits for base waits for app",
		},
	})
}

func TestPlanWithAMissingOutput(t *testing.T) {
	want := Properties{Declaration: first}
	want.Outputs = []string{"Url"}
	checkPuts(t, self, want, map[string]planCase{
		"an Update fails":   {steps: steps(amendState, commitState), refusal: "Outputs names Url"},
		"a repeat does not": {given: func(f *facts) { f.State.Owners[0].Accepted = &want.Declaration }},
	})
	want.Suspend = true
	checkPuts(t, self, want, map[string]planCase{
		"nor does a suspension": {given: sourceDown, steps: steps(amendState, commitState)},
	})
}
