package awsauthmapping_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// granting maps dev to a group and to policies, each written as "View" or "Edit a b".
func granting(c *scenario.Cluster, group string, policies ...string) string {
	return c.With(fmt.Sprintf("Mappings: {Arn: A:role/dev, Username: dev, Groups: [%s], AccessPolicies: [%s]}",
		group, policyItems(policies...)))
}

func policyItems(policies ...string) string {
	var items []string
	for _, policy := range policies {
		words := strings.Fields(policy)
		scope := "Type: cluster"
		if len(words) > 1 {
			scope = "Type: namespace, Namespaces: [" + strings.Join(words[1:], ", ") + "]"
		}
		items = append(items, fmt.Sprintf("{PolicyArn: AmazonEKS%sPolicy, AccessScope: {%s}}", words[0], scope))
	}
	return strings.Join(items, ", ")
}

// assertGranted checks the entry of dev, whose policies are written as for granting.
func assertGranted(c *scenario.Cluster, access string, policies ...string) {
	c.T.Helper()
	c.Settle()
	for _, policy := range slices.Sorted(slices.Values(policies)) {
		name, namespaces, scoped := strings.Cut(policy, " ")
		access += " AmazonEKS" + name + "Policy"
		if scoped {
			access += "(" + namespaces + ")"
		}
	}
	assert.Equal(c.T, access, c.Access(devRole))
}

func readyForPolicies(t *testing.T, modes []cluster.Mode, test func(*scenario.Cluster, *scenario.Resource)) {
	for _, mode := range modes {
		t.Run(string(mode), func(t *testing.T) {
			run(t, sandbox.Options{}, func(c *scenario.Cluster) {
				c.Principals(devRole)
				migrate(c, mode)
				test(c, c.Resource(kind, "team"))
			})
		})
	}
}

var (
	modesWithEntries = []cluster.Mode{cluster.MixedMode, cluster.APIMode}
	onlyMixedMode    = []cluster.Mode{cluster.MixedMode}
)

func TestPoliciesThroughUpdatesAndRollbacks(t *testing.T) {
	readyForPolicies(t, modesWithEntries, func(c *scenario.Cluster, r *scenario.Resource) {
		r.Create(granting(c, "view", "View", "Edit a")).Succeeds()
		assert.Empty(c.T, c.Writes(func() { r.Update(granting(c, "view", "Edit a", "View")).Succeeds() }))
		for _, next := range []struct {
			properties, access string
			policies           []string
		}{
			{granting(c, "edit", "Edit b", "Admin c"), "dev [edit]", []string{"Edit b", "Admin c"}},
			{granting(c, "", "ClusterAdmin"), "dev [] admin", nil},
			{granting(c, "view"), "dev [view]", nil},
			{c.With("Mappings: []"), "none", nil},
		} {
			r.Update(next.properties).Succeeds()
			assertGranted(c, next.access, next.policies...)
			r.RollBack().Succeeds()
			assertGranted(c, "dev [view]", "View", "Edit a")
			assert.NotContains(c.T, c.Data()[awsauth.MapRoles], "role/dev")
			r.AtRest()
			assertInStep(c)
		}
		r.Delete().Succeeds()
		assertGranted(c, "none")
	})
}

func TestAnEntryTakesTheRowsPlaceAndGivesItBack(t *testing.T) {
	readyForPolicies(t, onlyMixedMode, func(c *scenario.Cluster, r *scenario.Resource) {
		r.Create(granting(c, "view")).Succeeds()
		c.On("eks:AssociateAccessPolicy", func(int, sandbox.Call) sandbox.Fault {
			assert.Equal(c.T, "dev [view]", c.Access(devRole), "the row's groups last until the policy is there")
			return sandbox.Fault{}
		})
		r.Update(granting(c, "", "View")).Succeeds()
		assertGranted(c, "dev []", "View")
		assert.NotContains(c.T, c.Data()[awsauth.MapRoles], "role/dev")

		assert.Empty(c.T, c.Warnings(func() { r.RollBack().Succeeds() }))
		assertGranted(c, "dev [view]")
		assert.Nil(c.T, c.Entry(devRole))
	})
}

func TestAdoptingWithPoliciesRestores(t *testing.T) {
	for name, earlier := range map[string]struct {
		put      func(*scenario.Cluster)
		policies []string
	}{
		"a foreign row":       {put: func(c *scenario.Cluster) { c.AddRole(devRole, "dev", "old") }},
		"another stack's row": {put: func(c *scenario.Cluster) { c.Resource(kind, "other").Create(granting(c, "old")) }},
		"a foreign entry": {policies: []string{"View"}, put: func(c *scenario.Cluster) {
			c.PutEntry(devRole, "dev", "old")
			associate(c, "AmazonEKSViewPolicy", wholeCluster)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			readyForPolicies(t, onlyMixedMode, func(c *scenario.Cluster, r *scenario.Resource) {
				earlier.put(c)
				properties := granting(c, "new", "Edit a")
				assert.Empty(c.T, c.Writes(func() { c.Resource(kind, "timid").Create(properties).Fails("Adopt: true") }))
				r.Create(properties + "\nAdopt: true").Succeeds()
				assertGranted(c, "dev [new]", "Edit a")
				r.Delete().Succeeds()
				assertGranted(c, "dev [old]", earlier.policies...)
			})
		})
	}
}

func TestDeclaredPoliciesAreRepairedAndForeignOnesStay(t *testing.T) {
	readyForPolicies(t, modesWithEntries, func(c *scenario.Cluster, r *scenario.Resource) {
		r.Create(granting(c, "view", "View", "Edit a")).Succeeds()
		r.AtRest()
		c.DeleteEntry(devRole)
		assertReportedAndRepaired(c)

		associate(c, "AmazonEKSEditPolicy", wholeCluster)
		associate(c, accessentry.AdminPolicy, wholeCluster)
		scenario.Must(c.API.EKS.DisassociateAccessPolicy(c.T.Context(), &eks.DisassociateAccessPolicyInput{
			ClusterName: &c.API.Name, PrincipalArn: new(c.Expand(devRole)),
			PolicyArn: new("arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy"),
		}))
		assertReportedAndRepaired(c)
		assertGranted(c, "dev [view]", "View", "Edit a")

		associate(c, "AmazonEKSAdminPolicy", wholeCluster)
		assert.True(c.T, checkRecords(c, true).Drifted)
		r.Update(granting(c, "view", "Admin a")).Succeeds()
		assertGranted(c, "dev [view]", "Admin a")
		r.RollBack().Succeeds()
		assertGranted(c, "dev [view]", "View", "Edit a", "Admin")
		r.Update(granting(c, "view")).Succeeds()
		assertGranted(c, "dev [view]", "Admin")
	})
}

func TestAPolicyThatEKSDoesNotHave(t *testing.T) {
	readyForPolicies(t, onlyMixedMode, func(c *scenario.Cluster, r *scenario.Resource) {
		r.Create(granting(c, "view")).Succeeds()
		r.Update(granting(c, "", "Veiw")).Fails("does not find the access policy AmazonEKSVeiwPolicy")
		assertGranted(c, "dev [view]")
		r.RollBack().Succeeds()
		assertGranted(c, "dev [view]")
		assert.Nil(c.T, c.Entry(devRole))
	})
}

func TestAutoModeNodesTakeAPolicy(t *testing.T) {
	readyForPolicies(t, modesWithEntries, func(c *scenario.Cluster, r *scenario.Resource) {
		r.Create(c.With("Mappings: {Arn: A:role/dev, Type: HYBRID_LINUX}")).Succeeds()
		hybrid := c.Access(devRole)
		r.Update(c.With("Mappings: {Arn: A:role/dev, Type: EC2, AccessPolicies: " + policyItems("AutoNode") + "}")).Succeeds()
		assertGranted(c, hybrid, "AutoNode")
		r.AtRest()
		assert.NotContains(c.T, fmt.Sprint(c.Entry(devRole)), cluster.Hybrid)
		assertInStep(c)
		r.RollBack().Succeeds()
		assertGranted(c, hybrid)
		r.AtRest()
		assertInStep(c)
	})
}

func TestAChangeOfPoliciesThatFailsAtAnyWriteRollsBack(t *testing.T) {
	for name, earlier := range map[string][]string{"from a row": nil, "from policies": {"View a", "Edit b", "AdminView"}} {
		t.Run(name, func(t *testing.T) {
			readyForPolicies(t, onlyMixedMode, func(c *scenario.Cluster, r *scenario.Resource) {
				r.Create(granting(c, "view", earlier...)).Succeeds()
				for allowed := range 9 {
					writes := 0
					c.Intercept(func(call sandbox.Call) sandbox.Fault {
						if !call.Writes() || c.OfRecord(call) || !strings.HasPrefix(call.Action, "eks:") {
							return sandbox.Fault{}
						}
						writes++
						if writes > allowed {
							return sandbox.Fault{Refuse: sandbox.Denied(call)}
						}
						return sandbox.Fault{}
					})
					r.Update(granting(c, "edit", "View b", "Edit a"))
					c.Intercept(func(sandbox.Call) sandbox.Fault { return sandbox.Fault{} })
					assert.Empty(c.T, c.Warnings(func() { r.RollBack().Succeeds() }), "after %d writes", allowed)
					assertGranted(c, "dev [view]", earlier...)
					assert.Equal(c.T, earlier != nil, c.Entry(devRole) != nil, "after %d writes", allowed)
				}
			})
		})
	}
}
