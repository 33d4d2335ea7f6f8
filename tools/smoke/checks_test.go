package smoke

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// rehearsedChecks run on a stack whose requests reach the functions. The sandbox has no
// wait conditions, so it is told to fail the resource named by failing.
func rehearsedChecks(w *scenario.World, failing string) checks {
	require.NoError(w.T, w.SeedInstall(w.T.Context(), scenario.Region))
	w.PutBucket(rehearse.SyncBucket(scenario.Region))
	s := w.NewStack("checks", scenario.Region)
	deploy := func(ctx context.Context, _ string, v version) error {
		fail := ""
		if v.parameters["Fail"] == "true" {
			fail = failing
		}
		s.Parameters = v.parameters
		_, err := s.Deploy(ctx, scenario.Must(template.Parse([]byte(v.body))), fail)
		return err
	}
	return checks{env: w.Env("", scenario.Region), prefix: "stackhand", stackName: s.Name, deploy: deploy}
}

func TestTheChecksPassOnAWorkingInstall(t *testing.T) {
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		c := rehearsedChecks(w, failingResource)
		r := &run{cleanup: cleanup{log: io.Discard}, env: c.env, prefix: c.prefix}
		require.NoError(w.T, r.runDoctor(w.T.Context()))
		writes := map[string][]string{}
		for _, step := range c.inOrder() {
			writes[step.name] = w.Writes(func() { require.NoError(w.T, step.run(w.T.Context()), step.name) })
		}
		assert.Empty(w.T, writes["diff"])
		assert.Contains(w.T, writes["rollback"], "iam:UpdateRole")
	})
}

func TestEachCheckCanFail(t *testing.T) {
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		ctx := w.T.Context()
		c := rehearsedChecks(w, "")
		assert.ErrorContains(w.T, c.diff(ctx), "expected one change")
		require.NoError(w.T, c.create(ctx))
		assert.ErrorContains(w.T, c.rollBack(ctx), "nothing was rolled back")
		assert.ErrorContains(w.T, c.awaitDeclaredDescription(ctx), nextDescription)
		w.Deny("lambda:InvokeFunction")
		assert.ErrorContains(w.T, c.repairDrift(ctx), "the repair failed")
	})
}
