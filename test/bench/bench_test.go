//go:build e2e

// Package bench measures the figures in docs/performance.md. It prints them
// beside their goals and fails on none, since they depend on the machine.
package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/harness"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func heading(text string) { fmt.Printf("\n%s\n", text) }

func figure(name string, value float64, unit string) {
	fmt.Printf("  %-58s %9.2f %s\n", name, value, unit)
}

func atMost(name string, value float64, unit string, goal float64) {
	figure(name, value, fmt.Sprintf("%-3s goal: at most %g, %s", unit, goal, met(value <= goal)))
}

func atLeast(name string, value float64, unit string, goal float64) {
	figure(name, value, fmt.Sprintf("%-3s goal: at least %g, %s", unit, goal, met(value >= goal)))
}

func met(ok bool) string {
	if ok {
		return "met"
	}
	return "MISSED"
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// world is a sandbox on loopback. Its own functions run in this process.
type world struct {
	*scenario.World
	endpoint string

	// These are for the functions that it emulates.
	replyEndpoint string
	variables     []string
}

func newWorld(b *testing.B, opts sandbox.Options) world {
	w := scenario.New(b, opts)
	endpoint := scenario.Must(w.Listen(b.Context(), "127.0.0.1:0"))
	return world{World: w, endpoint: endpoint, replyEndpoint: endpoint}
}

// newTLSWorld is a world that emulated functions reach over TLS. Each service
// has its own port, since on AWS each has its own host, and costs a handshake.
func newTLSWorld(b *testing.B) world {
	w := newWorld(b, sandbox.Options{})
	authority := harness.NewAuthority(b)
	figure("authorities in the trust store", float64(authority.Trusted), "")
	w.replyEndpoint = authority.Serve(b, w.Account)
	w.variables = append(w.variables, authority.Variables...)
	for _, suffix := range []string{"", "_CLOUDFORMATION", "_EKS", "_IAM", "_S3", "_SSM", "_STS"} {
		w.variables = append(w.variables, "AWS_ENDPOINT_URL"+suffix+"="+authority.Serve(b, w.Account))
	}
	return w
}

// with is the same world, with more variables for the functions that it emulates. The last of a name counts.
func (w world) with(variables ...string) world {
	w.variables = slices.Concat(w.variables, variables)
	return w
}

// emulate starts a function's built binary, or another command in its place.
func (w world) emulate(function string, command ...string) *harness.Emulator {
	if command == nil {
		command = []string{harness.Bootstrap(w.T, function)}
	}
	env := harness.FunctionEnvironment(w.World.World, w.endpoint, function, scenario.Region)
	return harness.Emulate(w.T, append(env, w.variables...), command...)
}

// timed sends a request and returns the time until its reply reached the sandbox.
func (w world) timed(emulator *harness.Emulator, e provider.Event) time.Duration {
	took, _ := w.record(emulator, e)
	return took
}

// record is timed, with the calls that the request made.
func (w world) record(emulator *harness.Emulator, e provider.Event) (time.Duration, []sandbox.Call) {
	sent := e
	sent.ResponseURL = strings.Replace(e.ResponseURL, w.endpoint, w.replyEndpoint, 1)
	payload := scenario.Must(json.Marshal(sent))
	w.TakeCalls()
	start := time.Now()
	scenario.Must(emulator.Invoke(w.T.Context(), payload))
	took := time.Since(start)
	calls := w.TakeCalls()
	for _, c := range calls {
		if c.Action == sandbox.ReplyAction {
			reply := scenario.Must(rehearse.CheckReply(e, w.Replies(e.ResponseURL)[0]))
			require.Equal(w.T, provider.Success, reply.Status, reply.Reason)
			return c.End.Sub(start), calls
		}
	}
	return took, calls // the empty function sends none
}

// contender is something whose cold start is measured.
type contender struct {
	name, function string
	command        []string
	variables      []string
	event          func() provider.Event

	// The median time and the peak memory, once they are measured.
	ms, mb float64
	// actions are those of its last request's calls, in alphabetical order.
	actions []string
}

func sortedActions(calls []sandbox.Call) (actions []string) {
	for _, call := range calls {
		actions = append(actions, call.Action)
	}
	slices.Sort(actions)
	return actions
}

// coldStarts measures the contenders in turns, each in a new process every time.
func (w world) coldStarts(contenders ...*contender) {
	const rounds = 31
	times := make([][]time.Duration, len(contenders))
	peaks := make([][]float64, len(contenders))
	for range rounds {
		for i, c := range contenders {
			w.TakeCalls()
			emulator := w.with(c.variables...).emulate(c.function, c.command...)
			took, calls := w.record(emulator, c.event())
			c.actions = sortedActions(calls)
			times[i] = append(times[i], took)
			peaks[i] = append(peaks[i], emulator.PeakMB())
			emulator.Stop()
		}
	}
	for i, c := range contenders {
		c.ms = milliseconds(median(times[i]))
		c.mb = slices.Max(peaks[i])
		figure(c.name, c.ms, fmt.Sprintf("ms, peak %.1f MB", c.mb))
	}
}
