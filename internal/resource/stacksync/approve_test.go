package stacksync_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/resource/stacksync"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

var v1WithDatabase = with(v1, "Db: {Type: AWS::RDS::DBInstance}")

func storedStateText(s *scenario.Sync, stack string) string {
	body, _ := s.Object(rehearse.SyncBucket(scenario.Region) + "/state/" + stack + ".json")
	return string(body)
}

func storedRefusal(s *scenario.Sync) *stacksync.Refusal {
	var state stacksync.State
	require.NoError(s.T, json.Unmarshal([]byte(storedStateText(s, "app")), &state))
	return state.Refused
}

func sendApproval(s *scenario.Sync, revision string) error {
	event := fmt.Sprintf("{Action: Sync, StackName: app, Approve: %q}", revision)
	_, err := scenario.Act[stacksync.Report](s.World, "stacksync", event)
	return err
}

// refusedRemoval has the guard refuse version 2, which lacks the database, and returns its revision.
func refusedRemoval(s *scenario.Sync, more string) string {
	s.Publish("app", v1WithDatabase)
	synced(s, more)
	s.Publish("app", v2)
	status := s.Now("app")
	require.Equal(s.T, "Failed", status.State)
	return status.LastAttemptedRevision
}

func TestAnApprovalLetsOneRevisionThroughOnce(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		revision := refusedRemoval(s, "Interval: 5m")
		assert.Equal(t, "[remove Db (AWS::RDS::DBInstance)]", fmt.Sprint(storedRefusal(s).Changes))
		assert.Empty(t, s.Writes(func() {
			assert.ErrorContains(t, sendApproval(s, "etag:other"), "that was refused is "+revision)
		}))
		_, err := scenario.Act[stacksync.Report](s.World, "stacksync", "{Action: Sync, Approve: x}")
		require.ErrorContains(t, err, "give StackName")

		require.NoError(t, sendApproval(s, revision))
		assert.Equal(t, "2", version(s, "app"))
		assert.Nil(t, storedRefusal(s))
		require.ErrorContains(t, sendApproval(s, revision), "nothing was approved")

		s.Publish("app", v1WithDatabase)
		s.Tick(5 * time.Minute)
		s.Publish("app", v2)
		again := s.Tick(5 * time.Minute)[0]
		assert.Equal(t, revision, again.LastAttemptedRevision)
		assert.Equal(t, "Failed", again.State)
		assert.Equal(t, "1", version(s, "app"))
	})
}

func TestAnApprovalSurvivesACutOff(t *testing.T) {
	for _, action := range []string{"s3:GetObject", createChangeSet, execute} {
		t.Run(action, func(t *testing.T) {
			run(t, func(s *scenario.Sync) {
				revision := refusedRemoval(s, "") // with no Interval, only the approval makes it due
				s.On(action, func(_ int, c sandbox.Call) sandbox.Fault {
					readsState := strings.Contains(string(scenario.Payload(c.Input)), "state/")
					return sandbox.Fault{Stop: !readsState}
				})
				require.Error(t, sendApproval(s, revision))
				s.Settle()
				s.Intercept(nil)

				assert.Equal(t, "Ready", s.Tick(5 * time.Minute)[0].State)
				assert.Equal(t, "2", version(s, "app"))
				assert.Nil(t, storedRefusal(s))
			})
		})
	}
}

func TestTheApprovalOfARefusedUpdateWaitsForThatUpdate(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		s.Publish("app", v1WithDatabase)
		s.PutObject("sources/app/next.yaml", []byte(v2))
		r := synced(s, "Interval: 5m")
		update := s.FromS3("app", "Interval: 5m\nTemplatePath: next.yaml")
		r.Update(update).Fails("remove Db")
		r.RollBack().Succeeds()

		assert.Empty(t, touching(s, func() {
			require.NoError(t, sendApproval(s, storedRefusal(s).Revision))
			s.Tick(5 * time.Minute)
		}))
		r.Update(update).Succeeds()
		assert.Equal(t, "2", version(s, "app"))
		assert.Nil(t, storedRefusal(s))
	})
}

func TestARefusalGoesWhenTheSourceGoesBack(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		refusedRemoval(s, "Interval: 5m")
		s.Publish("app", v1WithDatabase)
		assert.Equal(t, "Ready", s.Tick(5 * time.Minute)[0].State)
		assert.Nil(t, storedRefusal(s))
	})
}
