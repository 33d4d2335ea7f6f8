package compat

import (
	"strings"
	"testing"
	"time"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const (
	queueState      = syncBucket + "/state/queue.json"
	createChangeSet = "cloudformation:CreateChangeSet"
)

// delay is the output of the synced stack.
func (a *account) delay() string {
	in := &cfn.DescribeStacksInput{StackName: new("queue")}
	return *scenario.Must(cfn.NewFromConfig(a.Admin).DescribeStacks(a.T.Context(), in)).Stacks[0].Outputs[0].OutputValue
}

// tick has the schedule fire after a while, and returns the writes that follow.
func (a *account) tick(after time.Duration) []string {
	return a.Writes(func() {
		a.sync.Tick(after)
		a.Idle()
	})
}

func TestSyncIsUpdatedRolledBackSharedAndDeleted(t *testing.T) {
	from(t, "sync", func(a *account) {
		r := a.at("app/Sync")
		assert.Equal(a.T, "three", r.update(a.syncedQueue("three")).Succeeds().Data["Outputs.Delay"])
		assert.Equal(a.T, "two", r.rollBack().Succeeds().Data["Outputs.Delay"])

		a.declare(syncType, "rival/Sync").create(a.syncedQueue("four")).Fails("Sync of the stack app")
		a.at("rival/Sync").rollBackCreate().Succeeds()
		second := a.declare(syncType, "second/Sync")
		second.create(a.syncedQueue("two")).Succeeds()
		r.delete().Succeeds()
		assert.Equal(a.T, "two", a.delay())

		second.delete().Succeeds()
		assert.Nil(a.T, a.sync.Stack("queue"))
		assert.False(a.T, a.HasObject(queueState))
	})
}

// The release left no record, so only the status of the stack tells this rollback from an Update, which would fail.
func TestSyncRollbackSurvivesABadRevision(t *testing.T) {
	from(t, "sync", func(a *account) {
		a.sync.Publish("queue", "not a template")
		r := a.at("app/Sync")
		r.rollBack().Succeeds()
		r.update(a.syncedQueue("three")).Fails()
		assert.Equal(a.T, "two", a.delay())
	})
}

func TestScheduleFollowsTheStoredDeclaration(t *testing.T) {
	from(t, "sync", func(a *account) {
		assert.Empty(a.T, a.tick(5*time.Minute), "the Interval has not passed")
		assert.NotContains(a.T, a.tick(5*time.Minute), createChangeSet, "the revision and the inputs are as applied")

		a.sync.Publish("queue", strings.Replace(queueTemplate, "{Value: !Ref Delay}", `{Value: !Sub "${Delay}!"}`, 1))
		a.tick(10 * time.Minute)
		assert.Equal(a.T, "two!", a.delay())
	})
}

func TestStoredFailureIsReportedOnceAndRecoveredFrom(t *testing.T) {
	from(t, "sync-failure", func(a *account) {
		assert.Contains(a.T, a.tick(5*time.Minute), createChangeSet, "the RetryInterval has passed")
		assert.Equal(a.T, []string{"Failed"}, a.sync.Events(), "from the outbox, and not again for the retry")

		a.sync.Publish("queue", queueTemplate)
		assert.Equal(a.T, "Ready", a.sync.Now("queue").State)
		assert.Equal(a.T, []string{"Failed", "Recovered"}, a.sync.Events())
	})
}

func TestInterruptedSyncIsRolledBackOnceItsLeaseEnds(t *testing.T) {
	from(t, "sync-interrupted", func(a *account) {
		start := time.Now()
		assert.Equal(a.T, "two", a.at("app/Sync").rollBack().Succeeds().Data["Outputs.Delay"])
		assert.Greater(a.T, time.Since(start), time.Minute)
		assert.Equal(a.T, "Ready", a.sync.Now("queue").State)
	})
}

func TestEvictedSyncComesBackWhenTheAdoptionIsRolledBack(t *testing.T) {
	from(t, "sync-eviction", func(a *account) {
		a.at("app/Sync").update(a.syncedQueue("four")).Fails("Sync of the stack rival")
		a.at("rival/Sync").rollBackCreate().Succeeds()
		assert.Equal(a.T, "two", a.delay())

		a.at("app/Sync").delete().Succeeds()
		assert.NotNil(a.T, a.sync.Stack("queue"), "a stack that was adopted is kept")
	})
}
