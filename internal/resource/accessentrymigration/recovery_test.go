package accessentrymigration_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestSweep(t *testing.T) {
	scenario.Sweep(t, map[string]scenario.Scenario{
		"to API, as system:masters": func(w *scenario.World) provider.Event {
			c := w.Cluster()
			add(c, "A:role/dev", "dev", "view")
			c.Replace("- stackhand\n", "- system:masters\n")
			return c.Resource(kind, "migration").Event(plan.Create, c.With(toAPI))
		},
	})
}

func TestALaterRunRespectsWhatPeopleDidSince(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		populate(c)
		migrate(c, toMixed).Succeeds()
		c.Edit(func(data map[string]string) { clear(data) }) // as AWS's guide advises
		add(c, "A:role/new", "new")
		migrate(c, toAPI).Succeeds()
		assert.Equal(t, []string{"dev [view]", "new []"}, []string{c.Access("A:role/dev"), c.Access("A:role/new")})
		assert.Regexp(t, `teams/dev".*its row has gone, but its migrated entry stays`, c.Logged())
	})
}

func TestTheNextDeploymentCorrectsARunThatFailed(t *testing.T) {
	run(t, sandbox.Options{Latency: time.Millisecond}, func(c *scenario.Cluster) {
		arns := populate(c)
		before := access(c, arns)
		c.Deny("eks:AssociateAccessPolicy")
		migrate(c, toMixed).Fails("eks:AssociateAccessPolicy")
		assert.Equal(t, before, access(c, arns), "an entry that cannot be finished is removed")
		assert.NotNil(t, c.Entry("A:role/teams/dev"))

		c.Intercept(nil)
		c.Replace("role/dev", "role/gone")
		migrate(c, toMixed).Succeeds()
		assert.Equal(t, "none", c.Access("A:role/dev"))
	})
}

func TestAHalfMadeEntryThatLocksTheFunctionOutIsFinished(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		c.Replace("- stackhand\n", "- system:masters\n")
		before := c.Access(c.Own())
		c.Intercept(func(call sandbox.Call) sandbox.Fault {
			if call.Action == "eks:AssociateAccessPolicy" || call.Action == "eks:DeleteAccessEntry" {
				return sandbox.Fault{Refuse: sandbox.Denied(call)}
			}
			return sandbox.Fault{}
		})
		migrate(c, toMixed).Fails("hides the principal's row")
		assert.NotEqual(t, before, c.Access(c.Own()))

		// Previews in the sandbox pass over RBAC. An intercepted request is not compared with its preview.
		c.Intercept(func(sandbox.Call) sandbox.Fault { return sandbox.Fault{} })
		migrate(c, toAPI).Succeeds()
		assert.Equal(t, before, c.Access(c.Own()))
		assert.Equal(t, cluster.APIMode, c.Mode())
	})
}

func TestAWSAuthThatCouldNotBeDeletedGoesWithTheNextDeployment(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		populate(c)
		c.Deny("kubernetes:Delete aws-auth")
		migrate(c, toAPI).Fails("in API mode", "delete the ConfigMap aws-auth")
		migrate(c, toMixed).Succeeds()
		assert.True(t, c.ConfigMap(awsauth.Name).Exists())

		c.Intercept(nil)
		migrate(c, toAPI).Succeeds()
		assert.False(t, c.ConfigMap(awsauth.Name).Exists())
	})
}
