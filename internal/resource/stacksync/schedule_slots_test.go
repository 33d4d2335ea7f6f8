package stacksync_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/resource/catalog"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// schedule fires ticks as EventBridge does, without waiting for them, and counts the invocations of Sync.
type schedule struct {
	*scenario.Sync

	mu            sync.Mutex
	running, most int
}

func runSchedule(t *testing.T, concurrency int, test func(*schedule)) {
	t.Helper()
	opts := sandbox.Options{Latency: 10 * time.Millisecond, StackOperation: time.Second, RetryPause: time.Minute}
	scenario.Run(t, opts, func(w *scenario.World) {
		s := &schedule{}
		w.Variables["SYNC_CONCURRENCY"] = strconv.Itoa(concurrency)
		w.Handler = func(function, region string) rehearse.Handler {
			return s.counted(catalog.Handler(function, w.Env(function, region)))
		}
		s.Sync = w.Sync()
		test(s)
		s.Idle()
	})
}

func (s *schedule) counted(handler rehearse.Handler) rehearse.Handler {
	return func(ctx context.Context, payload []byte) ([]byte, error) {
		if provider.ActionName(payload) == "Sync" {
			s.count(1)
			defer s.count(-1)
		}
		return handler(ctx, payload)
	}
}

func (s *schedule) count(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running += change
	s.most = max(s.most, s.running)
}

// invocations are those that are running, and the most that have been.
func (s *schedule) invocations() (running, most int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running, s.most
}

func (s *schedule) fire() {
	assert.NoError(s.T, s.InvokeAsync(scenario.Region, rehearse.FunctionName("stacksync"), []byte(`{"Action":"Sync"}`)))
}

func (s *schedule) runFor(minutes int) {
	for range minutes {
		s.fire()
		s.Pass(time.Minute)
	}
}

// create makes stacks at version 1, and returns their names when they are due.
func (s *schedule) create(prefix string, count int) (names []string) {
	for i := range count {
		name := fmt.Sprint(prefix, i)
		s.Publish(name, v1)
		s.Resource(kind, "parent/"+name).Create(s.FromS3(name, "Interval: 1m")).Succeeds()
		names = append(names, name)
	}
	s.Pass(time.Minute)
	return names
}

func TestTheScheduleHoldsNoMoreInvocationsThanItsConcurrency(t *testing.T) {
	for _, c := range []struct {
		name                        string
		concurrency, stacks         int
		minutesApart, minutesToSync int
	}{
		{name: "a long sync begins in each tick", concurrency: 6, stacks: 6, minutesApart: 1, minutesToSync: 8},
		{name: "more begin at once than fit", concurrency: 3, stacks: 4, minutesToSync: 9},
		{name: "one slot", concurrency: 1, stacks: 2, minutesToSync: 10},
	} {
		t.Run(c.name, func(t *testing.T) {
			runSchedule(t, c.concurrency, func(s *schedule) {
				names := s.create("long", c.stacks)
				for _, name := range names {
					s.Publish(name, fated(v2, "Takes: 390s"))
					s.runFor(c.minutesApart)
				}
				s.runFor(c.minutesToSync)

				_, most := s.invocations()
				assert.Equal(t, c.concurrency, most)
				for _, name := range names {
					assert.Equal(t, "2", version(s.Sync, name), name)
				}
				assert.Len(t, s.Events(), 2*c.stacks, "each version of each stack is told once")
				assert.NotContains(t, s.Events(), "Failed")
			})
		})
	}
}

func TestLongSyncsStarveNoOtherStack(t *testing.T) {
	for _, concurrency := range []int{1, 2} {
		runSchedule(t, concurrency, func(s *schedule) {
			quick := s.create("quick", 1)[0]
			for _, name := range s.create("long", 2) {
				s.Publish(name, fated(v2, "Takes: 1h"))
			}
			s.runFor(2)
			s.Publish(quick, v2)
			s.runFor(3)
			assert.Equal(t, "2", version(s.Sync, quick), "with %d slots", concurrency)
			assert.Equal(t, "UPDATE_IN_PROGRESS", s.Stack("long0")["status"])
			assert.Equal(t, "UPDATE_IN_PROGRESS", s.Stack("long1")["status"])
		})
	}
}

func TestTicksThatComeTogetherShareTheSlots(t *testing.T) {
	runSchedule(t, 3, func(s *schedule) {
		names := s.create("app", 5)
		for _, name := range names {
			s.Publish(name, fated(v2, "Takes: 15s"))
		}
		for range 4 {
			s.fire()
		}
		s.Pass(5 * time.Second)
		running, _ := s.invocations()
		assert.Equal(t, 3, running, "the ticks that found no slot have left")
		s.Idle()
		for _, name := range names {
			assert.Equal(t, "2", version(s.Sync, name), name)
		}
	})
}

func TestASlowDownloadInTheLastSlotIsNotCutShort(t *testing.T) {
	runSchedule(t, 1, func(s *schedule) {
		name := s.create("app", 1)[0]
		s.Publish(name, fated(v2, "Takes: 1m"))
		start := time.Now()
		s.On("s3:GetObject", func(_ int, c sandbox.Call) sandbox.Fault {
			isDownload := strings.Contains(string(scenario.Payload(c.Input)), `"Bucket":"sources"`)
			if isDownload && time.Since(start) < 70*time.Second {
				return sandbox.Fault{Delay: 30 * time.Second} // the call times out, and is made again
			}
			return sandbox.Fault{}
		})
		assert.Equal(t, "Syncing", s.Tick(0)[0].State)
		assert.Greater(t, time.Since(start), 70*time.Second)
		assert.Less(t, time.Since(start), 100*time.Second, "it yields once the change set exists")
		s.runFor(2)
		assert.Equal(t, "2", version(s.Sync, name))
	})
}

func TestTheSlotOfATickThatDiedComesFree(t *testing.T) {
	runSchedule(t, 1, func(s *schedule) {
		name := s.create("app", 1)[0]
		s.Publish(name, v2)
		s.On(createChangeSet, func(n int, _ sandbox.Call) sandbox.Fault { return sandbox.Fault{Stop: n == 1} })
		s.runFor(3)
		assert.Equal(t, "2", version(s.Sync, name))
	})
}
