package stacksync_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// With no lag, the scenario holds each request against its preview.
var noLag = sandbox.Options{StackOperation: 10 * time.Second}

func TestEachRequestOfAHistoryDoesWhatItsPreviewSays(t *testing.T) {
	runWith(t, noLag, func(s *scenario.Sync) {
		s.PutStack(scenario.Region, "base", types.StackStatusCreateComplete)
		r := synced(s, destroy+"Outputs: Version\nWaitForStacks: base")
		r.Update(s.FromS3("app", destroy+"Tags: {By: update}")).Succeeds()
		r.RollBack().Succeeds()
		assert.NotContains(t, s.Stack("app"), "tag By")

		s.Publish("app", bad)
		r.Update(s.FromS3("app", destroy+"RandomStr: x")).Fails("Storage is too small")
		r.RollBack().Succeeds()

		s.Publish("app", v2)
		for _, other := range []string{"parent/Renamed", "adopter"} {
			newcomer := s.Resource(kind, other)
			newcomer.Create(s.FromS3("app", "Adopt: true\nTags: {By: newcomer}")).Succeeds()
			newcomer.RollBack().Succeeds()
			assert.NotContains(t, s.Stack("app"), "tag By")
		}
		r.Delete().Succeeds()
		assert.Equal(t, "2", version(s, "app"), "it has been adopted, and so is kept")
	})
}

func TestAPreviewWritesNothingAndShowsNoParameterValue(t *testing.T) {
	runWith(t, noLag, func(s *scenario.Sync) {
		r := synced(s, destroy)
		before := s.State()

		update := s.Preview(scenario.Region, r.Event(plan.Update, s.FromS3("app", "Parameters: {Token: hunter2}")))
		added := plan.Change{Thing: "stack app", Field: "Parameters.Token", After: "(hidden)"}
		assert.Contains(t, update.Changes, added)
		assert.NotContains(t, fmt.Sprint(update), "hunter2")
		deletion := s.Preview(scenario.Region, r.Event(plan.Delete, ""))
		assert.Contains(t, deletion.Changes, plan.Deleted("stack app", plan.Destroys))
		assert.Empty(t, before.Changes(s.State()))
	})
}

func TestARollbackWhoseDeploymentFailsSucceedsWithAWarning(t *testing.T) {
	runWith(t, noLag, func(s *scenario.Sync) {
		r := synced(s, "")
		r.Update(s.FromS3("app", "Tags: {By: update}")).Succeeds()
		s.Publish("app", bad)
		r.RollBack().Succeeds()
		assert.Contains(t, s.Logged(), "going on without the stack app")

		s.Publish("app", v2)
		assert.Equal(t, "Ready", s.Now("app").State)
		assert.NotContains(t, s.Stack("app"), "tag By", "the earlier declaration is in force")
	})
}

func TestRunningOutOfTimeNamesTheDeploymentAndNotAnEarlierWait(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		s.PutStack(scenario.Region, "base", types.StackStatusCreateComplete)
		s.Publish("app", fated(v1, "Takes: 30m"))
		s.Resource(kind, "parent").Create(s.FromS3("app", "ServiceTimeout: 120\nWaitForStacks: base")).
			Fails("ServiceTimeout", "CREATE_IN_PROGRESS")
	})
}
