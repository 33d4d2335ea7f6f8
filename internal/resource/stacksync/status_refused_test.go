package stacksync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/resource/stacksync"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestOnlyAStartThatSinglesOutTheRefusedRevisionStandsForIt(t *testing.T) {
	const revision = "release/next@sha1:9ab2c41f07de9ab2c41f07de9ab2c41f07de9ab2"
	status := stacksync.Status{StackName: "app", Refused: &stacksync.RefusedRevision{Revision: revision}}
	for _, given := range []string{revision, "release/next@sha1:9ab2c41f07de", "9ab2c41"} {
		full, err := status.RevisionToApprove(given)
		require.NoError(t, err)
		assert.Equal(t, revision, full)
	}
	for _, given := range []string{"", "release/next", "release/next@sha1:", "release/next@sha1:9ab2c4", "9ab2c4"} {
		_, err := status.RevisionToApprove(given)
		assert.ErrorContains(t, err, "at least 7 characters", given)
	}
	for _, given := range []string{"main@sha1:9ab2c41f07de", "9ab2c42", "c41f07de", revision + "0"} {
		_, err := status.RevisionToApprove(given)
		assert.ErrorContains(t, err, "the revision that awaits approval is", given)
	}
}

func TestARefusalIsListedUntilTheSourceMovesOn(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		synced(s, "")
		for _, next := range []string{v1, bad} {
			s.Publish("app", "Resources: {Other: {Type: AWS::SNS::Topic}}")
			status := s.Now("app")
			assert.Equal(t, &stacksync.RefusedRevision{
				Revision: status.LastAttemptedRevision,
				Changes:  []stacksync.DestructiveChange{{Action: "remove", Resource: "Queue", Type: "AWS::SQS::Queue"}},
			}, status.Refused)

			s.Publish("app", next)
			assert.Nil(t, s.Now("app").Refused)
		}
	})
}
