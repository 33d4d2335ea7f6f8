//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/harness"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// The resources' own tests reach the real server through the sandbox. Here the
// built function connects to it directly.
func TestTheBuiltFunctionReachesARealAPIServer(t *testing.T) {
	w := newWorld(t)
	server := harness.StartKubernetes(t)
	w.Variables[awsenv.LagVariable] = "2s"
	server.Back(t, w.Account, scenario.Region, scenario.ClusterName)
	c := w.Cluster()
	before := c.Data()
	c.Describe(func(k *sandbox.Cluster) {
		k.Endpoint = "https://" + server.Address
		k.Authority = server.Authority
	})

	s := w.NewStack("team", scenario.Region)
	w.deploy(s, "team-access.yaml", "CREATE_COMPLETE", "", nil)
	w.deploy(s, "team-access.yaml", "UPDATE_ROLLBACK_COMPLETE", "Team", map[string]string{"DeveloperGroups": "wider"})
	assert.Contains(t, c.Data()["mapRoles"], "payments-view")
	assert.NotContains(t, c.Data()["mapRoles"], "wider")
	scenario.Must(s.Delete(t.Context()))
	assert.Equal(t, before, c.Data())
}
