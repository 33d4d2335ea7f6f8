package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/eks/migration"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const instanceIDNodes = "testdata/instance-id-nodes.yaml"

func TestPlanOfAPatchSaysWhatIsLostAndWhatItCouldNotCheck(t *testing.T) {
	output := stackhand(t, exitOK, "plan", "--aws-auth", instanceIDNodes)
	assert.Regexp(t, `role/build-nodes .* EC2 node .*remote networks were not checked.*system:bootstrappers`, output)
	assert.Regexp(t, `role/platform .* and cluster admin .*no longer in system:masters`, output)
	assert.NotContains(t, output, "the same")
	assert.Contains(t, output, "the file is a patch")
	assert.Contains(t, output, "RBAC bindings")
	assert.Contains(t, output, "the cluster's creator")

	output = stackhand(t, exitError, "plan", "--aws-auth", instanceIDNodes, "--regions", "eu-west-1")
	assert.Contains(t, output, "do not go with --aws-auth")
}

func TestPlanOfAClusterNamesTheBindingsOfLostGroups(t *testing.T) {
	c := servedCluster(t)
	c.Principals("A:role/node")
	c.AddRole("A:role/node", "system:node:{{EC2PrivateDNSName}}", "system:bootstrappers", "system:nodes")
	binding := map[string]any{
		"apiVersion": "rbac.authorization.k8s.io/v1",
		"kind":       "RoleBinding",
		"metadata":   map[string]string{"name": "join", "namespace": "kube-system"},
		"roleRef":    map[string]string{"kind": "Role", "name": "joiner"},
		"subjects":   []map[string]string{{"kind": "Group", "name": "system:bootstrappers"}},
	}
	const path = "/apis/rbac.authorization.k8s.io/v1/namespaces/kube-system/rolebindings/join"
	require.NoError(t, c.API.Apply(t.Context(), path, binding, nil))

	report := decoded[migration.Report](t, onRealClock(t, exitOK, "plan", "--cluster", "prod", "-o", "json"))
	assert.Equal(t, []string{"RoleBinding kube-system/join"}, report.Lines[1].LostBindings)
	assert.Contains(t, report.Warnings, c.Expand("RoleBinding kube-system/join gives the Role joiner to "+
		"system:bootstrappers, and so does not apply to the entry of A:role/node"))
}

// servedFleet has the clusters prod, staging and, in API mode, modern.
func servedFleet(t *testing.T) *scenario.Cluster {
	c := servedCluster(t)
	c.AddRole("A:role/deleted", "gone")
	require.NoError(t, c.SeedCluster(t.Context(), scenario.Region, "staging"))
	c.EditCluster(scenario.Region, "modern", func(k *sandbox.Cluster) { k.Mode = cluster.APIMode })
	return c
}

func TestPlanOfSeveralClustersStartsWithALineForEach(t *testing.T) {
	c := servedFleet(t)
	alone := decoded[migration.Report](t, onRealClock(t, exitOK, "plan", "--cluster", "prod", "-o", "json"))

	lines := strings.Split(onRealClock(t, exitOK, "plan", "--all-clusters"), "\n")
	assert.Regexp(t, `modern +API( +-){6} +nothing to migrate$`, lines[1])
	assert.Regexp(t, `^111122223333 +us-east-1 +prod +CONFIG_MAP +1 +0 +1 +0 +0 +`+alone.Hash+` +ready$`, lines[2])
	assert.Regexp(t, `staging +CONFIG_MAP +1 +0 +0 +0 +0 +[0-9a-f]{16} +ready$`, lines[3])
	assert.Contains(t, lines, "prod of 111122223333 in us-east-1")
	assert.Contains(t, lines, "staging of 111122223333 in us-east-1")

	c.Edit(func(data map[string]string) { data["mapAccounts"] = "- 444455556666" })
	output := onRealClock(t, exitFailed, "plan", "--cluster", "prod", "--cluster", "staging")
	assert.Regexp(t, `prod .* not ready\n.*staging .*  ready\n`, output)
}

func TestPlanGoesOnPastAClusterThatItCannotRead(t *testing.T) {
	servedFleet(t)
	args := []string{"plan", "--cluster", "missing", "--cluster", "prod"}
	assert.Regexp(t, `missing( +-){7} +not read: .*does not exist`, onRealClock(t, exitFailed, args...))

	result := decoded[struct {
		Clusters []struct {
			Cluster, Error string
			Plan           *migration.Report
		}
	}](t, onRealClock(t, exitFailed, append(args, "-o", "json")...))
	require.Len(t, result.Clusters, 2)
	assert.Contains(t, result.Clusters[0].Error, "does not exist")
	assert.Nil(t, result.Clusters[0].Plan)
	assert.Equal(t, "prod", result.Clusters[1].Cluster)
	assert.Len(t, result.Clusters[1].Plan.Lines, 2)

	assert.Contains(t, onRealClock(t, exitError, "plan", "--cluster", "missing"), "does not exist")
}
