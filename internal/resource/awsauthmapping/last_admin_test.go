package awsauthmapping_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const lastAdministrator = "role/dev is the last known administrator of prod"

// withOneAdministrator runs test in each mode, with a resource that maps the only administrator.
func withOneAdministrator(t *testing.T, test func(*scenario.Cluster, *scenario.Resource)) {
	for _, mode := range cluster.Mode("").Values() {
		t.Run(string(mode), func(t *testing.T) {
			run(t, sandbox.Options{}, func(c *scenario.Cluster) {
				c.Principals("A:role/dev", "A:role/ops")
				r := c.Resource(kind, "team")
				r.Create(dev(c, "system:masters")).Succeeds()
				migrate(c, mode)
				if mode != cluster.ConfigMapMode {
					c.DeleteEntry("A:user/admin") // the creator's
				}
				test(c, r)
			})
		})
	}
}

func TestDemotingTheLastAdministratorIsALockout(t *testing.T) {
	withOneAdministrator(t, func(c *scenario.Cluster, r *scenario.Resource) {
		r.Update(dev(c, "masters")).Succeeds()
		assert.Contains(c.T, c.Logged(), lastAdministrator)
		assert.Contains(c.T, c.Logged(), "revokes, lockout]")
	})
}

func TestDeletingTheLastAdministratorIsALockout(t *testing.T) {
	withOneAdministrator(t, func(c *scenario.Cluster, r *scenario.Resource) {
		r.Delete().Succeeds()
		assert.Contains(c.T, c.Logged(), lastAdministrator)
		assert.Contains(c.T, c.Logged(), "revokes, lockout]")
	})
}

func TestDemotingOneOfTwoAdministratorsIsNoLockout(t *testing.T) {
	withOneAdministrator(t, func(c *scenario.Cluster, r *scenario.Resource) {
		c.Resource(kind, "other").Create(mapping(c, "A:role/ops", "ops", "system:masters")).Succeeds()
		r.Update(dev(c, "view")).Succeeds()
		assert.Equal(c.T, "dev [view]", c.Access("A:role/dev"))
		assert.NotContains(c.T, c.Logged(), "lockout")
	})
}

func TestHandingOverToAnotherAdministratorIsNoLockout(t *testing.T) {
	withOneAdministrator(t, func(c *scenario.Cluster, r *scenario.Resource) {
		r.Update(mapping(c, "A:role/ops", "ops", "system:masters")).Succeeds()
		assert.Equal(c.T, "ops [] admin", c.Access("A:role/ops"))
		assert.NotContains(c.T, c.Logged(), "lockout")
	})
}
