package awsauthmapping_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func ownRow(c *scenario.Cluster) {
	refusedCleanly(c, mapping(c, c.Own(), "viewer", "viewers", "Adopt: true"),
		"could lock out Stackhand's own function", "AllowLockout")

	r := c.Resource(kind, "own")
	r.Create(mapping(c, c.Own(), "boss", "system:masters", "Adopt: true")).Succeeds()
	r.Update(mapping(c, c.Own(), "boss", "viewers")).Fails("could lock out")
	r.RollBack().Succeeds()
	r.Delete().Succeeds()
	assert.Equal(c.T, "stackhand:{{SessionName}} [stackhand]", c.Access(c.Own()))

	// Once it is locked out the function cannot write the last-handled copy, and a second plan
	// would still list that. An intercept turns off the check that a second plan is empty.
	c.Intercept(func(sandbox.Call) sandbox.Fault { return sandbox.Fault{} })
	r.Create(mapping(c, c.Own(), "viewer", "viewers", "Adopt: true", "AllowLockout: true")).Succeeds()
	assert.Contains(c.T, c.Logged(), "Groups: stackhand -> viewers  [widens, revokes, lockout]")
	assert.Equal(c.T, "viewer [viewers]", c.Access(c.Own()))
}

func nodeRows(c *scenario.Cluster) {
	nodes := func(entryType, more string) string {
		return c.With("Mappings: {Arn: A:role/node, Type: " + entryType + "}\n" + more)
	}
	c.Describe(func(k *sandbox.Cluster) {
		k.NodeGroups = map[string]sandbox.NodeGroup{"blue": {Role: c.Expand("A:role/eks/node")}}
	})
	r := c.Resource(kind, "nodes")
	r.Create(nodes("ec2_linux", "")).Succeeds()
	r.Update(nodes("EC2_WINDOWS", "")).Succeeds()
	r.RollBack().Succeeds()
	assert.Equal(c.T, linuxNode, c.Access("A:role/node"), "a rollback needs no AllowLockout")
	r.Update(c.With("Mappings: []")).Fails("could lock out the node group blue")
	r.RollBack().Succeeds()
	r.Delete().Succeeds()
	assert.Equal(c.T, linuxNode, c.Access("A:role/node"))
	assert.Contains(c.T, c.Logged(), "keeps its access, since changing it could lock out the node group blue")

	c.Describe(func(k *sandbox.Cluster) { k.NodeGroups = nil })
	c.Replace("  - system:nodes\n", "  - system:nodes\n  - eks:kube-proxy-windows\n")
	refusedCleanly(c, nodes("EC2_LINUX", ""), "eks:kube-proxy-windows")
	refusedCleanly(c, nodes("EC2_LINUX", "Adopt: true"), "eks:kube-proxy-windows", "could lock out the nodes")
	r.Create(nodes("EC2_LINUX", "Adopt: true\nAllowLockout: true")).Succeeds()
	assert.Equal(c.T, linuxNode, c.Access("A:role/node"))
}

func repairSparesNodes(c *scenario.Cluster) {
	r := c.Resource(kind, "nodes")
	properties := c.With("Mappings: {Arn: A:role/node, Type: EC2_LINUX}")
	r.Create(properties).Succeeds()
	c.Replace("  - system:nodes\n", "  - system:nodes\n  - eks:kube-proxy-windows\n")
	r.Update(properties + "\nRandomStr: x").Succeeds()
	report := drift(c, true)
	assert.True(c.T, report.Drifted)
	assert.Zero(c.T, report.Repaired)
	assert.Contains(c.T, c.Access("A:role/node"), "eks:kube-proxy-windows")
}

func revokedStaysOut(c *scenario.Cluster) {
	without := c.Data()["mapRoles"]
	c.AddRole("A:role/dev", "dev", "system:masters")
	r := c.Resource(kind, "team")
	r.Create(dev(c, "view", "Adopt: true")).Succeeds()
	c.Edit(func(data map[string]string) { data["mapRoles"] = without })
	r.Delete().Succeeds()
	assert.Equal(c.T, "none", c.Access("A:role/dev"))
}

func TestTakingANodeRolesAccessPolicyIsALockout(t *testing.T) {
	withEntriesOnly(t, func(c *scenario.Cluster) {
		const nodes = "Mappings: {Arn: A:role/dev, Type: EC2"
		const policy = ", AccessPolicies: {PolicyArn: AmazonEKSAutoNodePolicy, AccessScope: {Type: cluster}}"
		r := c.Resource(kind, "nodes")
		r.Create(c.With(nodes + policy + "}")).Succeeds()
		c.Describe(func(k *sandbox.Cluster) {
			k.NodeGroups = map[string]sandbox.NodeGroup{"blue": {Role: c.Expand(teamRole)}}
		})
		r.Update(c.With(nodes + "}")).Fails("could lock out the node group blue")
		assert.Contains(t, c.Access(teamRole), "AmazonEKSAutoNodePolicy")
	})
}
