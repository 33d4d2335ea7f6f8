package compat

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// assertLeavesQueueAlone checks that the source is not downloaded during do, and that no change set is made.
func (a *account) assertLeavesQueueAlone(what string, do func()) {
	a.T.Helper()
	for _, call := range a.Calls(do) {
		downloads := call.Action == "s3:GetObject" && call.Member("Bucket") == "sources"
		assert.False(a.T, downloads, "%s downloaded %s", what, call.Member("Key"))
		assert.NotEqual(a.T, createChangeSet, call.Action, what)
	}
}

func TestTheUpgradeCausesNoChangeSet(t *testing.T) {
	for name, address := range map[string]string{"sync": "app/Sync", "sync-eviction": "rival/Sync"} {
		r := func(a *account) *resource { return a.at(address) }
		triggers := map[string]func(*account){
			"a tick": func(a *account) {
				statuses := a.sync.Tick(10 * time.Minute)
				require.Len(a.T, statuses, 1)
				assert.Equal(a.T, "Ready", statuses[0].State)
				assert.Equal(a.T, r(a).Attributes["Revision"], statuses[0].LastAppliedRevision)
			},
			"a Sync":            func(a *account) { assert.Equal(a.T, "Ready", a.sync.Now("queue").State) },
			"a repeated Update": func(a *account) { r(a).repeat().Succeeds() },
			"a repeated Create": func(a *account) { r(a).create(string(r(a).Properties)).Succeeds() },
		}
		for first, trigger := range triggers {
			t.Run(name+", "+first, func(t *testing.T) {
				from(t, name, func(a *account) {
					a.assertLeavesQueueAlone(first, func() { trigger(a) })
					// The state is now as today's code writes it.
					a.assertLeavesQueueAlone("the next tick", func() { triggers["a tick"](a) })
					assert.Empty(a.T, a.sync.Events())
				})
			})
		}
	}
}

func TestARevisionThatTheReleaseRefusedCanBeApproved(t *testing.T) {
	from(t, "sync-failure", func(a *account) {
		a.assertLeavesQueueAlone("a tick within the RetryInterval", func() { a.sync.Tick(time.Minute) })

		// The release stored no list of the changes, so they are refused once more.
		refused := a.sync.Now("queue")
		assert.Contains(a.T, refused.Reason, "Queue")
		approved, err := a.sync.Approve("queue", refused.LastAttemptedRevision)
		require.NoError(a.T, err)
		assert.Equal(a.T, "Ready", approved.State, approved.Reason)
		assert.Equal(a.T, "Other", a.sync.Stack("queue")["resources"])
	})
}

func TestAStoredSyncMovesItsParametersToAFileAndBack(t *testing.T) {
	from(t, "sync", func(a *account) {
		a.sync.PublishFile("queue", "parameters.yaml", "Delay: three")
		fromFile := strings.Replace(a.syncedQueue("two"), "Parameters: {Delay: two}", "ParametersPath: parameters.yaml", 1)
		r := a.at("app/Sync")
		assert.Equal(a.T, "three", r.update(fromFile).Succeeds().Data["Outputs.Delay"])
		assert.Equal(a.T, "two", r.rollBack().Succeeds().Data["Outputs.Delay"])
		a.assertLeavesQueueAlone("a tick", func() { a.sync.Tick(10 * time.Minute) })
	})
}
