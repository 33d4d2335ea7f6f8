//go:build e2e

// Package bench measures the figures in docs/performance.md. It prints them
// beside their goals and fails on none, since they depend on the machine.
package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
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
}

func newWorld(b *testing.B, opts sandbox.Options) world {
	w := scenario.New(b, opts)
	return world{World: w, endpoint: scenario.Must(w.Listen(b.Context(), "127.0.0.1:0"))}
}

// emulate starts a function's built binary, or another command in its place.
func (w world) emulate(function string, command ...string) *harness.Emulator {
	if command == nil {
		command = []string{harness.Bootstrap(w.T, function)}
	}
	env := harness.FunctionEnvironment(w.World.World, w.endpoint, function, scenario.Region)
	return harness.Emulate(w.T, env, command...)
}

// timed sends a request and returns the time until its reply reached the sandbox.
func (w world) timed(emulator *harness.Emulator, e provider.Event) time.Duration {
	took, _ := w.record(emulator, e)
	return took
}

// record is timed, with the calls that the request made.
func (w world) record(emulator *harness.Emulator, e provider.Event) (time.Duration, []sandbox.Call) {
	payload := scenario.Must(json.Marshal(e))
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
	event          func() provider.Event

	// The median time and the peak memory, once they are measured.
	ms, mb float64
}

// coldStarts measures the contenders in turns, each in a new process every time.
func (w world) coldStarts(contenders ...*contender) {
	const rounds = 31
	times := make([][]time.Duration, len(contenders))
	peaks := make([][]float64, len(contenders))
	for range rounds {
		for i, c := range contenders {
			w.TakeCalls()
			emulator := w.emulate(c.function, c.command...)
			times[i] = append(times[i], w.timed(emulator, c.event()))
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
