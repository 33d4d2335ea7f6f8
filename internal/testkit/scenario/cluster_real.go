//go:build e2e

package scenario

import (
	"testing"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/harness"
)

func clusterRunner(t *testing.T) func(*testing.T, func(*Cluster)) {
	server := harness.StartKubernetes(t)
	return func(t *testing.T, test func(*Cluster)) {
		w := New(t, sandbox.Options{ClusterUpdate: 100 * time.Millisecond})
		w.Variables[awsenv.LagVariable] = "1s" // a real server takes a moment to apply new RBAC rules
		server.Back(t, w.Account, Region, ClusterName)
		test(w.Cluster())
	}
}
