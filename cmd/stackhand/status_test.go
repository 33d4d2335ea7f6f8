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
	assert.Contains(t, onRealClock(t, exitError, "status"), "check --region and --prefix")
	s := w.Sync()
	assert.JSONEq(t, `{"Stacks": []}`, onRealClock(t, exitOK, "status", "-o", "json"))

	s.Publish("app", scenario.Versioned("1"))
	created := s.Resource("Custom::StackSync", "parent").Create(s.FromS3("app", "")).Succeeds()
	report := decoded[stacksync.Report](t, onRealClock(t, exitOK, "status", "-o", "json"))
	assert.Equal(t, created.Data["Revision"], report.Stacks[0].LastAppliedRevision)

	s.Publish("app", "Resources: {Other: {Type: AWS::SNS::Topic}}")
	s.Now("app")
	output := onRealClock(t, exitFailed, "status")
	assert.Regexp(t, `app +Failed +etag:\w{12} +etag:\w{12} +\d+s ago +the change would remove Queue`, output)
}
