//go:build e2e

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const mappingType = "Custom::AwsAuthMapping"

// rows declares n roles, whose names compress as badly as generated ones do.
func rows(c *scenario.Cluster, team, n int) string {
	var text strings.Builder
	for i := range n {
		name := fmt.Sprintf("team%d-%s", team, stored.HexDigest(fmt.Sprint(team, i), 6))
		fmt.Fprintf(&text, "\n- {Arn: A:role/%s, Username: '%[1]s:{{SessionName}}', Groups: [team%d, view]}", name, team)
	}
	return c.With("Mappings:" + text.String())
}

func BenchmarkAWSAuthSize(b *testing.B) {
	heading("Adding a row to an aws-auth whose rows are all owned, 100 to a stack")
	measure := func(size int) (ms, mb, ledger float64) {
		w := newWorld(b, sandbox.Options{})
		c := w.Cluster()
		for team := range size / 100 {
			c.Resource(mappingType, fmt.Sprint("team", team)).Create(rows(c, team, 100)).Succeeds()
		}
		emulator := w.emulate("eks")
		defer emulator.Stop()
		var times []time.Duration
		for i := range 11 {
			e := c.Resource(mappingType, fmt.Sprint("new", i)).Event(plan.Create, rows(c, 1000+i, 1))
			times = append(times, w.timed(emulator, e))
		}
		ms = milliseconds(median(times))
		mb = emulator.PeakMB()
		figure(fmt.Sprint(size, " rows"), ms, fmt.Sprintf("ms, peak %.1f MB", mb))
		return ms, mb, float64(len(c.ConfigMap(awsauth.Name).Metadata.Annotations[awsauth.LedgerAnnotation])) / 1024
	}
	small, _, _ := measure(300)
	large, mb, ledger := measure(3000)
	atMost("3,000 rows / 300 rows", large/small, "x", 12)
	atMost("peak memory at 3,000 rows", mb, "MB", 64)
	atMost("ownership record at 3,000 rows", ledger, "KiB", 256)
}

func BenchmarkEKSColdStart(b *testing.B) {
	heading("Cold start to reply: eks against registry, over TLS")
	w := newTLSWorld(b)
	c := w.Cluster()
	r := c.Resource(mappingType, "team")
	r.Create(rows(c, 0, 3)).Succeeds()
	untouched := func(resourceType, function string) *contender {
		other := w.Resource(resourceType, "other")
		other.PhysicalID = provider.UntouchedID
		return &contender{
			name:     function + ", a request with no call",
			function: function,
			event:    func() provider.Event { return other.Event(plan.Delete, "") },
		}
	}
	registry := untouched("Custom::RegisterType", "registry")
	eks := untouched(mappingType, "eks")
	lower := w.lowerVersion()
	lower.name = "registry, a lower version"
	unchanged := &contender{
		name:     "eks, an Update that changes nothing",
		function: "eks",
		event:    func() provider.Event { return r.Event(plan.Update, rows(c, 0, 3)) },
	}
	w.coldStarts(registry, eks, lower, unchanged)
	atMost("eks / registry, with no call", eks.ms/registry.ms, "x", 1.3)
	atMost("eks / registry, with a request that only reads", unchanged.ms/lower.ms, "x", 1.3)
}

// migration is what one migration cost. The time is that of the function alone: the sandbox switches modes at once.
type migration struct {
	took            time.Duration
	calls, eksCalls int // that succeeded
	peakMB          float64
}

// migrate moves a number of rows, one in ten an administrator's, to API mode.
func migrate(b *testing.B, size int, opts sandbox.Options) migration {
	w := newWorld(b, opts)
	c := w.Cluster()
	var text strings.Builder
	for i := range size {
		group := "view"
		if i%10 == 0 {
			group = "system:masters"
		}
		c.Principals(fmt.Sprint("A:role/team", i))
		fmt.Fprintf(&text, "- {rolearn: 'A:role/team%d', username: team%[1]d, groups: [%s]}\n", i, group)
	}
	c.Edit(func(data map[string]string) { data[awsauth.MapRoles] += c.Expand(text.String()) })

	emulator := w.emulate("eks")
	defer emulator.Stop()
	r := c.Resource("Custom::AccessEntryMigration", "migration")
	took, calls := w.record(emulator, r.Event(plan.Create, c.With("Approve: true\nTargetAuthenticationMode: API")))
	m := migration{took: took, peakMB: emulator.PeakMB()}
	for _, call := range calls {
		if call.Code != "" || w.OfRecord(call) {
			continue
		}
		m.calls++
		if strings.HasPrefix(call.Action, "eks:") {
			m.eksCalls++
		}
	}
	return m
}

func BenchmarkMigration(b *testing.B) {
	const (
		size    = 1000
		latency = 50 * time.Millisecond
		rate    = 10
		// The least that any migration must do: create each entry, and give each administrator its policy.
		least = size + size/10
	)
	heading("Migrating 1,000 rows, one in ten an administrator, with 50 ms a call")
	free := migrate(b, size, sandbox.Options{Latency: latency})
	figure("unthrottled", free.took.Seconds(), fmt.Sprintf("s, %d calls", free.calls))
	atLeast("one needed call at a time / unthrottled", float64(least*latency)/float64(free.took), "x", 8)
	atMost("peak memory", free.peakMB, "MB", 64)

	throttled := migrate(b, size, sandbox.Options{Latency: latency, Rates: map[string]float64{"eks": rate}})
	seconds := throttled.took.Seconds()
	figure("with EKS throttled to 10 calls a second", seconds, fmt.Sprintf("s, %d calls to EKS", throttled.eksCalls))
	atMost("throttled / least possible", seconds/(least/rate), "x", 1.3)
}
