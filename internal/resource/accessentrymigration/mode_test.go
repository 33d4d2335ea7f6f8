package accessentrymigration_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestEveryPartition(t *testing.T) {
	for _, partition := range []string{"aws", "aws-cn", "aws-us-gov"} {
		opts := sandbox.Realistic(1)
		opts.Partition = partition
		opts.ClusterUpdate = 2 * time.Minute
		opts.PageSize = 3
		run(t, opts, func(c *scenario.Cluster) {
			c.Timeout = 90 * time.Second
			arns := populate(c)
			c.Replace("- stackhand\n", "- system:masters\n")
			before := access(c, arns)
			c.Describe(func(k *sandbox.Cluster) {
				k.BusyUntil = time.Now().Add(time.Minute)
				k.UpdateFailure = "the control plane is unwell"
			})
			migrate(c, toAPI).Fails("switch to API_AND_CONFIG_MAP", "the control plane is unwell")
			assert.Equal(t, cluster.ConfigMapMode, c.Mode())

			c.Describe(func(k *sandbox.Cluster) { k.UpdateFailure = "" })
			during(c, create, 1, func() { c.Replace(`"view"`, `"edit"`) })
			writes := c.Writes(func() { migrate(c, toAPI).Succeeds() })
			assert.Contains(t, writes, "lambda:InvokeFunction", "each switch outlasts an invocation")
			assert.Len(t, slices.DeleteFunc(writes, func(action string) bool { return action != switchMode }), 2)
			before["A:role/teams/dev"] = "dev [edit]"
			assert.Equal(t, before, access(c, arns), partition)
		})
	}
}

func TestABusyClusterIsPlannedAgainWhenItIsFree(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		populate(c)
		migrate(c, toMixed).Succeeds()
		c.Describe(func(k *sandbox.Cluster) { k.BusyUntil = time.Now().Add(10 * time.Second) })
		during(c, switchMode, 2, func() { add(c, "A:role/late", "late") })
		migrate(c, toAPI).Succeeds()
		assert.Equal(t, "late []", c.Access("A:role/late"))
	})
}

func TestASwitchOutwaitsALongUpdate(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		c.Timeout = 15 * time.Minute
		c.Describe(func(k *sandbox.Cluster) { k.BusyUntil = time.Now().Add(6 * time.Minute) })
		migrate(c, toMixed).Succeeds()
		assert.Equal(t, cluster.MixedMode, c.Mode())
	})
}

func TestAFailedSwitchToAPIRollsBack(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		populate(c)
		r := c.Resource(kind, "migration")
		r.Create(c.With(toMixed)).Succeeds()
		c.Describe(func(k *sandbox.Cluster) { k.UpdateFailure = "no" })
		r.Update(c.With(toAPI)).Fails("in API_AND_CONFIG_MAP mode", "ended Failed")
		assert.Empty(t, c.ConfigMap(awsauth.Name).Metadata.Annotations)
		c.Deny(switchMode)
		migrate(c, toAPI).Fails(switchMode)
		assert.Empty(t, c.ConfigMap(awsauth.Name).Metadata.Annotations)
		c.Deny("iam:ListRoles")
		r.RollBack().Succeeds()
	})
}

func TestEKSMayLagBehindItsOwnSwitch(t *testing.T) {
	lagging := map[string]*sandbox.Error{
		"eks:DescribeUpdate": {Status: 404, Code: "ResourceNotFoundException"},
		"eks:ListAccessEntries": {
			Status: 400, Code: "InvalidRequestException",
			Message: "The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP]",
		},
	}
	lagging[create] = lagging["eks:ListAccessEntries"]
	for action, refusal := range lagging {
		run(t, sandbox.Options{Lag: time.Second}, func(c *scenario.Cluster) {
			c.On(action, func(n int, _ sandbox.Call) sandbox.Fault {
				if n == 1 {
					return sandbox.Fault{Refuse: refusal}
				}
				return sandbox.Fault{}
			})
			assert.Equal(t, "1", migrate(c, toMixed).Succeeds().Data["MigratedCount"], action)
		})
	}
}

func TestAClusterBornInAPIModeNeedsNoGrant(t *testing.T) {
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		w.ClusterMode = cluster.APIMode
		c := w.Cluster()
		c.DeleteEntry(c.Own())
		assert.Empty(t, c.Writes(func() {
			assert.Equal(t, "API", migrate(c, toAPI).Succeeds().Data["AuthenticationMode"])
		}))
	})
}
