//go:build e2e

package bench

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/harness"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
	"github.com/stackhand/stackhand/internal/testkit/sourcetest"
)

const syncType = "Custom::StackSync"

var checkedYear = regexp.MustCompile(`"checked":"\d{4}`)

// makeDue has it seem that the stacks were last checked long ago.
func makeDue(s *scenario.Sync, stacks int) {
	for i := range stacks {
		key := fmt.Sprintf("%s/state/app%d.json", rehearse.SyncBucket(scenario.Region), i)
		state, _ := s.Object(key)
		s.PutObject(key, checkedYear.ReplaceAll(state, []byte(`"checked":"2000`)))
	}
}

// measureTick returns the median time of a tick, and the writes to CloudFormation in all ticks.
// The emulator serves one event at a time, so here the function runs in this process.
func measureTick(b *testing.B, stacks int) (took time.Duration, writes int) {
	s := scenario.New(b, sandbox.Options{Latency: 10 * time.Millisecond}).Sync()
	scenario.Together(stacks, func(i int) {
		name := fmt.Sprint("app", i)
		s.Publish(name, scenario.Versioned("1"))
		s.Resource(syncType, name+"-parent").Create(s.FromS3(name, "Interval: 5m")).Succeeds()
	})
	var times []time.Duration
	for range 5 {
		makeDue(s, stacks)
		start := time.Now()
		for _, action := range s.Writes(func() { require.Len(b, s.Tick(0), stacks) }) {
			if strings.HasPrefix(action, "cloudformation:") {
				writes++
			}
		}
		times = append(times, time.Since(start))
	}
	figure(fmt.Sprint(stacks, " stacks"), milliseconds(median(times)), "ms")
	return median(times), writes
}

func BenchmarkTick(b *testing.B) {
	heading("A tick over unchanged stacks that are all due, with 10 ms a call")
	small, _ := measureTick(b, 50)
	large, writes := measureTick(b, 500)
	atMost("500 stacks / 50 stacks", float64(large)/float64(small), "x", 12)
	atMost("writes to CloudFormation", float64(writes), "", 0)
}

func BenchmarkLargeRepository(b *testing.B) {
	heading("Syncing from a Git repository of 100 MB that does not compress")
	random := rand.NewChaCha8([32]byte{})
	for _, count := range []int{1, 20000} {
		files := map[string]string{"template.yaml": scenario.Versioned("1")}
		for i := range count {
			content := make([]byte, 100e6/count)
			_, _ = random.Read(content)
			files[fmt.Sprintf("data/%d/%d", i%100, i)] = string(content)
		}
		w := newWorld(b, sandbox.Options{})
		git := sourcetest.NewGit(b)
		git.Commit(files)
		s := w.Sync()
		emulator := w.emulate("stacksync")
		properties := s.From("app", "{Git: {Url: '"+git.HTTP()+"'}}", "")
		took := w.timed(emulator, s.Resource(syncType, "parent").Event(plan.Create, properties))
		atMost(fmt.Sprintf("peak memory, in %d files (%.1f s)", count, took.Seconds()), emulator.PeakMB(), "MB", 256)
		emulator.Stop()
	}
}

func BenchmarkWhatOtherFunctionsLink(b *testing.B) {
	heading("Packages for Git, SSH, OCI or synced stacks in the other functions")
	linked := harness.Run(b, "go", "list", "-deps",
		"./functions/registry", "./functions/iam", "./functions/eks", "./functions/responder")
	// Every function links the clients of S3 and CloudFormation, for its records and its stack's status.
	ofSync := regexp.MustCompile(
		`(?m)go-git|oras|crypto/ssh|service/(sns|ecr|secretsmanager)$|internal/(source|cfn/stack|cfn/template)$`)
	atMost("packages", float64(len(ofSync.FindAllString(linked, -1))), "", 0)
}
