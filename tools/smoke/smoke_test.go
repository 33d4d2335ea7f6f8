package smoke

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
	"github.com/stackhand/stackhand/templates/examples"
	"github.com/stackhand/stackhand/tools/release"
)

func TestItRefusesAnyOtherAccount(t *testing.T) {
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		refusal := func(account, want string) []sandbox.Call {
			return w.Calls(func() {
				env := awsenv.Env{AWS: w.Config(scenario.Region, "operator")}
				err := Run(w.T.Context(), env, release.Release{}, Options{Account: account})
				assert.ErrorContains(t, err, want)
			})
		}
		assert.Empty(t, refusal("", "ACCOUNT="))
		assert.Empty(t, refusal("1234-5678-9012", "not an account id"))
		calls := refusal("999999999999", "for the account "+sandbox.AccountID+", not 999999999999")
		require.Len(t, calls, 1)
		assert.Equal(t, "sts:GetCallerIdentity", calls[0].Action)
	})
}

type silentObserver struct{}

func (silentObserver) Begin(string)              {}
func (silentObserver) Event(rehearse.StackEvent) {}
func (silentObserver) End(rehearse.Phase)        {}

func TestEveryExampleIsPlannedAndRehearses(t *testing.T) {
	o := Options{
		Cluster: "prod", PermissionSet: "Readers", PackageBucket: "packages", ServiceRole: "provisioner",
		GitURL: "https://git.example.com/a.git", OCIURL: "oci://registry.example.com/a", AccessEntries: true,
	}
	var planned []string
	for _, e := range plan(o, "smoke-test", "templates") {
		planned = append(planned, e.name+".yaml")
		assert.Empty(t, e.missingFlags(), e.name)
		for i := 0; i < len(e.edits); i += 2 {
			assert.Contains(t, string(scenario.Must(examples.Files.ReadFile(e.name+".yaml"))), e.edits[i], e.name)
		}
		first, second, err := e.versions("stackhand")
		require.NoError(t, err)
		assert.NotEqual(t, first.body, second.body, e.name)

		script := rehearse.Script{StackName: e.name, Regions: []string{scenario.Region}}
		for _, v := range []version{first, second} {
			parsed := scenario.Must(template.Parse([]byte(v.body)))
			declared := parsed.Root.Get("Parameters")
			for name := range v.parameters {
				assert.Contains(t, declared.Keys, name, e.name)
			}
			if declared.Get("Approve").Kind != template.Absent {
				assert.Equal(t, "false", v.parameters["Approve"])
			}
			script.Steps = append(script.Steps, rehearse.Step{Template: parsed, Parameters: v.parameters})
		}
		scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
			played := w.Play(w.T.Context(), script, silentObserver{})
			assert.True(t, played.Succeeded, "%+v", played)
		})
	}
	assert.ElementsMatch(t, scenario.Must(fs.Glob(examples.Files, "*.yaml")), planned)
}

func TestCleanUpOutlivesItsContextAndKeepsWhatAStuckStackNeeds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var deleted []string
	c := cleanup{log: io.Discard}
	for _, name := range []string{"bucket", "provider", "stuck", "example"} {
		c.deleteLater(name, func(ctx context.Context) error {
			if name == "stuck" {
				return errors.New("DELETE_FAILED")
			}
			deleted = append(deleted, name)
			return ctx.Err()
		})
	}
	err := c.deleteAll(ctx)
	assert.ErrorContains(t, err, "delete stuck: DELETE_FAILED")
	assert.ErrorContains(t, err, "in this order:\n  stuck\n  provider\n  bucket")
	assert.Equal(t, []string{"example"}, deleted)
}
