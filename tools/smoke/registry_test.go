package smoke

import (
	"io"
	"testing"

	"github.com/stackhand/stackhand/internal/base/awsenv"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
	"github.com/stackhand/stackhand/templates/examples"
)

func TestOnlyTheRunsOwnTypesAreDeregistered(t *testing.T) {
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		ctx, body := w.T.Context(), scenario.Must(examples.Files.ReadFile("register-types.yaml"))
		newRun := func() *run { return &run{cleanup: cleanup{log: io.Discard}, env: awsenv.Env{AWS: w.Admin}} }

		first := newRun()
		assert.NoError(t, first.noteTypes(ctx, string(body)))
		scenario.Must(w.NewStack("types", scenario.Region).Deploy(ctx, scenario.Must(template.Parse(body)), ""))

		second := newRun()
		assert.ErrorContains(t, second.noteTypes(ctx, string(body)), "already registered")
		assert.Empty(t, second.made)

		assert.NoError(t, first.deleteAll(ctx))
		assert.NoError(t, newRun().noteTypes(ctx, string(body)))
	})
}
