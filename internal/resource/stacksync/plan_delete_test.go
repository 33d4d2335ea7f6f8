package stacksync

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/plan"
)

func checkDeletes(t *testing.T, destroy bool, cases map[string]planCase) {
	t.Helper()
	last := Properties{StackName: "app", Declaration: first, Destroy: destroy}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			c.check(t, func(f facts) plan.Plan[action] { return planDelete(f, self, last, plan.Past{}) })
		})
	}
}

var (
	keeps    = steps(amendState, holdLease, removeState)
	destroys = steps(amendState, holdLease, destroyStack, removeState)
)

func TestPlanOfADeleteThatDestroys(t *testing.T) {
	checkDeletes(t, true, map[string]planCase{
		"no claim":              {given: nothingYet},
		"the last owner":        {steps: destroys, shows: []string{"- stack app  [destroys]"}},
		"a stack that has gone": {given: func(f *facts) { f.Stack = stackIn("", "") }, steps: keeps},
		"an adopted stack": {
			given:   func(f *facts) { f.State.Trace.Made = false },
			steps:   keeps,
			warning: "which was adopted",
		},
		"an open change set": {
			given: func(f *facts) { f.State.Open = attemptAt("r2", first) },
			steps: steps(amendState, holdLease, abandonDeployment, destroyStack, removeState),
		},
		"another owner agrees": {
			given:   func(f *facts) { f.State.Owners = append(f.State.Owners, accepted(stranger, first)) },
			steps:   steps(amendState, commitState),
			warning: "also held by App of the stack other",
			stores:  func(t *testing.T, s State) { assert.Equal(t, []Owner{accepted(stranger, first)}, s.Owners) },
		},
		"another owner's Create has not succeeded": {
			given: func(f *facts) { f.State.Owners = append(f.State.Owners, Owner{ID: stranger.ID()}) },
			steps: steps(amendState, commitState),
		},
		"the rollback of an adoption": {
			given: func(f *facts) {
				evicted := accepted(stranger, second)
				evicted.EvictedBy = self.ID()
				f.State.Owners = []Owner{evicted, accepted(self, first)}
			},
			steps:   steps(amendState, amendState, deployRevision, commitState),
			shows:   []string{"~ stack app, RandomStr: 1 -> 2"},
			warning: "also held by App of the stack other",
			stores:  func(t *testing.T, s State) { assert.Equal(t, &second, s.inForce()) },
		},
	})
}

func TestPlanOfADeleteThatKeeps(t *testing.T) {
	checkDeletes(t, false, map[string]planCase{
		"a synced stack":                   {steps: keeps, shows: []string{"~ stack app, ServiceRoleArn: role -> (none)"}},
		"a live stack whose Create failed": {given: func(f *facts) { f.State.Applied = nil }, steps: keeps},
		"a stack that never finished creating": {
			given: func(f *facts) {
				f.State.Applied = nil
				f.Stack = stackIn(appID, "ROLLBACK_COMPLETE")
			},
			steps: destroys,
		},
	})
}

func TestAReleaseDestroysNoStack(t *testing.T) {
	last := Properties{StackName: "app", Destroy: true}
	for name, given := range map[string]func(*facts){
		"a synced stack": nil,
		"a stack that never finished creating": func(f *facts) {
			f.State.Applied = nil
			f.Stack = stackIn(appID, "ROLLBACK_COMPLETE")
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := planCase{given: given, steps: keeps, warning: "stays as it is, and is no longer synced"}
			c.check(t, func(f facts) plan.Plan[action] { return planDelete(f, self, last, plan.Past{Orphaned: true}) })
		})
	}
}
