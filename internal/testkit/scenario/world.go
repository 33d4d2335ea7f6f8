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
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// Region is where scenarios happen unless they name another.
const Region = rehearse.DefaultRegion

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
		w.audit.previews = opts.Lag == 0 // a stale read makes a request differ from its preview
		test(w)
	})
}

// New returns a world on the real clock, for tests that use real sockets.
func New(t testing.TB, opts sandbox.Options) *World {
	t.Helper()
	w := &World{World: rehearse.NewWorld(opts), T: t, stacks: map[string]*rehearse.Stack{}}
	w.Log, w.Admin = &w.log, w.Config(map[string]string{"aws": Region, "aws-cn": "cn-north-1", "aws-us-gov": "us-gov-west-1"}[w.Options().Partition], "")
	w.IAM = iam.NewFromConfig(w.Admin)
	w.Watch(w.checkWrite)
	w.Observe = func(_ provider.Event, done plan.Summary) { w.audit.noteJob(done) }
	t.Cleanup(func() {
		w.Close()
		if log := w.Logged(); t.Failed() {
			t.Logf("the end of the functions' log:\n%s", log[max(0, len(log)-4000):])
		}
	})
	return w
}

// Seeds runs test with as many seeds as quick, with one under -short, or with as
// many as the variable SEEDS says.
func Seeds(t *testing.T, quick int, test func(t *testing.T, seed uint64)) {
	t.Helper()
	if n, err := strconv.Atoi(os.Getenv("SEEDS")); err == nil {
		quick = n
	} else if testing.Short() {
		quick = 1
	}
	for seed := range uint64(quick) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			test(t, seed)
		})
	}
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

// Calls returns the calls that the functions make during do.
func (w *World) Calls(do func()) []sandbox.Call {
	w.TakeCalls()
	do()
	return w.TakeCalls()
}

// Writes returns the actions of the calls during do that could change anything.
func (w *World) Writes(do func()) []string {
	var actions []string
	for _, c := range w.Calls(do) {
		if c.Writes() {
			actions = append(actions, c.Action)
		}
	}
	return actions
}

// On has fault decide on each call of an action, with its number from 1.
func (w *World) On(action string, fault func(n int, c sandbox.Call) sandbox.Fault) {
	var mu sync.Mutex
	count := 0
	w.Intercept(func(c sandbox.Call) sandbox.Fault {
		if c.Action != action {
			return sandbox.Fault{}
		}
		mu.Lock()
		count++
		n := count
		mu.Unlock()
		return fault(n, c)
	})
}

// Deny refuses every call of an action for want of permission.
func (w *World) Deny(action string) {
	w.On(action, func(_ int, c sandbox.Call) sandbox.Fault { return sandbox.Fault{Refuse: sandbox.Denied(c)} })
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

// AnyPolicy is a valid policy document whose content does not matter.
const AnyPolicy = `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:ListAllMyBuckets","Resource":"*"}]}`

// Trusting is a trust policy for one service.
func Trusting(service string) string {
	return `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"sts:AssumeRole","Principal":{"Service":"` + service + `"}}]}`
}

// PutRole makes a role as someone other than Stackhand would, and returns its ARN.
func (w *World) PutRole(path, name, trust string) string {
	out, err := w.IAM.CreateRole(w.T.Context(), &iam.CreateRoleInput{Path: &path, RoleName: &name, AssumeRolePolicyDocument: &trust})
	require.NoError(w.T, err)
	return *out.Role.Arn
}

// PutPolicy makes a managed policy, attaches it to the roles, and returns its ARN.
func (w *World) PutPolicy(name, document string, roles ...string) string {
	out, err := w.IAM.CreatePolicy(w.T.Context(), &iam.CreatePolicyInput{PolicyName: &name, PolicyDocument: &document})
	require.NoError(w.T, err)
	for _, role := range roles {
		Must(w.IAM.AttachRolePolicy(w.T.Context(), &iam.AttachRolePolicyInput{RoleName: &role, PolicyArn: out.Policy.Arn}))
	}
	return *out.Policy.Arn
}

// RoleID tells a role from a later one of the same name.
func (w *World) RoleID(name string) string {
	return *Must(w.IAM.GetRole(w.T.Context(), &iam.GetRoleInput{RoleName: &name})).Role.RoleId
}

// Visible is the account's state without Stackhand's own records and without
// the count of old policy versions: what gives or denies access.
func (w *World) Visible() sandbox.State {
	state := w.State()
	for thing, traits := range state {
		maps.DeleteFunc(traits, func(name, _ string) bool { return name == "versions" || sandbox.TraitChange{Name: name}.Bookkeeping() })
		if (sandbox.Change{Thing: thing}).Bookkeeping() {
			delete(state, thing)
		}
	}
	return state
}
