// Package scenario is what the tests of the resources share: a sandbox account
// on a simulated clock, resources to send requests to, and the fault sweep.
package scenario

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// Region is where scenarios happen unless they name another.
const Region = rehearse.DefaultRegion

// homeRegions take the place of Region in each partition.
var homeRegions = map[string]string{"aws": Region, "aws-cn": "cn-north-1", "aws-us-gov": "us-gov-west-1"}

// World is a rehearsal's world in the hands of a test.
type World struct {
	*rehearse.World
	T testing.TB
	// Admin reaches the account as its administrator, to set up and to inspect.
	Admin aws.Config
	IAM   *iam.Client

	audit  audit
	log    syncBuffer
	mu     sync.Mutex
	stacks map[string]*rehearse.Stack
	begun  map[string]bool // the ids of the stacks that have had a request
}

type syncBuffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (s *syncBuffer) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.b.Write(p)
}

// Run gives test a new world whose clock moves only when all in it are waiting.
func Run(t *testing.T, opts sandbox.Options, test func(*World)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := New(t, opts)
		// No preview can foresee a stale read, or a quota below AWS's default.
		w.audit.previews = opts.Lag == 0 && opts.VersionQuota == 0
		test(w)
	})
}

// New returns a world on the real clock, for tests that use real sockets.
func New(t testing.TB, opts sandbox.Options) *World {
	t.Helper()
	w := &World{World: rehearse.NewWorld(opts), T: t, stacks: map[string]*rehearse.Stack{}, begun: map[string]bool{}}
	w.Log = &w.log
	w.Admin = w.Config(homeRegions[w.Options().Partition], "")
	w.IAM = iam.NewFromConfig(w.Admin)
	w.Watch(w.checkWrite)
	w.Observe = func(_ provider.Event, done plan.Summary) { w.audit.noteJob(done) }
	t.Cleanup(func() {
		w.Close()
		if t.Failed() {
			log := w.Logged()
			t.Logf("the end of the functions' log:\n%s", log[max(0, len(log)-4000):])
		}
	})
	return w
}

// Seeds runs test with as many seeds as quick, with one under -short, or with as
// many as the variable SEEDS says.
func Seeds(t *testing.T, quick int, test func(t *testing.T, seed uint64)) {
	t.Helper()
	for seed := range uint64(seedCount(quick)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			test(t, seed)
		})
	}
}

func seedCount(quick int) int {
	if asked, err := strconv.Atoi(os.Getenv("SEEDS")); err == nil {
		return asked
	}
	if testing.Short() {
		return 1
	}
	return quick
}

// Regions makes up n Region names.
func Regions(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("xx-test-%d", i+1)
	}
	return names
}

// Logged is all that the functions have logged.
func (w *World) Logged() string {
	w.log.mu.Lock()
	defer w.log.mu.Unlock()
	return w.log.b.String()
}

// Pass lets simulated time go by.
func (w *World) Pass(d time.Duration) { <-time.After(d) }

// Settle waits until every invocation has ended and every read is fresh.
func (w *World) Settle() {
	w.Idle()
	w.Pass(w.Options().Lag)
}

// Must returns the result of a set-up call that has to succeed.
func Must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

// Together runs do for 0 to n-1, all at once.
func Together(n int, do func(i int)) {
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() { do(i) })
	}
	running.Wait()
}

// Visible is the account's state without Stackhand's own records and without
// the count of old policy versions: what gives or denies access.
func (w *World) Visible() sandbox.State {
	state := w.State()
	for thing, traits := range state {
		maps.DeleteFunc(traits, func(name, _ string) bool {
			return name == "versions" || sandbox.TraitChange{Name: name}.Bookkeeping()
		})
		if (sandbox.Change{Thing: thing}).Bookkeeping() {
			delete(state, thing)
		}
	}
	return state
}
