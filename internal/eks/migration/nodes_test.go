package migration_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/eks/migration"
)

const sessionNodeRow = "- {rolearn: 'A:role/node', username: 'system:node:{{SessionName}}', " +
	"groups: [system:bootstrappers, system:nodes]}\n"

func nodeEntry(entryType string) *accessentry.Entry {
	return &accessentry.Entry{ARN: roles + "node", Type: entryType, Username: "system:node:{{SessionName}}"}
}

func TestAnEntryThatExistsSettlesTheTypeOfNodes(t *testing.T) {
	for _, entryType := range []string{cluster.EC2, cluster.Hybrid} {
		facts := state(cluster.MixedMode, sessionNodeRow, nodeEntry(entryType)).Facts
		facts.RemoteNetworks = true
		expect(t, migration.NewReport(facts, toMixed.Options), "present: lets the nodes join")
	}
	facts := state(cluster.MixedMode, sessionNodeRow, nodeEntry(cluster.Hybrid)).Facts
	expect(t, migration.NewReport(facts, toMixed.Options), "present: an entry exists", "warning: no remote networks")
}

func TestANodeGroupWithAnEC2EntryDoesNotBlockAPIMode(t *testing.T) {
	for _, row := range []string{"", sessionNodeRow, linuxNodeRow} {
		facts := state(cluster.MixedMode, adminRow+row, nodeEntry(cluster.EC2)).Facts
		facts.NodeRoles = []cluster.NodeRole{{ARN: roles + "node", Type: cluster.Linux, UsedBy: "the node group blue"}}
		got := migration.NewReport(facts, toAPI.Options)
		assert.Empty(t, got.Obstacles, row)
		assert.Zero(t, got.Blocked, row)

		facts.NodeRoles[0].Type = cluster.Windows
		assert.NotEmpty(t, migration.NewReport(facts, toAPI.Options).Obstacles, row)
	}
	selfManaged := state(cluster.MixedMode, linuxNodeRow, nodeEntry(cluster.EC2)).Facts
	expect(t, migration.NewReport(selfManaged, toMixed.Options), "blocked: overrides the row")
}
