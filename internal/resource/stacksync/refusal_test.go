package stacksync_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const deleteChangeSet = "cloudformation:DeleteChangeSet"

// refuseWith has every call of some actions refused, each with its code.
func refuseWith(s *scenario.Sync, codes map[string]string) {
	s.Intercept(func(c sandbox.Call) sandbox.Fault {
		code, refused := codes[c.Action]
		if !refused {
			return sandbox.Fault{}
		}
		return sandbox.Fault{Refuse: core.Refuse(http.StatusBadRequest, code, "not this time")}
	})
}

func TestAnEmptyFirstChangeSetFailsOnce(t *testing.T) {
	const nothingWanted = "Conditions: {Never: !Equals [a, b]}\n" +
		"Resources: {Topic: {Type: AWS::SNS::Topic, Condition: Never}}\n"
	run(t, func(s *scenario.Sync) {
		s.Publish("app", nothingWanted)
		r := s.Resource(kind, "parent")
		assert.Equal(t, []string{"s3:GetObject", createChangeSet, deleteChangeSet}, touching(s, func() {
			r.Create(s.FromS3("app", "")).Fails("no resource to create", "Condition")
		}))
		s.Settle()
		r.Delete().Succeeds()
		assert.Nil(t, s.Stack("app"))
	})
}

func TestARefusedExecutionEndsTheDeployment(t *testing.T) {
	for name, codes := range map[string]map[string]string{
		"capabilities":            {execute: "InsufficientCapabilitiesException"},
		"validation":              {execute: "ValidationError"},
		"permission":              {execute: "AccessDenied"},
		"a status that stays":     {execute: "InvalidChangeSetStatus"},
		"nor may it be deleted":   {execute: "ValidationError", deleteChangeSet: "AccessDenied"},
		"nor can it be deleted":   {execute: "ValidationError", deleteChangeSet: "InvalidChangeSetStatus"},
		"a name that stays taken": {createChangeSet: "AlreadyExistsException"},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(s *scenario.Sync) {
				synced(s, "Interval: 1m\nRetryInterval: 1h")
				s.Publish("app", v2)
				refuseWith(s, codes)
				assert.Contains(t, s.Tick(time.Minute)[0].Reason, "not this time")
				assert.Empty(t, touching(s, func() { s.Tick(time.Minute) }), "it is not tried again before RetryInterval")

				s.Intercept(nil)
				s.Publish("app", scenario.Versioned("3"))
				assert.Equal(t, []string{"s3:GetObject", createChangeSet, execute}, touching(s, func() { s.Tick(time.Minute) }))
				assert.Equal(t, "3", version(s, "app"))
				assert.Equal(t, []string{"Succeeded", "Failed", "Recovered"}, s.Events())
			})
		})
	}
}

func TestAFailureWhoseEventsCannotBeReadStillEndsTheDeployment(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		synced(s, "Interval: 1m")
		s.Deny("cloudformation:DescribeStackEvents")
		s.Publish("app", bad)
		assert.Contains(t, s.Tick(time.Minute)[0].Reason, "ended UPDATE_ROLLBACK_COMPLETE, and its events cannot be read")
		s.Publish("app", v2)
		assert.Equal(t, "Ready", s.Tick(time.Minute)[0].State)
		assert.Equal(t, "2", version(s, "app"))
	})
}
