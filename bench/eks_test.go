//go:build e2e

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stackhand/stackhand/internal/awsauth"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sandbox"
	"github.com/stackhand/stackhand/internal/scenario"
	"github.com/stackhand/stackhand/internal/stored"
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
		emulator, times := w.emulate("eks"), []time.Duration{}
		defer emulator.Stop()
		for i := range 11 {
			times = append(times, w.timed(emulator, c.Resource(mappingType, fmt.Sprint("new", i)).Event(provider.Create, rows(c, 1000+i, 1))))
		}
		ms, mb = milliseconds(median(times)), emulator.PeakMB()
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
	heading("Cold start to reply: eks against registry")
	w := newWorld(b, sandbox.Options{})
	c := w.Cluster()
	r := c.Resource(mappingType, "team")
	r.Create(rows(c, 0, 3)).Succeeds()
	untouched := func(resourceType, function string) *contender {
		other := w.Resource(resourceType, "other")
		other.PhysicalID = provider.UntouchedID
		return &contender{name: function + ", a request with no call", function: function, event: func() provider.Event { return other.Event(provider.Delete, "") }}
	}
	registry, eks := untouched("Custom::RegisterType", "registry"), untouched(mappingType, "eks")
	lower := w.lowerVersion()
	lower.name = "registry, a lower version"
	unchanged := &contender{name: "eks, an Update that changes nothing", function: "eks", event: func() provider.Event { return r.Event(provider.Update, rows(c, 0, 3)) }}
	w.coldStarts(registry, eks, lower, unchanged)
	atMost("eks / registry, with no call", eks.ms/registry.ms, "x", 1.3)
	atMost("eks / registry, with a request that only reads", unchanged.ms/lower.ms, "x", 1.3)
}
