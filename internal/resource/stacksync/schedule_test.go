package stacksync_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/resource/stacksync"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestANewObjectIsDeployedAtTheNextTickThatIsDue(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		r := synced(s, "Interval: 5m")
		assert.Empty(t, touching(s, func() { assert.Equal(t, "Ready", s.Tick(5 * time.Minute)[0].State) }))
		s.Publish("app", v2)
		assert.Empty(t, s.Tick(4*time.Minute))
		s.Tick(time.Minute)
		assert.Equal(t, "2", version(s, "app"))

		s.Publish("app", v1)
		assert.Empty(t, touching(s, func() {
			r.Update(s.FromS3("app", "Interval: 5m\nSuspend: true")).Succeeds()
			assert.Empty(t, s.Tick(time.Hour))
			assert.Equal(t, "Suspended", s.Now("app").State)
		}))
		r.RollBack().Succeeds()
		assert.Equal(t, "1", version(s, "app"))

		_, err := scenario.Act[stacksync.Report](s.World, "stacksync", "{Action: Sync, StackName: other}")
		assert.ErrorContains(t, err, "no Custom::StackSync keeps a stack named other")
	})
}

func TestABadCommitIsToldOnceAndTheNextGoodOneRecovers(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		r := synced(s, "Interval: 5m\nRetryInterval: 30m")
		s.Publish("app", bad)
		failed := s.Tick(5 * time.Minute)[0]
		assert.Equal(t, "Failed", failed.State)
		assert.Equal(t, r.Attributes["Revision"], failed.LastAppliedRevision)
		assert.NotEqual(t, failed.LastAppliedRevision, failed.LastAttemptedRevision)
		assert.Equal(t, "1", version(s, "app"))
		assert.Contains(t, s.Messages(s.Topic)[1], "Db (AWS::RDS::DBInstance) ended UPDATE_FAILED: Storage is too small")

		assert.Empty(t, touching(s, func() { s.Tick(25 * time.Minute) }))
		assert.Contains(t, touching(s, func() { s.Tick(5 * time.Minute) }), execute)
		s.Publish("app", v2)
		assert.Equal(t, "Ready", s.Tick(5 * time.Minute)[0].State)
		assert.Equal(t, []string{"Succeeded", "Failed", "Recovered"}, s.Events())
	})
}

func TestAShortRetryIntervalComesBeforeTheInterval(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		synced(s, "Interval: 1h\nRetryInterval: 2m")
		s.Deny("s3:HeadObject")
		assert.Equal(t, "Failed", s.Tick(time.Hour)[0].State)
		s.Tick(2 * time.Minute)
		s.Intercept(nil)
		assert.Equal(t, "Ready", s.Tick(2 * time.Minute)[0].State)
		assert.Equal(t, []string{"Succeeded", "Failed", "Recovered"}, s.Events())
	})
}

func TestANotificationThatCannotBeSentFailsNothingAndIsSentLater(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		s.Deny("sns:Publish")
		synced(s, "Interval: 5m")
		s.Intercept(nil)
		s.Tick(5 * time.Minute)
		s.Tick(5 * time.Minute)
		assert.Equal(t, []string{"Succeeded"}, s.Events())
	})
}

func TestWaitForStacks(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		s.Publish("base", v1)
		app := s.Resource(kind, "parent/App")
		base := s.Resource(kind, "parent/Base")
		scenario.Together(2, func(i int) {
			if i == 0 {
				app.Create(s.FromS3("app", "Interval: 5m\nWaitForStacks: base")).Succeeds()
				return
			}
			s.Pass(time.Minute)
			assert.Nil(t, s.Stack("app"))
			base.Create(s.FromS3("base", "Interval: 5m")).Succeeds()
		})

		base.Update(s.FromS3("base", "Interval: 5m\nWaitForStacks: app")).Fails("cycle: base waits for app waits for base")
		base.RollBack().Succeeds()

		s.Publish("base", bad)
		s.Now("base")
		s.Publish("app", v2)
		assert.Equal(t, "waiting for the stack base, which failed its last sync", s.Now("app").Reason)
		app.Update(s.FromS3("app", "WaitForStacks: base")).Fails("base, which failed its last sync")
		app.RollBack().Succeeds()
		assert.Equal(t, "1", version(s, "app"))
		s.Publish("base", v2)
		s.Tick(5 * time.Minute)
		s.Tick(time.Minute)
		assert.Equal(t, "2", version(s, "app"))
	})
}

func TestACycleOfTwoCreatesFailsAtOnce(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		s.Publish("base", v1)
		start := time.Now()
		names := []string{"app", "base"}
		scenario.Together(2, func(i int) {
			s.Resource(kind, "parent/"+names[i]).Create(s.FromS3(names[i], "WaitForStacks: "+names[1-i])).Fails("cycle")
		})
		assert.Less(t, time.Since(start), time.Minute)
	})
}

func TestATickIsBoundedAndLeavesLongSyncsToTheNext(t *testing.T) {
	scenario.Run(t, sandbox.Options{StackOperation: time.Second}, func(w *scenario.World) {
		s := w.Sync()
		most := 0
		const stacks = 10
		s.Variables["SYNC_CONCURRENCY"] = "4"
		name := func(i int) string { return fmt.Sprint("app", i) }
		scenario.Together(stacks, func(i int) {
			s.Publish(name(i), v1)
			s.Resource(kind, "parent/"+name(i)).Create(s.FromS3(name(i), "Interval: 1m")).Succeeds()
			s.Publish(name(i), fated(v2, "Takes: 5s"))
		})
		s.Publish(name(0), fated(v2, "Takes: 12m"))
		var mu sync.Mutex
		s.On(execute, func(int, sandbox.Call) sandbox.Fault {
			mu.Lock()
			defer mu.Unlock()
			busy := 0
			for _, traits := range s.State() {
				if traits["status"] == "UPDATE_IN_PROGRESS" || traits["open change sets"] != "" {
					busy++
				}
			}
			most = max(most, busy)
			return sandbox.Fault{}
		})
		assert.Len(t, s.Tick(time.Minute), stacks)
		assert.Equal(t, 4, most)
		assert.Equal(t, "1", version(s, name(0)))
		assert.Empty(t, touching(s, func() { s.Tick(time.Minute) }))
		assert.Equal(t, "2", version(s, name(0)))
		assert.Len(t, s.Events(), 2*stacks)
	})
}
