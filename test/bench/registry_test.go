//go:build e2e

package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/record"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/harness"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
	"github.com/stackhand/stackhand/tools/release"
)

func registration(version string) string {
	return "TypeName: Acme::Db::User\nSchemaHandlerPackage: s3://packages/user.zip\n" +
		"IamPolicy: " + scenario.AnyPolicy + "\nVersion: " + version
}

// lowerVersion is the registry function with a request that only reads.
func (w world) lowerVersion() *contender {
	w.PutPackage("s3://packages/user.zip", sandbox.Package{})
	r := w.Resource("Custom::RegisterType", "types")
	r.Create(registration("2.0.0")).Succeeds()
	return &contender{
		name:     "registry",
		function: "registry",
		event:    func() provider.Event { return r.Event(plan.Create, registration("1.0.0")) },
	}
}

func BenchmarkRegistryColdStart(b *testing.B) {
	heading("Cold start to reply, for a lower version, over TLS")
	w := newTLSWorld(b)
	emptyBinary := filepath.Join(b.TempDir(), "bootstrap")
	harness.Run(b, "env", "CGO_ENABLED=0", "go", "build",
		"-trimpath", "-tags", "lambda.norpc", "-ldflags", "-s -w", "-o", emptyBinary, "./test/bench/empty")
	python := scenario.Must(os.Readlink(scenario.Must(exec.LookPath("python-boto3"))))

	ours := w.lowerVersion()
	ours.name = "registry, with its record"
	sameCalls := &contender{
		name:      "registry, without its record",
		function:  "registry",
		variables: []string{record.BucketVariable + "="},
		event:     ours.event,
	}
	empty := &contender{
		name:     "empty aws-lambda-go handler",
		function: "registry",
		command:  []string{emptyBinary},
		event:    ours.event,
	}
	boto := &contender{
		name:     "minimal boto3 handler",
		function: "registry",
		command:  []string{python, filepath.Join(harness.Root(), "test", "bench", "baseline.py")},
		event:    ours.event,
	}
	w.coldStarts(empty, sameCalls, ours, boto)
	require.Equal(b, boto.actions, sameCalls.actions, "baseline.py must make the calls that the function makes")
	atLeast("boto3 / registry, with the same calls", boto.ms/sameCalls.ms, "x", 14)
	figure("boto3 / registry with its record", boto.ms/ours.ms, "x")
	atMost("registry / empty", ours.ms/empty.ms, "x", 1.5)
	atMost("registry, peak memory", ours.mb, "MB", 30)

	w = newWorld(b, sandbox.Options{Latency: 20 * time.Millisecond})
	event := scenario.JSON(`{RequestType: Delete, ResourceType: "Custom::RegisterType",
  StackId: s, RequestId: r, LogicalResourceId: l, PhysicalResourceId: p}`)
	calls := w.Calls(func() { scenario.Must(w.emulate("registry").Invoke(b.Context(), event)) })
	atMost("calls from start-up through a Delete", float64(len(calls)), "", 0)
	ours = w.lowerVersion()
	calls = w.Calls(func() { scenario.Must(w.Deliver(b.Context(), scenario.Region, ours.event())) })
	atMost("round trips for a lower version", float64(sandbox.RoundTrips(calls)), "", 1)
}

func BenchmarkReplyAfterRegistration(b *testing.B) {
	heading("From the end of a registration to the reply, with 20 ms a call")
	const runs = 12
	delays := make([]time.Duration, runs)
	scenario.Together(runs, func(i int) {
		takes := 5*time.Second + time.Duration(i)*130*time.Millisecond // across the polling interval
		w := newWorld(b, sandbox.Options{Latency: 20 * time.Millisecond, Registration: takes})
		w.PutPackage("s3://packages/user.zip", sandbox.Package{})
		var finished time.Time
		r := w.Resource("Custom::RegisterType", "types")
		for _, c := range w.Calls(func() { r.Create(registration("1.0.0")).Succeeds() }) {
			if c.Action == "cloudformation:RegisterType" {
				finished = c.End.Add(takes)
			}
			delays[i] = c.End.Sub(finished) // the last call is the reply
		}
	})
	figure("median", median(delays).Seconds(), "s")
	atMost("worst", slices.Max(delays).Seconds(), "s", 2)
}

func BenchmarkSize(b *testing.B) {
	heading("Size of each function's zip, for arm64")
	out := b.TempDir()
	harness.Run(b, "make", "build", "ARCH=arm64", "OUT="+out)
	for _, function := range scenario.Must(os.ReadDir(out)) {
		binary := scenario.Must(os.ReadFile(filepath.Join(out, function.Name(), "bootstrap")))
		size := float64(len(scenario.Must(release.Zip(binary)))) / 1e6
		atMost(function.Name(), size, "MB", 6)
	}
}
