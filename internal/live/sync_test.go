package live_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/live"
	"github.com/stackhand/stackhand/internal/resource/stacksync"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// slow is version 2, with a resource that the sandbox treats as its fate says.
func slow(fate string) string {
	resource := "Resources:\n  Db: {Type: AWS::RDS::DBInstance, Metadata: {Sandbox: {" + fate + "}}}\n"
	return strings.Replace(scenario.Versioned("2"), "Resources:\n", resource, 1)
}

func withApp(t *testing.T, test func(*scenario.Sync)) {
	scenario.Run(t, sandbox.Options{StackOperation: time.Second}, func(w *scenario.World) {
		s := w.Sync()
		s.Publish("app", scenario.Versioned("1"))
		s.Resource("Custom::StackSync", "parent").Create(s.FromS3("app", "")).Succeeds()
		test(s)
	})
}

func follow(s *scenario.Sync) (status stacksync.Status, seen []string) {
	install := live.Install{Env: awsenv.Env{AWS: s.Admin, Getenv: func(string) string { return "" }}, Prefix: "stackhand"}
	note := func(p live.SyncProgress) { seen = append(seen, p.StackStatus) }
	status, err := install.Sync(s.T.Context(), live.SyncRequest{StackName: "app", Progress: note})
	assert.NoError(s.T, err)
	return status, seen
}

func TestASyncIsFollowedPastTheEndOfItsInvocation(t *testing.T) {
	withApp(t, func(s *scenario.Sync) {
		s.Publish("app", slow("Takes: 11m"))
		status, seen := follow(s)
		require.Equal(t, "Ready", status.State)
		assert.Equal(t, "Version=2", s.Stack("app")["outputs"])
		assert.Contains(t, seen, "UPDATE_IN_PROGRESS")
		assert.Less(t, len(seen), 5, "only changes are told")
	})
}

func TestASyncThatFindsAnotherRunningComesAfterIt(t *testing.T) {
	withApp(t, func(s *scenario.Sync) {
		s.Publish("app", slow("Takes: 30s"))
		scenario.Together(2, func(i int) {
			if i == 0 {
				s.Now("app")
				return
			}
			s.Pass(10 * time.Second)
			s.Publish("app", strings.Replace(slow("Takes: 30s"), "Value: 2", "Value: 3", 1))
			status, _ := follow(s)
			assert.Equal(t, "Ready", status.State)
		})
		assert.Equal(t, "Version=3", s.Stack("app")["outputs"])
	})
}
