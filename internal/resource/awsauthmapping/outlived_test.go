package awsauthmapping_test

import (
	"path"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/eks/grant"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const teamRole = "A:role/teams/dev"

// makeRoleAgain deletes teamRole, and later makes one of the same ARN.
func makeRoleAgain(c *scenario.Cluster) {
	scenario.Must(c.IAM.DeleteRole(c.T.Context(), &iam.DeleteRoleInput{RoleName: new(path.Base(teamRole))}))
	c.Pass(time.Minute)
	c.Principals(teamRole)
}

func withEntriesOnly(t *testing.T, test func(*scenario.Cluster)) {
	t.Helper()
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		w.ClusterMode = cluster.APIMode
		c := w.Cluster()
		c.Principals(teamRole)
		test(c)
	})
}

func TestAnEntryOlderThanItsRoleIsMadeAgain(t *testing.T) {
	ways := map[string]func(c *scenario.Cluster, r *scenario.Resource){
		"by an update": func(c *scenario.Cluster, r *scenario.Resource) {
			r.Update(dev(c, "system:masters, view", "RandomStr: x")).Succeeds()
			r.AtRest()
		},
		"by another stack's create": func(c *scenario.Cluster, _ *scenario.Resource) {
			createdAtRest(c, "other", dev(c, "system:masters, view"))
		},
		"by a repair of the records": func(c *scenario.Cluster, _ *scenario.Resource) {
			assertReportedAndRepaired(c)
		},
		"by a repair of the cluster": func(c *scenario.Cluster, _ *scenario.Resource) {
			assert.True(c.T, drift(c, false).Drifted)
			assert.Equal(c.T, 1, drift(c, true).Repaired)
		},
	}
	for name, renew := range ways {
		t.Run(name, func(t *testing.T) {
			withEntriesOnly(t, func(c *scenario.Cluster) {
				r := createdAtRest(c, "team", dev(c, "system:masters, view"))
				makeRoleAgain(c)
				assert.Equal(c.T, "none", c.Access(teamRole))

				renew(c, r)
				assert.Equal(c.T, "dev [view] admin", c.Access(teamRole))
				assert.Contains(c.T, c.Logged(), "a deleted principal of this name -> the present one  [admin, widens]")
				assertInStep(c)
			})
		})
	}
}

func TestARenewedEntryKeepsItsOtherOwners(t *testing.T) {
	withEntriesOnly(t, func(c *scenario.Cluster) {
		first := createdAtRest(c, "first", dev(c, "view"))
		second := createdAtRest(c, "second", dev(c, "view"))
		makeRoleAgain(c)
		first.Update(dev(c, "view", "RandomStr: x")).Succeeds()
		first.Delete().Succeeds()
		assert.Equal(c.T, "dev [view]", c.Access(teamRole))
		second.Delete().Succeeds()
		assert.Nil(c.T, c.Entry(teamRole))
	})
}

func TestSomeoneElsesEntryOlderThanItsRoleFailsAMapping(t *testing.T) {
	withEntriesOnly(t, func(c *scenario.Cluster) {
		c.PutEntry(teamRole, "dev", "view")
		makeRoleAgain(c)
		refusedCleanly(c, dev(c, "view"), "has no access", "a deleted principal of this name")
	})
}

func TestGrantRenewsAnEntryWithoutTheRightsOfTheDeletedRole(t *testing.T) {
	withEntriesOnly(t, func(c *scenario.Cluster) {
		c.PutEntry(teamRole, "former", "auditors")
		makeRoleAgain(c)
		result := scenario.Must(grant.Grant(c.T.Context(), c.API, c.Expand(teamRole)))
		assert.Len(c.T, result.Notes, 1)
		assert.Equal(c.T, "stackhand:{{SessionName}} [stackhand]", c.Access(teamRole))

		assert.Empty(c.T, c.Writes(func() { drift(c, true) }))
		assert.Empty(c.T, scenario.Must(grant.Grant(c.T.Context(), c.API, c.Expand(teamRole))).Notes)
	})
}

func TestGrantKeepsWhatAStackDeclares(t *testing.T) {
	const declared = "Mappings: {Arn: A:role/dev, Username: dev, " +
		"AccessPolicies: {PolicyArn: AmazonEKSViewPolicy, AccessScope: {Type: namespace, Namespaces: web}}}"
	for _, madeAgain := range []bool{false, true} {
		withEntriesOnly(t, func(c *scenario.Cluster) {
			createdAtRest(c, "team", c.With(declared))
			if madeAgain {
				makeRoleAgain(c)
			}
			result := scenario.Must(grant.Grant(c.T.Context(), c.API, c.Expand(teamRole)))
			assert.Regexp(c.T, "^team.* declares this role's access.* Add stackhand to its Groups", result.Notes[0])
			assert.Equal(c.T, "dev [stackhand] AmazonEKSViewPolicy(web)", c.Access(teamRole))
		})
	}
}
