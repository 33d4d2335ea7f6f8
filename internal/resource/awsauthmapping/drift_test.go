package awsauthmapping_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/resource/awsauthmapping"
	"github.com/stackhand/stackhand/internal/testkit/scenario"

	"github.com/aws/aws-sdk-go-v2/service/eks"
)

func createdAtRest(c *scenario.Cluster, stack, properties string) *scenario.Resource {
	r := c.Resource(kind, stack)
	r.Create(properties).Succeeds()
	r.AtRest()
	return r
}

func driftAndRepair(c *scenario.Cluster) {
	createdAtRest(c, "team", dev(c, "view"))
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
	const metric = `"_aws":\{"Timestamp":\d+,"CloudWatchMetrics":\[\{"Namespace":"Stackhand"`
	assert.Regexp(c.T, `"ClusterName":"prod","Drifted":1,`+metric, c.Logged())

	assert.Equal(c.T, 1, drift(c, true).Repaired)
	assert.Equal(c.T, []string{"dev [view]", "other []"}, []string{c.Access("A:role/dev"), c.Access("A:role/other")})
	assert.Empty(c.T, drift(c, false).Changes)
}

func TestDriftOfEntries(t *testing.T) {
	withEntries(t, func(c *scenario.Cluster, mode cluster.Mode) {
		createdAtRest(c, "team", dev(c, "view"))
		migrate(c, mode)
		assert.False(c.T, drift(c, false).Drifted)
		scenario.Must(c.API.EKS.UpdateAccessEntry(c.T.Context(), &eks.UpdateAccessEntryInput{
			Username:    new("dev"),
			ClusterName: &c.API.Name, PrincipalArn: new(c.Expand("A:role/teams/dev")), KubernetesGroups: []string{"wider"},
		}))
		report := drift(c, true)
		assert.Equal(c.T, []awsauth.Difference{{
			Cluster: "prod", Where: "access entry", Principal: c.Expand("A:role/teams/dev"), Change: "changed", Ours: true,
			Before: `username "dev" with groups ["view"]`, After: `username "dev" with groups ["wider"]`,
		}}, report.Changes)
		assert.Equal(c.T, "dev [view]", c.Access("A:role/dev"))
	})
}
