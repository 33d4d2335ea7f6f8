package diff_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/live/diff"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// account has a cluster, and a stack to preview under the read-only role and to deploy.
type account struct {
	*scenario.Cluster
	stack *rehearse.Stack
}

func inAccount(t *testing.T, prepare func(*scenario.World), test func(*account)) {
	t.Helper()
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		if prepare != nil {
			prepare(w)
		}
		require.NoError(w.T, w.SeedInstall(w.T.Context(), scenario.Region))
		a := &account{Cluster: w.Cluster(), stack: w.NewStack("app", scenario.Region)}
		require.NoError(w.T, w.GrantReadOnly(w.T.Context(), scenario.Region, scenario.ClusterName))
		test(a)
	})
}

// parse writes out <iam> and the like as the ServiceToken of that function, and <trust> as a trust policy.
func (a *account) parse(source string) *template.Template {
	source = strings.NewReplacer(
		"<iam>", "ServiceToken: !ImportValue stackhand-iam",
		"<eks>", "ServiceToken: !ImportValue stackhand-eks",
		"<registry>", "ServiceToken: !ImportValue stackhand-registry",
		"<stacksync>", "ServiceToken: !ImportValue stackhand-stacksync",
		"<trust>", "AssumeRolePolicyDocument: "+scenario.Trusting("ec2.amazonaws.com"),
	).Replace(a.Expand(source))
	return scenario.Must(template.Parse([]byte(source)))
}

func (a *account) diff(source string, parameters map[string]string) diff.Result {
	env := scenario.Must(a.ReadOnlyEnv(scenario.Region, "sources"))
	request := diff.Request{Template: a.parse(source), StackName: "app", Parameters: parameters}
	result := diff.Of(a.T.Context(), env, "stackhand", request)
	require.Empty(a.T, result[0].Error)
	return result
}

func (a *account) diffText(source string, parameters map[string]string) string {
	return strings.Join(a.diff(source, parameters).Lines(plan.Renderer{}), "\n")
}

// deployed is what a deployment's requests did, and why they failed, each by a name such as "Create Role".
type deployed struct {
	changes  map[string][]string
	failures map[string]string
}

func (a *account) deploy(source string) deployed {
	d := deployed{changes: map[string][]string{}, failures: map[string]string{}}
	var mu sync.Mutex
	a.Observe = func(e provider.Event, done plan.Summary) {
		mu.Lock()
		defer mu.Unlock()
		name := string(e.RequestType) + " " + e.LogicalResourceID
		d.changes[name] = append(d.changes[name], describe(done.Changes)...)
	}
	actions := map[string]string{"CREATE_FAILED": "Create", "UPDATE_FAILED": "Update", "DELETE_FAILED": "Delete"}
	a.stack.Report = func(e rehearse.StackEvent) {
		if action, failed := actions[e.Status]; failed {
			d.failures[action+" "+e.LogicalID] = e.Reason
		}
	}
	_, _ = a.stack.Deploy(a.T.Context(), a.parse(source), "") // the events have the failures
	a.Settle()
	return d
}

func (a *account) mustDeploy(source string) {
	require.Empty(a.T, a.deploy(source).failures)
}

func describe(changes []plan.Change) []string {
	var lines []string
	for _, c := range plan.Visible(changes) {
		lines = append(lines, c.String())
	}
	return lines
}
