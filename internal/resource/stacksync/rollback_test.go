package stacksync_test

import (
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestASlowBadCommitWedgesNothingAndLeaksNothing(t *testing.T) {
	const secret = "hunter2-hunter2"
	run(t, func(s *scenario.Sync) {
		s.Timeout = 2 * time.Minute
		r := synced(s, "")
		slowAndBad := fated(v2, `Takes: 30m, FailsWith: !Sub "${Token} is wrong"`)
		s.Publish("app", "Parameters: {Token: {Type: String}}\n"+slowAndBad)
		r.Update(s.FromS3("app", "ServiceTimeout: 60\nParameters: {Token: "+secret+"}")).Fails("ServiceTimeout")
		scenario.Together(2, func(i int) {
			if i == 0 {
				s.Tick(0)
				return
			}
			s.Pass(5 * time.Second) // the tick has the stack by now
			back := r.Event(plan.Update, s.FromS3("app", "ServiceTimeout: 60"))
			r.StackIs("UPDATE_ROLLBACK_IN_PROGRESS")
			r.Deliver(back).Succeeds()
		})
		s.Tick(time.Hour)
		assert.Contains(t, s.Messages(s.Topic)[1], "**** is wrong")
		assert.NotContains(t, s.Logged(), secret)

		s.Publish("app", fated(v2, "Takes: 3h"))
		r.Update(s.FromS3("app", "ServiceTimeout: 60\nRandomStr: x")).Fails()
		r.Delete().Succeeds()
	})
}

func TestARollbackRemovesWhatItsUpdateAddedAndWaitsForNoOtherStack(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		s.PutStack(scenario.Region, "base", types.StackStatusCreateComplete)
		const big = "Parameters: {Big: {Type: String, Default: 'no'}}\nConditions: {Big: !Equals [!Ref Big, 'yes']}\n"
		s.Publish("app", big+with(v1, "Db: {Type: AWS::RDS::DBInstance, Condition: Big}"))
		r := synced(s, "WaitForStacks: base")
		s.PutStack(scenario.Region, "base", types.StackStatusDeleteComplete)
		r.Update(s.FromS3("app", "Parameters: {Big: 'yes'}")).Succeeds()
		assert.Equal(t, "Db Queue", s.Stack("app")["resources"])
		r.RollBack().Succeeds()
		assert.Equal(t, "Queue", s.Stack("app")["resources"])
	})
}

func TestABadCommitIsRememberedThroughOtherFailures(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		const schedule = "Interval: 5m\nRetryInterval: 1h\n"
		r := synced(s, schedule)
		s.Publish("app", bad)
		s.Tick(5 * time.Minute)
		r.Update(s.FromS3("app", schedule+"RandomStr: x")).Fails()
		r.RollBack().Succeeds()
		s.Deny("s3:HeadObject")
		s.Tick(5 * time.Minute)
		s.Intercept(nil)
		assert.Empty(t, touching(s, func() {
			assert.Contains(t, s.Tick(5 * time.Minute)[0].Reason, "Storage is too small")
		}))
		assert.Equal(t, "Succeeded Failed Failed Failed", strings.Join(s.Events(), " "),
			"the commit, the Update and the lookup")
	})
}

func TestABadCommitDoesNotWedgeTheParentsRollback(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		r := synced(s, "Outputs: Version")
		s.Publish("app", bad)
		r.Update(s.FromS3("app", "Outputs: Version\nRandomStr: x")).
			Fails("Db (AWS::RDS::DBInstance) ended UPDATE_FAILED: Storage is too small", "UPDATE_ROLLBACK_COMPLETE")
		for _, call := range s.Calls(func() { assert.Equal(t, "1", r.RollBack().Succeeds().Data["Outputs.Version"]) }) {
			assert.NotContains(t, string(scenario.Payload(call.Input)), `"Bucket":"sources"`)
		}

		// The Update succeeds, a sibling fails, and by then the source has gone bad.
		s.Publish("app", v2)
		r.Update(s.FromS3("app", "Tags: {New: x}")).Succeeds()
		s.Publish("app", bad)
		r.RollBack().Succeeds()
		assert.Equal(t, "Failed", s.Now("app").State)
		r.Update(s.FromS3("app", "Tags: {New: x}")).Fails("Storage is too small")
	})
}
