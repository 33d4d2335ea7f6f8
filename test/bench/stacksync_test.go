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

type tickCost struct {
	median time.Duration
	// calls are those of one tick, and writes those to CloudFormation in all ticks.
	calls, writes int
}

// measureTick runs the function in this process, since the emulator serves one event at a time.
func measureTick(b *testing.B, stacks int) (cost tickCost) {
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
		calls := s.Calls(func() { require.Len(b, s.Tick(0), stacks) })
		times = append(times, time.Since(start))
		cost.calls = len(calls)
		for _, call := range calls {
			if call.Writes() && call.Service() == "cloudformation" {
				cost.writes++
			}
		}
	}
	cost.median = median(times)
	figure(fmt.Sprint(stacks, " stacks"), milliseconds(cost.median), "ms")
	return cost
}

func BenchmarkTick(b *testing.B) {
	heading("A tick over unchanged stacks that are all due, with 10 ms a call")
	small := measureTick(b, 50)
	large := measureTick(b, 500)
	atMost("500 stacks / 50 stacks", float64(large.median)/float64(small.median), "x", 12)
	atMost("its calls for each stack", float64(large.calls)/500, "", 6)
	atMost("writes to CloudFormation", float64(large.writes), "", 0)
}

// nestedRepository has a template and the nested templates that it names, no two alike.
func nestedRepository(count int) map[string]string {
	files := map[string]string{}
	var root strings.Builder
	root.WriteString("Resources:\n")
	for i := range count {
		path := fmt.Sprintf("nested/%d.yaml", i)
		files[path] = scenario.Versioned(fmt.Sprint(i))
		fmt.Fprintf(&root, "  Part%d: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: %s}}\n", i, path)
	}
	files["template.yaml"] = root.String()
	return files
}

func BenchmarkNestedTemplates(b *testing.B) {
	const nested = 50
	heading("Syncing a Git revision with 50 nested templates, with 10 ms a call")
	w := newWorld(b, sandbox.Options{Latency: 10 * time.Millisecond})
	git := sourcetest.NewGit(b)
	git.Commit(nestedRepository(nested))
	s := w.Sync()
	emulator := w.emulate("stacksync")
	defer emulator.Stop()
	properties := s.From("app", "{Git: {Url: '"+git.HTTP()+"'}}", "")
	took := w.timed(emulator, s.Resource(syncType, "parent").Event(plan.Create, properties))
	require.Equal(b, nested, strings.Count(s.Stack("app")["resources"], "Part"))

	atMost("downloads", float64(git.Fetches()), "", 1)
	figure("the Create", milliseconds(took), fmt.Sprintf("ms, peak %.1f MB", emulator.PeakMB()))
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
