package stacksync_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const (
	kind            = "Custom::StackSync"
	createChangeSet = "cloudformation:CreateChangeSet"
	execute         = "cloudformation:ExecuteChangeSet"
	destroy         = "DestroyStackOnDeletion: true\n"
)

var v1, v2 = scenario.Versioned("1"), scenario.Versioned("2")

// with adds a resource to a template.
func with(template, resource string) string {
	return strings.Replace(template, "Resources:\n", "Resources:\n  "+resource+"\n", 1)
}

// fated adds a resource that the sandbox treats as its fate says.
func fated(template, fate string) string {
	return with(template, "Db: {Type: AWS::RDS::DBInstance, Metadata: {Sandbox: {"+fate+"}}}")
}

var bad = fated(v2, "FailsWith: Storage is too small")

// run has reads lag and operations take time. The stack app has version 1 in its source.
func run(t *testing.T, test func(*scenario.Sync)) {
	t.Helper()
	opts := sandbox.Options{Lag: 2 * time.Second, StackOperation: 10 * time.Second, RetryPause: time.Minute, PageSize: 3}
	runWith(t, opts, test)
}

func runWith(t *testing.T, opts sandbox.Options, test func(*scenario.Sync)) {
	t.Helper()
	scenario.Run(t, opts, func(w *scenario.World) {
		s := w.Sync()
		s.Publish("app", v1)
		test(s)
	})
}

// synced creates the resource for the stack app.
func synced(s *scenario.Sync, more string) *scenario.Resource {
	r := s.Resource(kind, "parent/App")
	r.Create(s.FromS3("app", more)).Succeeds()
	s.Settle()
	return r
}

func version(s *scenario.Sync, stack string) string {
	return strings.TrimPrefix(s.Stack(stack)["outputs"], "Version=")
}

// touching lists the writes to CloudFormation, and the downloads of sources.
func touching(s *scenario.Sync, do func()) (actions []string) {
	for _, c := range s.Calls(do) {
		download := c.Action == "s3:GetObject" && strings.Contains(string(scenario.Payload(c.Input)), `"Bucket":"sources"`)
		stackWrite := c.Writes() && strings.HasPrefix(c.Action, "cloudformation:")
		if download || stackWrite {
			actions = append(actions, c.Action)
		}
	}
	return actions
}
