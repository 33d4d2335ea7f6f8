package awsauthmapping_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func checkByName(c *scenario.Cluster, more string) provider.DriftReport {
	return scenario.Must(scenario.Act[provider.DriftReport](c.World, "eks", c.With("Action: CheckDrift\n"+more)))
}

func TestTheClusterAndItsRecordsReportAnEditOnce(t *testing.T) {
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		c := w.Cluster()
		r := c.Resource(kind, "team")
		r.Create(dev(c, "view")).Succeeds()
		r.AtRest()
		c.Replace("- view", "- edit")
		report := checkByName(c, "")
		assert.Len(t, report.Changes, 1)
		assert.Equal(t, 1, report.Checked)
		assert.Equal(t, 1, checkByName(c, "Repair: true").Repaired)
	})
}

func TestACheckByClusterNameSeesADeletedEntry(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		c.Principals("A:role/teams/dev")
		r := c.Resource(kind, "team")
		r.Create(dev(c, "view")).Succeeds()
		migrate(c, cluster.APIMode)
		r.AtRest()
		c.DeleteEntry("A:role/teams/dev")
		report := checkByName(c, "Repair: true")
		require.Len(c.T, report.Changes, 1)
		assert.Equal(c.T, provider.Removed, report.Changes[0].Change)
		assert.Contains(c.T, c.Logged(), `"ClusterName":"prod","Drifted":1`)
		assert.NotEmpty(c.T, c.Entry("A:role/teams/dev"))
	})
}

func TestAMigrationIsListedAsNotChecked(t *testing.T) {
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		c := w.Cluster()
		r := c.Resource("Custom::AccessEntryMigration", "migration")
		r.Create(c.With("")).Succeeds()
		r.AtRest()
		report := r.RepairDrift()
		require.Len(w.T, report.NotChecked, 1)
		assert.Contains(t, report.NotChecked[0].Reason, "never migrate")
	})
}
