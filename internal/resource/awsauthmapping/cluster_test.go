package awsauthmapping_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/resource/awsauthmapping"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const (
	kind       = "Custom::AwsAuthMapping"
	nodeName   = "system:node:{{EC2PrivateDNSName}}"
	linuxNode  = nodeName + " [system:nodes]"
	updateAuth = "kubernetes:Update aws-auth"
)

// mapping declares one principal.
func mapping(c *scenario.Cluster, arn, username, groups string, more ...string) string {
	mappings := fmt.Sprintf("Mappings: [{Arn: %q, Username: %q, Groups: [%s]}]", arn, username, groups)
	return c.With(mappings + "\n" + strings.Join(more, "\n"))
}

func dev(c *scenario.Cluster, groups string, more ...string) string {
	return mapping(c, "A:role/dev", "dev", groups, more...)
}

func drift(c *scenario.Cluster, repair bool) awsauthmapping.Report {
	event := c.With(fmt.Sprint("Action: CheckDrift\nRepair: ", repair))
	return scenario.Must(scenario.Act[awsauthmapping.Report](c.World, "eks", event))
}

// refusedCleanly creates a resource that must fail, change nothing, and be deleted by the rollback.
func refusedCleanly(c *scenario.Cluster, properties string, reason ...string) {
	c.T.Helper()
	r := c.Resource(kind, "refused")
	before := c.State()
	r.Create(properties).Fails(reason...)
	r.Delete().Succeeds()
	assert.Empty(c.T, before.Changes(c.State()))
}

func TestOnACluster(t *testing.T) {
	scenario.OnClusters(t, map[string]func(*scenario.Cluster){
		"only our rows change":                                  onlyOurRowsChange,
		"every shape is left as it was":                         everyShapeIsLeft,
		"text stays text":                                       textStaysText,
		"a row goes with its last owner":                        sharingAndRenaming,
		"a lost race is recomputed":                             lostRaceIsRecomputed,
		"fifty stacks and EKS write at once":                    fiftyStacks,
		"a repeat writes nothing, and a clash names the stack":  repeatAndClash,
		"a protected row stays in every spelling":               protectedRow,
		"an adopted row is put back":                            adoptedRow,
		"removing a user revokes it, the last one too":          removingRevokes,
		"access that remains is reported":                       remainingAccess,
		"the function does not lock itself out":                 ownRow,
		"nodes are not locked out":                              nodeRows,
		"ownership survives a replacement of the object":        ownershipSurvives,
		"drift is reported and repaired":                        driftAndRepair,
		"a 401, a 403 and a broken section fail with no writes": failuresWriteNothing,
		"a revoked principal does not come back":                revokedStaysOut,
		"a repair does not narrow a node's row":                 repairSparesNodes,
		"a removal can always be rolled back":                   removalRollsBack,
		"aliases that expand too far fail with no writes":       aliasBombIsRefused,
		"a result over 1 MiB is refused":                        tooLarge,
	})
}

func onlyOurRowsChange(c *scenario.Cluster) {
	c.AddRole("A:role/node", nodeName, "system:bootstrappers", "system:nodes")
	c.Edit(func(data map[string]string) {
		data["mapRoles"] += "# the end\n"
		data["notes"] = "kept"
	})
	object := withLabels(c.ConfigMap(awsauth.Name), map[string]string{"app": "eks"})
	object.Metadata.Annotations = map[string]string{"team": "a"}
	scenario.Must(c.API.Save(c.T.Context(), object))

	r := c.Resource(kind, "team")
	reply := r.Create(mapping(c, "A:role/teams/dev", "dev", "view", "Accounts: ['012345670123']")).Succeeds()
	assert.Equal(c.T, map[string]string{"AuthenticationMode": "CONFIG_MAP", "MappingCount": "2"}, reply.Data)
	assert.Equal(c.T, "dev [view]", c.Access("A:role/teams/dev"), "a path would keep the row from matching")
	assert.Equal(c.T, linuxNode, c.Access("A:role/node"))
	assert.NotEqual(c.T, "none", c.Access("arn:aws:iam::012345670123:role/any"))
	assert.Contains(c.T, c.ConfigMap(awsauth.LastHandledName).Data["after.json"], "role/dev")
	assert.NotContains(c.T, c.ConfigMap(awsauth.LastHandledName).Data["before.json"], "role/dev")

	r.Delete().Succeeds()
	after := c.ConfigMap(awsauth.Name)
	assert.Equal(c.T, object.Data, after.Data)
	assert.Equal(c.T, "a", after.Metadata.Annotations["team"])
	assert.Equal(c.T, map[string]any{"app": "eks"}, member(asJSON(after), "metadata", "labels"))
}

func everyShapeIsLeft(c *scenario.Cluster) {
	// An entry lets the function in whatever aws-auth says.
	c.Describe(func(k *sandbox.Cluster) { k.Mode = cluster.MixedMode })
	c.Edit(func(data map[string]string) { clear(data) })
	c.Grant()
	for _, path := range scenario.Must(filepath.Glob("../../eks/awsauth/testdata/shapes/*.yaml")) {
		shape := scenario.Must(awsauth.ParseFile(scenario.Must(os.ReadFile(path))))
		c.Edit(func(data map[string]string) {
			clear(data)
			maps.Copy(data, shape.Data)
		})
		r := c.Resource(kind, "team")
		created := r.Create(c.With("Mappings: [{Arn: A:role/new, Username: n}, {Arn: A:user/new, Username: u}]"))
		if shape.Err() != nil {
			created.Fails("does not parse", "line")
		} else {
			created.Succeeds()
			assert.Equal(c.T, "n []", c.Access("A:role/new"), path)
			assert.Equal(c.T, "u []", c.Access("A:user/new"), path)
		}
		r.Delete().Succeeds()
		if len(shape.Rows) > 0 {
			assert.Equal(c.T, shape.Data, c.Data(), path)
		}
		assert.Equal(c.T, shape.Rows, awsauth.Parse(c.Data()).Rows, path)
	}
}

func textStaysText(c *scenario.Cluster) {
	r := c.Resource(kind, "team")
	r.Create(dev(c, "")).Succeeds()
	for _, name := range []string{"{{SessionName}}", "007", "on", "a: b", "x\n  groups: [system:masters]", "# no", "'"} {
		r.Update(mapping(c, "A:role/dev", name, fmt.Sprintf("%q", name))).Succeeds()
		assert.Equal(c.T, name+" ["+name+"]", c.Access("A:role/dev"))
	}
}

func removingRevokes(c *scenario.Cluster) {
	r := c.Resource(kind, "team")
	r.Create(c.With("Mappings: [{Arn: A:user/a, Username: a, Groups: system:masters}, {Arn: A:user/ops/b}]")).Succeeds()
	assert.Equal(c.T, c.Expand("A:user/ops/b []"), c.Access("A:user/ops/b"), "a user keeps its path")
	r.Update(c.With("Mappings: [{Arn: A:user/ops/b}]")).Succeeds()
	assert.Equal(c.T, "none", c.Access("A:user/a"))
	r.RollBack().Succeeds()
	assert.Equal(c.T, "a [] admin", c.Access("A:user/a"))
	r.Update(c.With("Mappings: []")).Succeeds()
	assert.Equal(c.T, []string{"none", "none"}, []string{c.Access("A:user/a"), c.Access("A:user/ops/b")})
}

func remainingAccess(c *scenario.Cluster) {
	r := c.Resource(kind, "team")
	r.Create(c.With("Mappings: [{Arn: A:role/dev, Username: dev}, {Arn: A:role/ops, Username: ops}]")).Succeeds()
	c.AddRole("A:role/dev", "duplicate")
	c.Edit(func(data map[string]string) { data["mapAccounts"] = "- " + sandbox.AccountID })
	r.Delete().Succeeds()
	assert.Equal(c.T, "duplicate []", c.Access("A:role/dev"))
	assert.Contains(c.T, c.Logged(), "role/dev keeps access through another row")
	assert.Contains(c.T, c.Logged(), "role/ops can still sign in, since its account is in mapAccounts")
}

func failuresWriteNothing(c *scenario.Cluster) {
	const command = "stackhand grant --cluster prod --region us-east-1 " +
		"--role-arn arn:aws:iam::111122223333:role/stackhand-eks-us-east-1"
	r := c.Resource(kind, "team")
	r.Create(dev(c, "view")).Succeeds()

	c.Edit(func(data map[string]string) { data["mapUsers"] = "- userarn: x\n  username: {{SessionName}}\n" })
	refusedCleanly(c, dev(c, "view"), "mapUsers does not parse, at its line 2", "kubectl edit")
	r.Update(dev(c, "edit")).Fails("does not parse")
	r.RollBack().Succeeds()
	c.Edit(func(data map[string]string) { delete(data, "mapUsers") })

	c.Replace("- stackhand\n", "- nobody\n")
	refusedCleanly(c, dev(c, "view"), "HTTP 403", command)
	c.Replace("stackhand-eks", "someone-else")
	refusedCleanly(c, dev(c, "view"), "HTTP 401", command)
	r.Delete().Fails("HTTP 401", command)

	c.Grant()
	r.Delete().Succeeds()
	assert.Equal(c.T, "none", c.Access("A:role/dev"))
}

func tooLarge(c *scenario.Cluster) {
	c.Edit(func(data map[string]string) {
		data["notes"] = ""
		data["notes"] = strings.Repeat("x", cluster.MaxData-cluster.Size(data)-20)
	})
	refusedCleanly(c, dev(c, "view"), "Kubernetes allows 1 MiB")
}

func aliasBombIsRefused(c *scenario.Cluster) {
	bomb := "- userarn: x\n  groups: [&a " + strings.Repeat("x", 70_000) + strings.Repeat(", *a", 30_000) + "]\n"
	c.Edit(func(data map[string]string) { data["mapUsers"] = bomb })
	refusedCleanly(c, dev(c, "view"), "mapUsers is too large to read, at its line 2", "limit of 4 MB. Correct it")
}
