//go:build e2e

package bench

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/harness"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// driftRun is a check of all records by the built iam function.
type driftRun struct {
	seconds, peakMB             float64
	calls, checked, invocations int
}

// addRoles makes the roles with these numbers, ten to a stack.
func (w world) addRoles(from, to int) {
	w.Intercept(nil)
	trust := scenario.Trusting("ec2.amazonaws.com")
	for i := from; i < to; i++ {
		r := w.Resource("Custom::IamRole", fmt.Sprintf("stack%d/Role%d", i/10, i))
		r.Create(fmt.Sprintf("RoleName: role%d\nAssumeRolePolicyDocument: %s", i, trust)).Succeeds()
		r.AtRest()
	}
	w.Intercept(func(sandbox.Call) sandbox.Fault { return sandbox.Fault{Delay: 50 * time.Millisecond} })
}

func (w world) checkDrift(timeoutSeconds int) driftRun {
	timeout := fmt.Sprint("AWS_LAMBDA_FUNCTION_TIMEOUT=", timeoutSeconds)
	env := harness.FunctionEnvironment(w.World.World, w.endpoint, "iam", scenario.Region, timeout)
	emulator := harness.Emulate(w.T, env, harness.Bootstrap(w.T, "iam"))
	defer emulator.Stop()

	var run driftRun
	event := provider.DriftEvent{Action: provider.DriftAction, Paged: true}
	w.TakeCalls()
	start := time.Now()
	for run.invocations == 0 || event.After != "" {
		var report provider.DriftReport
		result := scenario.Must(emulator.Invoke(w.T.Context(), scenario.Payload(event)))
		require.NoError(w.T, json.Unmarshal(result, &report))
		require.Empty(w.T, report.Failed)
		run.invocations++
		run.checked += report.Checked
		event.After = report.Next
	}
	run.seconds = time.Since(start).Seconds()
	run.calls = len(w.TakeCalls())
	run.peakMB = emulator.PeakMB()
	return run
}

func BenchmarkDriftCheck(b *testing.B) {
	heading("A drift check of roles, at 50 ms a call")
	w := newWorld(b, sandbox.Options{})
	w.addRoles(0, 100)
	few := w.checkDrift(900)
	w.addRoles(100, 1000)
	many := w.checkDrift(900)
	cut := w.checkDrift(15)
	require.Equal(b, []int{100, 1000}, []int{few.checked, many.checked})

	figure("100 records", few.seconds, "s")
	figure("1,000 records", many.seconds, "s")
	atMost("  time, against 100", many.seconds/few.seconds, "x", 12)
	atMost("  calls, against 100", float64(many.calls)/float64(few.calls), "x", 12)
	atMost("  peak memory", many.peakMB, "MB", 128)
	figure("  invocations, with a timeout of 15 s", float64(cut.invocations), "")
	atLeast("  records that those checked", float64(cut.checked), "", 1000)
}
