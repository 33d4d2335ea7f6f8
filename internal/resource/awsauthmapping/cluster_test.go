package awsauthmapping_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/resource/awsauthmapping"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const (
	kind       = "Custom::AwsAuthMapping"
	nodeName   = "system:node:{{EC2PrivateDNSName}}"
	linuxNode  = nodeName + " [system:bootstrappers system:nodes]"
	updateAuth = "kubernetes:Update aws-auth"
)

// mapping declares one principal.
func mapping(c *scenario.Cluster, arn, username, groups string, more ...string) string {
	return c.With(fmt.Sprintf("Mappings: [{Arn: %q, Username: %q, Groups: [%s]}]\n%s", arn, username, groups, strings.Join(more, "\n")))
}

func dev(c *scenario.Cluster, groups string, more ...string) string {
	return mapping(c, "A:role/dev", "dev", groups, more...)
}

func drift(c *scenario.Cluster, repair bool) awsauthmapping.Report {
	return scenario.Must(scenario.Act[awsauthmapping.Report](c.World, "eks", c.With(fmt.Sprint("Action: CheckDrift\nRepair: ", repair))))
}

// refusedCleanly creates a resource that must fail, change nothing, and be deleted by the rollback.
func refusedCleanly(c *scenario.Cluster, properties string, reason ...string) {
	c.T.Helper()
	r, before := c.Resource(kind, "refused"), c.State()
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
		"a result over 1 MiB is refused":                        tooLarge,
	})
}

func onlyOurRowsChange(c *scenario.Cluster) {
	c.AddRole("A:role/node", nodeName, "system:bootstrappers", "system:nodes")
	c.Edit(func(data map[string]string) { data["mapRoles"] += "# the end\n"; data["notes"] = "kept" })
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
		c.Edit(func(data map[string]string) { clear(data); maps.Copy(data, shape.Data) })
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

func sharingAndRenaming(c *scenario.Cluster) {
	a, b := c.Resource(kind, "a"), c.Resource(kind, "b")
	a.Create(dev(c, "x, y")).Succeeds()
	b.Create(mapping(c, "A:role/path/DEV", "dev", "y, x")).Succeeds()
	assert.LessOrEqual(c.T, strings.Count(strings.ToLower(c.Data()["mapRoles"]), "role/dev"), 1)
	a.Delete().Succeeds()
	assert.Equal(c.T, "dev [x y]", c.Access("A:role/dev"))

	renamed := c.Resource(kind, "b/Renamed")
	renamed.Create(dev(c, "z")).Succeeds()
	assert.Equal(c.T, "dev [z]", c.Access("A:role/dev"))
	renamed.Delete().Succeeds()
	assert.Equal(c.T, "dev [x y]", c.Access("A:role/dev"), "the rename was rolled back")
	renamed.Create(dev(c, "z")).Succeeds()
	b.Delete().Succeeds()
	assert.Equal(c.T, "dev [z]", c.Access("A:role/dev"), "the rename went through")
	renamed.Delete().Succeeds()
	assert.Equal(c.T, "none", c.Access("A:role/dev"))
}

func lostRaceIsRecomputed(c *scenario.Cluster) {
	c.On(updateAuth, func(n int, _ sandbox.Call) sandbox.Fault {
		if n == 1 {
			c.AddRole("A:role/rival", "rival")
		}
		return sandbox.Fault{}
	})
	c.Resource(kind, "a").Create(dev(c, "view")).Succeeds()
	assert.Equal(c.T, []string{"dev [view]", "rival []"}, []string{c.Access("A:role/dev"), c.Access("A:role/rival")})

	// The same when there is no aws-auth, and another writer creates it first.
	c.Describe(func(k *sandbox.Cluster) { k.Mode = cluster.MixedMode })
	for _, name := range []string{awsauth.Name, awsauth.LastHandledName} {
		require.NoError(c.T, c.API.Delete(c.T.Context(), c.ConfigMap(name)))
	}
	c.Grant()
	c.On("kubernetes:Patch aws-auth", func(int, sandbox.Call) sandbox.Fault {
		c.AddRole("A:role/first", "first")
		return sandbox.Fault{}
	})
	c.Resource(kind, "b").Create(dev(c, "edit")).Succeeds()
	assert.Equal(c.T, []string{"dev [edit]", "first []"}, []string{c.Access("A:role/dev"), c.Access("A:role/first")})
}

func fiftyStacks(c *scenario.Cluster) {
	stacks, nodes := 50, 20
	if testing.Short() {
		stacks, nodes = 8, 4
	}
	var eks sync.WaitGroup
	eks.Go(func() {
		for i := range nodes {
			c.AddRole(fmt.Sprint("A:role/node", i), nodeName, "system:bootstrappers", "system:nodes")
			c.Pass(40 * c.Options().Latency)
		}
	})
	resources := make([]*scenario.Resource, stacks)
	scenario.Together(stacks, func(i int) {
		resources[i] = c.Resource(kind, fmt.Sprint("team", i))
		resources[i].Create(c.With(fmt.Sprintf("Mappings: [{Arn: A:role/team%d, Username: team%[1]d}, {Arn: A:role/shared, Username: shared}]", i))).Succeeds()
	})
	eks.Wait()
	for i := range stacks {
		assert.Equal(c.T, fmt.Sprintf("team%d []", i), c.Access(fmt.Sprint("A:role/team", i)))
	}
	assert.Len(c.T, scenario.Must(awsauth.LedgerOf(c.ConfigMap(awsauth.Name))).Holdings[c.Expand("A:role/shared")].Claims, stacks)

	scenario.Together(stacks, func(i int) { resources[i].Delete().Succeeds() })
	assert.Len(c.T, awsauth.Parse(c.Data()).Rows, 1+nodes, "the function's row and the nodes'")
	for i := range nodes {
		assert.Equal(c.T, linuxNode, c.Access(fmt.Sprint("A:role/node", i)))
	}
}

func repeatAndClash(c *scenario.Cluster) {
	r := c.Resource(kind, "pipeline/Ci")
	r.Create(dev(c, "a, b")).Succeeds()
	assert.Empty(c.T, c.Writes(func() { r.Update(dev(c, "b, a")).Succeeds() }))
	refusedCleanly(c, dev(c, "admin"), "Ci of the stack pipeline", `["admin"]`, `["a" "b"]`)
	refusedCleanly(c, c.With("Mappings: [{Arn: A:role/x, Groups: a}, {Arn: A:role/p/X, Groups: b}]"), "Mappings[1]", "a second time")
}

func protectedRow(c *scenario.Cluster) {
	c.AddRole("A:role/Dev", "dev", "view")
	c.Edit(func(data map[string]string) {
		data["mapUsers"] = c.Expand("- {userarn: 'A:role/odd', username: odd}\n")
	})
	before := c.Data()
	for _, spelling := range []string{"A:role/Dev", "A:role/dev", "A:role/a/path/DEV", " A:role/Dev "} {
		refusedCleanly(c, mapping(c, spelling, "dev", "system:masters"), "Stackhand did not write", `["view"]`, `["system:masters"]`, "Adopt")
	}
	refusedCleanly(c, mapping(c, "A:role/odd", "other", ""), "Stackhand did not write")

	r := c.Resource(kind, "same")
	r.Create(dev(c, "view")).Succeeds()
	r.Update(dev(c, "edit")).Fails("Stackhand did not write")
	r.RollBack().Succeeds()
	r.Delete().Succeeds()
	assert.Equal(c.T, before, c.Data())
}

func adoptedRow(c *scenario.Cluster) {
	c.Edit(func(data map[string]string) {
		data["mapRoles"] += c.Expand("- rolearn: A:role/dev # asked for by finance\n  username: old\n  userid: 7\n")
	})
	before, r := c.Data(), c.Resource(kind, "team")
	r.Create(dev(c, "view", "Adopt: true")).Succeeds()
	r.Update(dev(c, "edit")).Succeeds()
	assert.Equal(c.T, "dev [edit]", c.Access("A:role/dev"))
	r.Delete().Succeeds()
	assert.Equal(c.T, before, c.Data())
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

func ownershipSurvives(c *scenario.Cluster) {
	r := c.Resource(kind, "team")
	r.Create(dev(c, "view")).Succeeds()
	replaced := c.ConfigMap(awsauth.Name)
	replaced.Metadata.Annotations = nil
	scenario.Must(c.API.Save(c.T.Context(), replaced))
	c.AddRole("A:role/other", "other")

	refusedCleanly(c, dev(c, "edit"), "of the stack team")
	r.Delete().Succeeds()
	assert.Equal(c.T, []string{"none", "other []"}, []string{c.Access("A:role/dev"), c.Access("A:role/other")})
	assert.Contains(c.T, c.Logged(), "owners were recovered")
	assert.Regexp(c.T, `changed outside Stackhand.*role/other","change":"added"`, c.Logged())
}

func driftAndRepair(c *scenario.Cluster) {
	c.Resource(kind, "team").Create(dev(c, "view")).Succeeds()
	assert.Equal(c.T, awsauthmapping.Report{Changes: []awsauth.Difference{}}, drift(c, false))

	c.AddRole("A:role/other", "other")
	report := drift(c, true)
	assert.False(c.T, report.Drifted)
	assert.Len(c.T, report.Changes, 1)

	c.Replace("- view", "- system:masters")
	assert.Empty(c.T, c.Writes(func() { report = drift(c, false) }))
	assert.True(c.T, report.Drifted)
	assert.Equal(c.T, awsauth.Difference{
		Cluster: "prod", Where: "mapRoles", Principal: c.Expand("A:role/dev"), Change: "changed", Ours: true,
		Before: `username "dev" with groups ["view"]`, After: `username "dev" with groups ["system:masters"]`,
	}, report.Changes[0])
	assert.Regexp(c.T, `"ClusterName":"prod","Drifted":1,"_aws":\{"Timestamp":\d+,"CloudWatchMetrics":\[\{"Namespace":"Stackhand"`, c.Logged())

	assert.Equal(c.T, 1, drift(c, true).Repaired)
	assert.Equal(c.T, []string{"dev [view]", "other []"}, []string{c.Access("A:role/dev"), c.Access("A:role/other")})
	assert.Empty(c.T, drift(c, false).Changes)
}

func failuresWriteNothing(c *scenario.Cluster) {
	const command = "stackhand grant --cluster prod --region us-east-1 --role-arn arn:aws:iam::111122223333:role/stackhand-eks-us-east-1"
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

func removalRollsBack(c *scenario.Cluster) {
	c.AddRole("A:role/dev", "dev", "system:masters")
	a, b, nothing := c.Resource(kind, "a"), c.Resource(kind, "b"), c.With("Mappings: []")
	a.Create(dev(c, "view", "Adopt: true")).Succeeds()
	a.Update(dev(c, "view")).Succeeds()
	a.Update(nothing).Succeeds()
	assert.Equal(c.T, "dev [] admin", c.Access("A:role/dev"))
	a.RollBack().Succeeds()
	assert.Equal(c.T, "dev [view]", c.Access("A:role/dev"))

	b.Create(dev(c, "edit", "Adopt: true")).Succeeds()
	a.Update(nothing).Succeeds()
	a.RollBack().Succeeds()
	assert.Equal(c.T, "dev [edit]", c.Access("A:role/dev"), "it comes back outranked")
	b.Delete().Succeeds()
	assert.Equal(c.T, "dev [view]", c.Access("A:role/dev"))
	a.Update(nothing).Succeeds()
	a.Delete().Succeeds()
	assert.Empty(c.T, scenario.Must(awsauth.LedgerOf(c.ConfigMap(awsauth.Name))).Holdings)
}
