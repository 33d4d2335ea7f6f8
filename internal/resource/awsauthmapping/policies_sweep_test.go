package awsauthmapping_test

import (
	"math/rand/v2"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/history"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestSweepOfAccessPolicies(t *testing.T) {
	first := scenario.Mapping{Username: "dev", Policies: []sandbox.AccessPolicy{
		{Name: "AmazonEKSEditPolicy", Namespaces: []string{"db", "web"}},
		{Name: "AmazonEKSViewPolicy"},
	}}
	// This adds a policy, moves one and drops one.
	second := scenario.Mapping{Username: "dev", Policies: []sandbox.AccessPolicy{
		{Name: "AmazonEKSAdminViewPolicy"},
		{Name: "AmazonEKSEditPolicy", Namespaces: []string{"dev-*", "web"}},
	}}
	inMode := func(w *scenario.World, mode cluster.Mode) (*scenario.Cluster, *scenario.Resource) {
		w.ClusterMode = mode
		c := w.Cluster()
		c.Principals(devRole)
		return c, c.Resource(kind, "team")
	}
	scenario.Sweep(t, map[string]scenario.Scenario{
		"create a node": func(w *scenario.World) provider.Event {
			c, r := inMode(w, cluster.APIMode)
			return r.Event(plan.Create, declaring(c, scenario.AutoModeNode()))
		},
		"from a row to policies": func(w *scenario.World) provider.Event {
			c, r := inMode(w, cluster.MixedMode)
			r.Create(dev(c, "view")).Succeeds()
			return r.Event(plan.Update, declaring(c, first))
		},
		"change scopes": func(w *scenario.World) provider.Event {
			c, r := inMode(w, cluster.APIMode)
			r.Create(declaring(c, first)).Succeeds()
			return r.Event(plan.Update, declaring(c, second))
		},
		"delete": func(w *scenario.World) provider.Event {
			c, r := inMode(w, cluster.MixedMode)
			r.Create(declaring(c, first)).Succeeds()
			return r.Event(plan.Delete, "")
		},
	})
}

func TestHistoriesOfAccessPolicies(t *testing.T) {
	history.Check(t, history.AccessPolicies{}, 10)
}

// drawWithPolicies draws a mapping that needs an entry.
func drawWithPolicies(random *rand.Rand) scenario.Mapping {
	if random.IntN(6) == 0 {
		return scenario.AutoModeNode()
	}
	for {
		m := scenario.RandomMapping(random)
		if len(m.Identity().Policies) > 0 {
			return m
		}
	}
}

func TestStacksShareGeneratedPolicies(t *testing.T) {
	seededWithEntries(t, 6, func(c *scenario.Cluster, random *rand.Rand) {
		shared := drawWithPolicies(random)
		other := drawWithPolicies(random)
		for other.Access() == shared.Access() {
			other = drawWithPolicies(random)
		}
		owners := []*scenario.Resource{c.Resource(kind, "one"), c.Resource(kind, "two")}
		for _, owner := range owners {
			owner.Create(declaring(c, shared)).Succeeds()
		}
		refusedCleanly(c, declaring(c, other), "of the stack")
		assert.Equal(c.T, shared.Access(), c.Access(devRole))

		overruling := c.Resource(kind, "three")
		overruling.Create(declaring(c, other) + "\nAdopt: true").Succeeds()
		assert.Equal(c.T, other.Access(), c.Access(devRole), "the policies of two declarations do not add up")
		overruling.Delete().Succeeds()
		assert.Equal(c.T, shared.Access(), c.Access(devRole))

		leavesFirst := random.IntN(2)
		for _, m := range afterEachWrite(c, func() { owners[leavesFirst].Delete().Succeeds() }) {
			assert.ElementsMatch(c.T, powersOf(shared.Identity()), powersOf(m.who), "after %s", m.call)
		}
		assert.Equal(c.T, shared.Access(), c.Access(devRole))
		owners[1-leavesFirst].Delete().Succeeds()
		assert.Equal(c.T, "none", c.Access(devRole))
		assert.Nil(c.T, c.Entry(devRole))
	})
}

// editPolicyByHand removes a declared policy, gives it another scope, or deletes the whole entry.
func editPolicyByHand(c *scenario.Cluster, random *rand.Rand, m scenario.Mapping) {
	policy := m.Policies[random.IntN(len(m.Policies))]
	elsewhere := types.AccessScope{Type: types.AccessScopeTypeNamespace, Namespaces: []string{"elsewhere"}}
	edit := random.IntN(4)
	switch {
	case edit == 0:
		c.DeleteEntry(devRole)
	case edit == 1:
		scenario.Must(c.API.EKS.DisassociateAccessPolicy(c.T.Context(), &eks.DisassociateAccessPolicyInput{
			ClusterName:  &c.API.Name,
			PrincipalArn: new(c.Expand(devRole)),
			PolicyArn:    new("arn:aws:eks::aws:cluster-access-policy/" + policy.Name),
		}))
	case edit == 2 && policy.Namespaces != nil:
		associate(c, policy.Name, wholeCluster)
	default:
		associate(c, policy.Name, elsewhere)
	}
}

func TestGeneratedDriftOfPoliciesIsReportedAndRepaired(t *testing.T) {
	seededWithEntries(t, 6, func(c *scenario.Cluster, random *rand.Rand) {
		m := drawWithPolicies(random)
		r := createdAtRest(c, "team", declaring(c, m))
		assertInStep(c)
		for range 3 {
			editPolicyByHand(c, random, m)
			require.NotEqual(c.T, m.Access(), c.Access(devRole))
			assertReportedAndRepaired(c)
			require.Equal(c.T, m.Access(), c.Access(devRole))
		}
		r.Delete().Succeeds()
		assert.Equal(c.T, "none", c.Access(devRole), "the repairs left it ours")
	})
}
