package awsauthmapping_test

import (
	"strings"
	"testing"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/resource/awsauthmapping"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func migrate(c *scenario.Cluster, mode cluster.Mode) {
	if mode != cluster.ConfigMapMode {
		properties := c.With("Approve: true\nTargetAuthenticationMode: " + string(mode))
		c.Resource("Custom::AccessEntryMigration", "migration").Create(properties).Succeeds()
	}
}

func withEntries(t *testing.T, test func(*scenario.Cluster, cluster.Mode)) {
	for _, mode := range []cluster.Mode{cluster.MixedMode, cluster.APIMode} {
		t.Run(string(mode), func(t *testing.T) {
			run(t, sandbox.Options{}, func(c *scenario.Cluster) {
				c.Principals("A:role/teams/dev")
				test(c, mode)
			})
		})
	}
}

func TestALifeWithAMigrationAtEachPointOfIt(t *testing.T) {
	for point := range 7 {
		withEntries(t, func(c *scenario.Cluster, mode cluster.Mode) {
			r := c.Resource(kind, "team")
			for i, step := range []struct {
				do     func() scenario.Reply
				access string
			}{
				{func() scenario.Reply { return r.Create(dev(c, "view")) }, "dev [view]"},
				{func() scenario.Reply { return r.Update(dev(c, "system:masters, edit")) }, "dev [edit] admin"},
				{r.RollBack, "dev [view]"},
				{func() scenario.Reply { return r.Update(c.With("Mappings: {Arn: A:role/dev, Type: EC2_LINUX}")) }, linuxNode},
				{func() scenario.Reply { return r.Update(mapping(c, "A:role/dev", "other", "")) }, "other []"},
				{r.Delete, "none"},
				{r.Delete, "none"},
			} {
				if i == point {
					migrate(c, mode)
				}
				step.do().Succeeds()
				assert.Equal(c.T, step.access, c.Access("A:role/dev"), "step %d, migrated before step %d", i, point)
			}
			assert.Nil(c.T, c.Entry("A:role/teams/dev"))
		})
	}
}

func TestWhatAnEntryCannotExpress(t *testing.T) {
	withEntries(t, func(c *scenario.Cluster, mode cluster.Mode) {
		r := c.Resource(kind, "team")
		r.Create(dev(c, "view")).Succeeds()
		migrate(c, mode)
		if mode == cluster.MixedMode {
			r.Update(dev(c, "system:monitoring")).Succeeds()
			assert.Equal(c.T, "dev [system:monitoring]", c.Access("A:role/dev"), "the entry made way for the row")
			return
		}
		assert.Empty(c.T, c.Writes(func() {
			r.Update(dev(c, "system:monitoring", "Accounts: '444455556666'")).Fails("system:monitoring", "whole account")
			r.RollBack().Succeeds()
		}))
		refusedCleanly(c, mapping(c, "A:role/missing", "x", ""), "role/missing", "invalid principal")
		refusedCleanly(c, mapping(c, c.Own(), "x", "view", "Adopt: true"), "could lock out")
	})
}

func TestOthersEntriesThatOverrideARow(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		c.Principals("A:role/teams/dev", "A:role/node")
		r := c.Resource(kind, "team")
		nodes := c.Resource(kind, "nodes")
		r.Create(dev(c, "view")).Succeeds()
		nodes.Create(c.With("AllowLockout: true\nMappings: {Arn: A:role/node, Type: EC2_LINUX}")).Succeeds()
		c.Describe(func(k *sandbox.Cluster) {
			k.NodeGroups = map[string]sandbox.NodeGroup{"blue": {Role: c.Expand("A:role/node")}}
			k.Mode = cluster.MixedMode
		})
		c.PutEntry("A:role/teams/dev", "dev", "theirs")
		assert.Equal(t, "hidden", drift(c, true).Changes[0].Change)

		command := c.Expand("aws eks delete-access-entry --region us-east-1 --cluster-name prod " +
			"--principal-arn A:role/teams/dev")
		assert.Empty(t, c.Writes(func() {
			r.Update(dev(c, "edit")).Fails(command)
			r.RollBack().Succeeds()
			r.Delete().Fails(command)
		}))
		c.DeleteEntry("A:role/teams/dev")
		r.Delete().Succeeds()
		assert.Equal(t, "none", c.Access("A:role/dev"))

		nodes.Delete().Succeeds()
		assert.Contains(t, c.Logged(), "role/node is to have nothing, but an access entry")

		c.PutEntry("A:role/teams/dev", "dev", "view")
		r.Create(dev(c, "view")).Succeeds()
		r.Delete().Succeeds() // the entry was there first, so the Create can be rolled back
	})
}

func TestSweepOfEntries(t *testing.T) {
	migrated := func(w *scenario.World, mode cluster.Mode) (*scenario.Cluster, *scenario.Resource) {
		c := w.Cluster()
		c.Principals("A:role/dev", "A:role/new")
		r := c.Resource(kind, "team")
		r.Create(dev(c, "system:masters")).Succeeds()
		migrate(c, mode)
		return c, r
	}
	scenario.Sweep(t, map[string]scenario.Scenario{
		"revoke a row and its entry": func(w *scenario.World) provider.Event {
			_, r := migrated(w, cluster.MixedMode)
			return r.Event(plan.Delete, "")
		},
		"demote one and add one, in API mode": func(w *scenario.World) provider.Event {
			c, r := migrated(w, cluster.APIMode)
			const mappings = "Mappings: [{Arn: A:role/dev, Groups: view}, {Arn: A:role/new, Groups: system:masters}]"
			return r.Event(plan.Update, c.With(mappings))
		},
	})
}

func TestWhatAMigrationSettledStaysSettled(t *testing.T) {
	withEntries(t, func(c *scenario.Cluster, mode cluster.Mode) {
		c.Principals("A:role/monitor", "A:role/adopted")
		c.AddRole("A:role/adopted", "earlier", "system:monitoring")
		r := c.Resource(kind, "team")
		properties := c.With(`Adopt: true
Accounts: '444455556666'
Mappings: [{Arn: A:role/dev, Username: dev, Groups: system:masters},
  {Arn: A:role/monitor, Username: m, Groups: system:monitoring},
  {Arn: A:role/deleted}, {Arn: A:role/adopted, Groups: system:masters}]`)
		r.Create(properties).Succeeds()
		c.Resource("Custom::AccessEntryMigration", "migration").Create(c.With(`Approve: true
Abandon: '444455556666'
Overrides: [{Arn: A:role/dev, Groups: view}, {Arn: A:role/monitor, Groups: view}]
TargetAuthenticationMode: ` + string(mode))).Succeeds()

		assert.False(c.T, drift(c, true).Drifted)
		r.Update(properties + "\nRandomStr: x").Succeeds()
		r.Update(strings.Replace(properties, "Groups: system:masters", "Groups: edit", 1)).Succeeds()
		assert.Equal(c.T, "dev [edit]", c.Access("A:role/dev"))
		r.RollBack().Succeeds()
		assert.Equal(c.T, []string{"dev [view]", "m [view]"}, []string{c.Access("A:role/dev"), c.Access("A:role/monitor")})
		r.Delete().Succeeds()
		assert.NotContains(c.T, c.Access("A:role/adopted"), "admin")
	})
}

func TestAccessPoliciesWithAGroupThatEntriesRefuseAreInvalid(t *testing.T) {
	faults := awsauthmapping.Type.Validate(scenario.JSON(`{ClusterName: prod, Mappings: {PermissionSetName: Dev,
		Groups: "system:monitoring", AccessPolicies: {PolicyArn: AmazonEKSViewPolicy, AccessScope: {Type: cluster}}}}`))
	assert.ErrorContains(t, faults, `AccessPolicies: need an access entry, but entries refuse the group`)
}
