package stacksync_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/resource/stacksync"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// The stack app takes one value from a file and one from the stack base, and passes both through a nested stack.
const (
	layeredProperties = "Interval: 1m\nParametersPath: parameters.yaml\n" +
		"ParametersFrom: {Base: {Stack: base, Output: Version}}\n"
	layeredRoot = `Parameters: {File: {Type: String}, Base: {Type: String}}
Resources:
  Child:
    Type: AWS::CloudFormation::Stack
    Properties: {TemplateURL: child.yaml, Parameters: {Both: !Sub "${File}+${Base}"}}
Outputs: {Version: {Value: !GetAtt Child.Outputs.Both}}
`
	layeredChild = `Parameters: {Both: {Type: String}}
Resources:
  Queue: {Type: AWS::SQS::Queue, Metadata: {Uses: !Ref Both}}
Outputs: {Both: {Value: !Ref Both}}
`
)

// publishLayered fills the sources, and creates the stack base.
func publishLayered(w *scenario.World) *scenario.Sync {
	s := w.Sync()
	s.Publish("base", v1)
	s.Resource(kind, "other/Base").Create(s.FromS3("base", "")).Succeeds()
	s.Publish("app", layeredRoot)
	s.PublishFile("app", "child.yaml", with(layeredChild, "Table: {Type: AWS::DynamoDB::Table}"))
	s.PublishFile("app", "parameters.yaml", "File: first")
	return s
}

// isOfAFileOrAnOutput picks the calls that a stack with only a template does not make.
func isOfAFileOrAnOutput(c sandbox.Call) bool {
	key := c.Member("Key")
	readsAFile := key == "app/parameters.yaml" || key == "app/child.yaml"
	storesATemplate := c.Action == "s3:PutObject" && strings.HasPrefix(key, "nested/")
	return readsAFile || storesATemplate || c.Member("StackName") == "base"
}

func TestSweepOfFilesOutputsAndNesting(t *testing.T) {
	// A refused call is a failure that the topic is told of, so these have none.
	quiet := func(s *scenario.Sync, more string) string {
		return strings.Replace(s.FromS3("app", layeredProperties+more), s.Topic, "''", 1)
	}
	scenario.SweepSome(t, isOfAFileOrAnOutput, map[string]scenario.Scenario{
		"update that may remove a nested table": func(w *scenario.World) provider.Event {
			s := publishLayered(w)
			r := s.Resource(kind, "parent")
			r.Create(quiet(s, "")).Succeeds()
			s.PublishFile("app", "child.yaml", layeredChild)
			s.PublishFile("app", "parameters.yaml", "File: second")
			return r.Event(plan.Update, quiet(s, "Outputs: Version\nAllowDestructiveChangesTo: [AWS::DynamoDB::Table]"))
		},
	})
}

// sweepAction runs test in a new world for each fault in each call that the test has disturbed.
// Unless the sweep is thorough, only the calls that it picks count.
func sweepAction(t *testing.T, picks func(sandbox.Call) bool, test func(s *scenario.Sync, disturb func(do func()))) {
	t.Helper()
	for name, fault := range map[string]func(sandbox.Call) sandbox.Fault{
		"killed":  func(sandbox.Call) sandbox.Fault { return sandbox.Fault{Stop: true} },
		"lost":    func(sandbox.Call) sandbox.Fault { return sandbox.Fault{Lose: true} },
		"refused": func(c sandbox.Call) sandbox.Fault { return sandbox.Fault{Refuse: sandbox.Denied(c)} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			struck := true
			for nth := int32(1); struck && !t.Failed(); nth++ {
				scenario.Run(t, sandbox.Options{StackOperation: 50 * time.Millisecond}, func(w *scenario.World) {
					test(publishLayered(w), func(do func()) { struck = strikeCall(w, picks, nth, fault, do) })
				})
			}
		})
	}
}

// strikeCall has a fault strike the nth call that is made during do, and reports whether there was one.
func strikeCall(
	w *scenario.World, picks func(sandbox.Call) bool, nth int32, fault func(sandbox.Call) sandbox.Fault, do func(),
) bool {
	var calls atomic.Int32
	w.Intercept(func(c sandbox.Call) sandbox.Fault {
		counts := picks(c) || scenario.Thorough()
		if !counts || calls.Add(1) != nth {
			return sandbox.Fault{}
		}
		w.T.Cleanup(func() {
			if w.T.Failed() {
				w.T.Logf("the fault struck call %d, %s", nth, c.Action)
			}
		})
		return fault(c)
	})
	do()
	w.Idle()
	w.Intercept(nil)
	return calls.Load() >= nth
}

func TestSweepOfATickAfterAFileAndAnOutputHaveChanged(t *testing.T) {
	sweepAction(t, isOfAFileOrAnOutput, func(s *scenario.Sync, disturb func(func())) {
		synced(s, layeredProperties)
		s.Publish("base", v2)
		s.Now("base")
		s.PublishFile("app", "parameters.yaml", "File: second")
		s.Pass(time.Minute)
		disturb(func() {
			_, _ = scenario.Act[stacksync.Report](s.World, "stacksync", "Action: Sync") // it may be killed
		})

		assert.Equal(s.T, "Ready", s.Tick(5 * time.Minute)[0].State)
		want := sandbox.Traits{"status": "UPDATE_COMPLETE", "resources": "Child", "outputs": "Version=second+2"}
		assert.Equal(s.T, want, s.Stack("app"))
		assert.Empty(s.T, touching(s, func() { s.Tick(5 * time.Minute) }))
	})
}
