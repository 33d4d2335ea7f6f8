package accessentrymigration_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const devPolicies = `Overrides:
  - Arn: A:role/dev
    AccessPolicies:
      - {PolicyArn: AmazonEKSViewPolicy, AccessScope: {Type: cluster}}
      - {PolicyArn: AmazonEKSEditPolicy, AccessScope: {Type: namespace, Namespaces: [payments]}}
`

func entryOfDev(c *scenario.Cluster) *accessentry.Entry {
	c.Mode() // which describes the cluster again
	entries := scenario.Must(accessentry.Client{Cluster: c.API}.Read(c.T.Context(), nil))
	return entries[awsauth.KeyOf(c.Expand("A:role/dev"))]
}

func TestOverridesGiveAccessPolicies(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		populate(c)
		assert.Contains(t, plan.RisksOf(preview(c, toMixed+devPolicies).Changes...), plan.Widens)
		migrate(c, toMixed+devPolicies).Succeeds()
		assert.Empty(t, c.Writes(func() { migrate(c, toMixed+devPolicies).Succeeds() }))
		migrate(c, toAPI+devPolicies).Succeeds()
		assert.Equal(t, `username "dev" with groups ["view"] and AmazonEKSEditPolicy in payments and AmazonEKSViewPolicy`,
			entryOfDev(c).Access())
	})
}

func TestARollbackTakesBackThePoliciesOfAnOverride(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		populate(c)
		r := c.Resource(kind, "migration")
		r.Create(c.With("")).Succeeds()
		r.Update(c.With(toMixed + devPolicies)).Succeeds()
		r.RollBack().Succeeds()
		assert.Nil(t, entryOfDev(c))
		assert.Equal(t, "dev [view]", c.Access("A:role/dev"))
	})
}

// cutOffAfterOnePolicy leaves the entry of dev with one of its two policies, and returns the failed resource.
func cutOffAfterOnePolicy(c *scenario.Cluster) *scenario.Resource {
	add(c, "A:role/dev", "dev", "view")
	c.Intercept(func(call sandbox.Call) sandbox.Fault {
		in, associates := call.Input.(*eks.AssociateAccessPolicyInput)
		isSecond := associates && strings.HasSuffix(*in.PolicyArn, "ViewPolicy")
		if isSecond || call.Action == "eks:DeleteAccessEntry" {
			return sandbox.Fault{Refuse: &sandbox.Error{Status: 403, Code: "AccessDeniedException", Message: "no"}}
		}
		return sandbox.Fault{}
	})
	defer c.Intercept(nil)
	r := c.Resource(kind, "first")
	r.Create(c.With("")).Succeeds()
	r.Update(c.With(toAPI + devPolicies)).Fails("role/dev")
	assert.Equal(c.T, []string{"AmazonEKSEditPolicy"}, entryOfDev(c).Policies.Names())
	return r
}

func TestAnEntryThatHasSomeOfItsPolicies(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		cutOffAfterOnePolicy(c)
		migrate(c, toAPI+devPolicies).Succeeds()
		finished := entryOfDev(c)
		assert.Equal(t, []string{"AmazonEKSEditPolicy", "AmazonEKSViewPolicy"}, finished.Policies.Names())
		assert.False(t, finished.Admin)
	})
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		cutOffAfterOnePolicy(c)
		migrate(c, toAPI).Succeeds()
		assert.Equal(t, `username "dev" with groups ["view"]`, entryOfDev(c).Access())
	})
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		cutOffAfterOnePolicy(c).RollBack().Succeeds()
		assert.Nil(t, entryOfDev(c))
	})
}

func TestPoliciesThatDoNotGoWithTheRowBlockIt(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		add(c, "A:role/ops", "ops", "system:masters")
		add(c, "A:role/node", nodeName, "system:nodes")
		refused(c, toAPI+`Overrides:
  - Arn: A:role/node
    AccessPolicies: [{PolicyArn: AmazonEKSViewPolicy, AccessScope: {Type: cluster}}]
  - Arn: A:role/ops
    AccessPolicies: [{PolicyArn: AmazonEKSClusterAdminPolicy, AccessScope: {Type: namespace, Namespaces: [a]}}]
`, "EC2_LINUX takes no access policies", "give Groups without it")
	})
}
