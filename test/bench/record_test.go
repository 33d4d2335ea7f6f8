//go:build e2e

package bench

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func BenchmarkRecordRoundTrips(b *testing.B) {
	heading("Round trips that the record adds to an Update that changes nothing")
	w := scenario.New(b, sandbox.Options{Latency: 50 * time.Millisecond})
	w.PutPackage("s3://packages/user.zip", sandbox.Package{})
	s := w.Sync()
	s.Publish("app", scenario.Versioned("1"))
	role := "RoleName: ci\nAssumeRolePolicyDocument: " + scenario.Trusting("ec2.amazonaws.com")
	for _, c := range []struct{ function, kind, declared string }{
		{function: "registry", kind: "Custom::RegisterType", declared: registration("1.0.0")},
		{function: "iam", kind: "Custom::IamRole", declared: role},
		{function: "eks", kind: mappingType, declared: rows(w.Cluster(), 0, 3)},
		{function: "stacksync", kind: syncType, declared: s.FromS3("app", "")},
	} {
		r := w.Resource(c.kind, c.function)
		r.Create(c.declared).Succeeds()
		added := func(properties string) int {
			calls := w.AllCalls(func() { r.Update(properties).Succeeds() })
			all := sandbox.RoundTrips(calls)
			return all - sandbox.RoundTrips(slices.DeleteFunc(calls, w.OfRecord))
		}
		onwards := added(c.declared + "\nLogLevel: WARN")
		back := added(c.declared) // it reverses the last one, so the stack's status is asked for too
		atMost(c.function, float64(max(onwards, back)), "", 3)
	}
}

func BenchmarkRecordMemory(b *testing.B) {
	const size = 3000
	heading("Peak memory for one mapping of 3,000 rows, with its record")
	w := newWorld(b, sandbox.Options{})
	c := w.Cluster()
	r := c.Resource(mappingType, "team")
	measure := func(name string, e provider.Event) {
		emulator := w.emulate("eks")
		defer emulator.Stop()
		w.timed(emulator, e)
		atMost(name, emulator.PeakMB(), "MB", 64)
		r.Deliver(e) // gives r the reply that has been sent
		w.Idle()
		figure("  its record", float64(len(r.RecordText()))/1024, "KiB")
	}
	measure("Create", r.Event(plan.Create, rows(c, 0, size)))
	measure("Update of every row", r.Event(plan.Update, strings.ReplaceAll(rows(c, 0, size), "view]", "edit]")))
	measure("its rollback", r.RollBackEvent())
}
