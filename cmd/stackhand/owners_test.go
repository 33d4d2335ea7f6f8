package main

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestOwnersAndRelease(t *testing.T) {
	w := scenario.New(t, sandbox.Options{})
	useAccount(t, scenario.Must(w.Listen(t.Context(), "127.0.0.1:0")))
	require.NoError(t, w.SeedInstall(t.Context(), scenario.Region))
	assert.JSONEq(t, `{"Things": [], "Errors": []}`, onRealClock(t, exitOK, "owners", "-o", "json"))

	r := w.Resource("Custom::IamRole", "payments/Ci")
	r.Create("RoleName: ci\nAssumeRolePolicyDocument: " + scenario.Trusting("ec2.amazonaws.com")).Succeeds()
	release := []string{"release", "--stack-id", r.Stack.ID, "--logical-id", "Ci"}
	assert.Equal(t, "role ci\n  alive     Ci of the stack payments in us-east-1\n", onRealClock(t, exitOK, "owners"))
	assert.Contains(t, onRealClock(t, exitFailed, append(release, "--yes")...), "is not released, since it is alive")

	r.ForceDeleteStack()
	listed := onRealClock(t, exitFailed, "owners", "--orphaned")
	assert.Contains(t, listed, "orphaned  Ci of the stack payments in us-east-1: the stack is deleted")
	assert.Contains(t, listed, "stackhand "+strings.Join(release, " ")+"\n")

	misspelt := onRealClock(t, exitFailed, "release", "--stack-id", r.Stack.ID, "--logical-id", "ci")
	assert.Contains(t, misspelt, "ci holds nothing, but other resources of the stack do")
	unset := onRealClock(t, exitError, "release", "--stack-id", r.Stack.ID, "--logical-id", "", "--yes")
	assert.Contains(t, unset, "--logical-id takes")

	planned := onRealClock(t, exitFailed, release...)
	assert.Contains(t, planned, "- role ci  [destroys]")
	assert.Contains(t, planned, "Not released")
	assert.Contains(t, w.State(), "role ci")

	result := decoded[releaseResult](t, onRealClock(t, exitOK, append(release, "--yes", "-o", "json")...))
	require.Len(t, result.Resources, 1)
	assert.True(t, result.Resources[0].Released)
	assert.NotContains(t, w.State(), "role ci")
	assert.Contains(t, onRealClock(t, exitOK, "owners", "--orphaned"), "Found no orphaned owner")
	assert.Contains(t, onRealClock(t, exitOK, release...), "Found nothing to release")

	foreign := strings.Replace(r.Stack.ID, sandbox.AccountID, "444455556666", 1)
	assert.Contains(t, onRealClock(t, exitFailed, "release", "--stack-id", foreign), "is of the account 444455556666")
}

func TestReleaseTakesNoStackName(t *testing.T) {
	assert.Contains(t, stackhand(t, exitError, "release"), "--stack-id ID is required")
	assert.Contains(t, stackhand(t, exitError, "release", "--stack-id", "payments"), "A name will not do")
}

func TestOnlyAYesConfirmsARelease(t *testing.T) {
	c := &console{err: io.Discard}
	confirms := func(typed string) bool {
		return c.askToRelease(t.Context(), bufio.NewReader(strings.NewReader(typed)))
	}
	assert.True(t, confirms("y\n"))
	assert.True(t, confirms(" YES\n"))
	assert.False(t, confirms("\n"))
	assert.False(t, confirms("no\n"))
	assert.False(t, confirms(""))
}

func TestInvokeSendsAReleaseToTheFunctionOfItsType(t *testing.T) {
	const stackID = "arn:aws:cloudformation:eu-west-1:" + sandbox.AccountID + ":stack/gone/1"
	for _, resourceType := range []string{"RegisterType", "IamRole", "AwsAuthMapping", "StackSync"} {
		event := `{"Action": "Release", "StackId": "` + stackID + `", "LogicalResourceId": "It",` +
			`"ResourceType": "Custom::` + resourceType + `"}`
		assert.Contains(t, stackhand(t, exitOK, "invoke", file(t, event)), `"Action": "Release"`)
	}
}
