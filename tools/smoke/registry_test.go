package smoke

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
	"github.com/stackhand/stackhand/templates/examples"
)

func TestOnlyTheRunsOwnTypesAreDeregistered(t *testing.T) {
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		ctx := w.T.Context()
		body := scenario.Must(examples.Files.ReadFile("register-types.yaml"))
		newRun := func() *run { return &run{cleanup: cleanup{log: io.Discard}, env: awsenv.Env{AWS: w.Admin}} }

		first := newRun()
		assert.NoError(t, first.deregisterLater(ctx, string(body)))
		scenario.Must(w.NewStack("types", scenario.Region).Deploy(ctx, scenario.Must(template.Parse(body)), ""))

		second := newRun()
		assert.ErrorContains(t, second.deregisterLater(ctx, string(body)), "already registered")
		assert.Empty(t, second.pending)

		assert.NoError(t, first.deleteAll(ctx))
		assert.NoError(t, newRun().deregisterLater(ctx, string(body)))
	})
}
