package migration_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/eks/migration"
)

const (
	bootstrappers = "system:bootstrappers"
	linuxNodeRow  = "- {rolearn: 'A:role/node', username: 'system:node:{{EC2PrivateDNSName}}', " +
		"groups: [system:bootstrappers, system:nodes]}\n"
)

func TestLostGroupsAreShownWithTheBindingsThatDependOnThem(t *testing.T) {
	facts := state(cluster.MixedMode, adminRow+linuxNodeRow+devRow).Facts
	masters := []string{awsauth.Masters}
	facts.Bindings = cluster.Bindings{
		{Name: "cluster-admin", RoleKind: "ClusterRole", RoleName: "cluster-admin", Groups: masters},
		{Name: "vault", Namespace: "tools", RoleKind: "Role", RoleName: "unseal", Groups: masters},
		{Name: "also-by-name", Groups: masters, Users: []string{"admin"}},
		{Name: "join", RoleKind: "ClusterRole", RoleName: "joiner", Groups: []string{bootstrappers}},
		{Name: "also-for-nodes", Groups: []string{bootstrappers, awsauth.Nodes}},
		{Name: "view", Groups: []string{"view"}},
	}
	got := migration.NewReport(facts, toAPI.Options)
	expect(t, got, "migrate: no longer in system:masters", "migrate: no longer in system:bootstrappers",
		"migrate: STANDARD",
		"warning: RoleBinding tools/vault gives the Role unseal to system:masters",
		"warning: ClusterRoleBinding join gives the ClusterRole joiner to system:bootstrappers")

	admin := got.Lines[0]
	assert.True(t, admin.Differs)
	assert.Equal(t, masters, admin.LostGroups)
	assert.Equal(t, []string{"RoleBinding tools/vault"}, admin.LostBindings)
	node := got.Lines[1]
	assert.True(t, node.Differs)
	assert.Equal(t, "EC2_LINUX node without system:bootstrappers", node.After)
	assert.Equal(t, []string{"ClusterRoleBinding join"}, node.LostBindings)
	assert.False(t, got.Lines[2].Differs)
}

func TestBindingsThatCannotBeReadAreAWarningIfAGroupIsLost(t *testing.T) {
	reportOf := func(rows string) migration.Report {
		facts := state(cluster.MixedMode, rows).Facts
		facts.BindingsErr = errRefused
		return migration.NewReport(facts, toMixed.Options)
	}
	expect(t, reportOf(adminRow), "migrate: system:masters", "warning: could not look for RBAC bindings")
	expect(t, reportOf(devRow), "migrate: STANDARD")
}

func TestOnlyAWSBatchsRowNamesItsSetting(t *testing.T) {
	const rows = "[{rolearn: 'A:role/AWSServiceRoleForBatch'}, {rolearn: 'A:role/AWSServiceRoleForOther'}]"
	got := report(section(awsauth.MapRoles, rows), migration.Options{})
	expect(t, got, "blocked: accessEntry.desiredState=ENABLED", "blocked: service-linked")
	assert.NotContains(t, got.Lines[1].Reason, "Batch")
}
