//go:build e2e

package bench

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stackhand/stackhand/internal/plan"

	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/harness"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
	"github.com/stackhand/stackhand/internal/testkit/sourcetest"
)

const syncType = "Custom::StackSync"

// The emulator serves one event at a time, so here the function runs in this process.
func BenchmarkTick(b *testing.B) {
	heading("A tick over unchanged stacks that are all due, with 10 ms a call")
	checked := regexp.MustCompile(`"checked":"\d{4}`)
	measure := func(stacks int) (time.Duration, int) {
		s := scenario.New(b, sandbox.Options{Latency: 10 * time.Millisecond}).Sync()
		scenario.Together(stacks, func(i int) {
			name := fmt.Sprint("app", i)
			s.Publish(name, scenario.Versioned("1"))
			s.Resource(syncType, name+"-parent").Create(s.FromS3(name, "Interval: 5m")).Succeeds()
		})
		var times []time.Duration
		writes := 0
		for range 5 {
			for i := range stacks { // as if they had last been checked long ago
				key := fmt.Sprintf("%s/state/app%d.json", rehearse.SyncBucket(scenario.Region), i)
				state, _ := s.Object(key)
				s.PutObject(key, checked.ReplaceAll(state, []byte(`"checked":"2000`)))
			}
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
	small, _ := measure(50)
	large, writes := measure(500)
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
		w, git := newWorld(b, sandbox.Options{}), sourcetest.NewGit(b)
		git.Commit(files)
		s, emulator := w.Sync(), w.emulate("stacksync")
		took := w.timed(emulator, s.Resource(syncType, "parent").Event(plan.Create, s.From("app", "{Git: {Url: '"+git.HTTP()+"'}}", "")))
		atMost(fmt.Sprintf("peak memory, in %d files (%.1f s)", count, took.Seconds()), emulator.PeakMB(), "MB", 256)
		emulator.Stop()
	}
}

func BenchmarkWhatOtherFunctionsLink(b *testing.B) {
	heading("Packages for Git, SSH, OCI, S3 or stacks in the other functions")
	linked := harness.Run(b, "go", "list", "-deps", "./functions/registry", "./functions/iam", "./functions/eks", "./functions/responder")
	ofSync := regexp.MustCompile(`(?m)go-git|oras|crypto/ssh|service/(s3|sns|ecr|secretsmanager)$|internal/(source|stack|template)$`)
	atMost("packages", float64(len(ofSync.FindAllString(linked, -1))), "", 0)
}
