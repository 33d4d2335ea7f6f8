package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/resource/stacksync"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestStatus(t *testing.T) {
	w := scenario.New(t, sandbox.Options{})
	useAccount(t, scenario.Must(w.Listen(t.Context(), "127.0.0.1:0")))
	assert.Contains(t, live(t, exitError, "status"), "check --region and --prefix")
	s := w.Sync()
	assert.JSONEq(t, `{"Stacks": []}`, live(t, exitOK, "status", "-o", "json"))

	s.Publish("app", scenario.Versioned("1"))
	created := s.Resource("Custom::StackSync", "parent").Create(s.FromS3("app", "")).Succeeds()
	assert.Equal(t, created.Data["Revision"], decoded[stacksync.Report](t, live(t, exitOK, "status", "-o", "json")).Stacks[0].LastAppliedRevision)
	s.Publish("app", "Resources: {Other: {Type: AWS::SNS::Topic}}")
	s.Now("app")
	assert.Regexp(t, `app +Failed +etag:\w{12} +etag:\w{12} +\d+s ago +the change would remove Queue`, live(t, exitFailed, "status"))
}

func TestRehearseReachesNoSource(t *testing.T) {
	for _, name := range []string{"git", "oci", "s3"} {
		assert.Contains(t, stackhand(t, exitOK, "rehearse", "../../templates/examples/sync-from-"+name+".yaml"), "+ stack acme-")
	}
	assert.Contains(t, stackhand(t, exitFailed, "rehearse", "../../templates/examples/sync-from-s3.yaml", "--synced-template", file(t, scenario.Versioned("1"))),
		"Parameters: [RetentionDays] do not exist in the template")
}
