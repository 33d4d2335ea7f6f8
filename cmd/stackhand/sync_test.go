package main

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/resource/stacksync"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// syncedApp has the stack app at version 1, in the account that the command uses.
func syncedApp(t *testing.T) (*scenario.Sync, *scenario.Resource) {
	w := scenario.New(t, sandbox.Options{})
	useAccount(t, scenario.Must(w.Listen(t.Context(), "127.0.0.1:0")))
	s := w.Sync()
	s.Publish("app", scenario.Versioned("1"))
	r := s.Resource("Custom::StackSync", "parent")
	r.Create(s.FromS3("app", "")).Succeeds()
	return s, r
}

func TestSync(t *testing.T) {
	s, r := syncedApp(t)
	s.Publish("app", scenario.Versioned("2"))
	assert.Regexp(t, `app: Ready, at revision etag:\w{12}\n`, onRealClock(t, exitOK, "sync", "app"))
	assert.Equal(t, "Version=2", s.Stack("app")["outputs"])

	var stdout, stderr bytes.Buffer
	assert.Equal(t, exitOK, run(t.Context(), []string{"sync", "app", "-o", "json"}, nil, &stdout, &stderr))
	assert.Equal(t, "Ready", decoded[stacksync.Report](t, stdout.String()).Stacks[0].State)

	s.Publish("app", " ")
	assert.Contains(t, onRealClock(t, exitFailed, "sync", "app"), "app: Failed, at revision etag:")
	r.Update(s.FromS3("app", "Suspend: true")).Succeeds()
	assert.Contains(t, onRealClock(t, exitFailed, "sync", "app"), "app: Suspended")

	for message, args := range map[string][]string{
		"keeps a stack named other":        {"sync", "other"},
		"is not the name of a stack":       {"sync", ""},
		"--approve takes the revision":     {"sync", "app", "--approve", ""},
		"no revision that awaits approval": {"sync", "app", "--approve", "9ab2c41"},
		"check --region and --prefix":      {"sync", "app", "--prefix", "other"},
		"stopped following app":            {"sync", "app", "--timeout", "1ns"},
	} {
		assert.Contains(t, onRealClock(t, exitError, args...), message)
	}
}

func TestTheCommandThatStatusGivesApprovesTheRevision(t *testing.T) {
	s, _ := syncedApp(t)
	s.Publish("app", "Resources: {Other: {Type: AWS::SNS::Topic}}")
	const listed = "would\n  remove Queue (AWS::SQS::Queue)\nTo approve that:\n"
	assert.Contains(t, onRealClock(t, exitFailed, "sync", "app"), listed)
	report := decoded[stacksync.Report](t, onRealClock(t, exitFailed, "status", "-o", "json"))
	revision := report.Stacks[0].Refused.Revision

	output := onRealClock(t, exitFailed, "status", "--region", "us-east-1")
	require.Contains(t, output, listed+"  stackhand sync app --approve "+revision+" --region us-east-1\n")
	assert.Contains(t, onRealClock(t, exitError, "sync", "app", "--approve", "etag:"), "at least 7")
	assert.Equal(t, "Queue", s.Stack("app")["resources"])

	command := regexp.MustCompile(`(?m)^  stackhand (.*)$`).FindStringSubmatch(output)[1]
	assert.Contains(t, onRealClock(t, exitOK, strings.Fields(command)...), "app: Ready")
	assert.Equal(t, "Other", s.Stack("app")["resources"])
	assert.NotContains(t, onRealClock(t, exitOK, "status"), "approve")

	s.Publish("app", scenario.Versioned("3"))
	short := shortRevision(s.Now("app").LastAttemptedRevision)
	onRealClock(t, exitOK, "sync", "app", "--approve", short)
	assert.Equal(t, "Queue", s.Stack("app")["resources"])
}

func TestARefusalShowsUsersTextAsText(t *testing.T) {
	for revision, word := range map[string]string{
		"a$(id);'b@sha1:1": `'a$(id);'\''b@sha1:1'`,
		"a\x1b[2J\n'\\!":   `$'a\033[2J\012\047\134\041'`,
		"a\u202eb":         `$'a\342\200\256b'`,
	} {
		var out bytes.Buffer
		c := &console{out: &out, err: &out}
		changes := []stacksync.DestructiveChange{{Action: "remove", Resource: "Db\r", Type: "Custom::\x1b[1A"}}
		status := stacksync.Status{
			StackName:           "app",
			LastAppliedRevision: revision,
			Reason:              revision,
			Refused:             &stacksync.RefusedRevision{Revision: revision, Changes: changes},
		}
		c.showSynced(status)
		c.showRefusal(status, installFlags{prefix: "team"})
		assert.Contains(t, out.String(), "  stackhand sync app --approve "+word+" --prefix team\n")
		assert.NotRegexp(t, "[\x1b\r\u202e]", out.String())
	}
}
