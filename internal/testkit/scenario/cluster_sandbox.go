//go:build !e2e

package scenario

import (
	"testing"
	"time"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

func clusterRunner(*testing.T) func(*testing.T, func(*Cluster)) {
	return func(t *testing.T, test func(*Cluster)) {
		t.Parallel()
		opts := sandbox.Options{Latency: 10 * time.Millisecond, Jitter: 10 * time.Millisecond, ClusterUpdate: time.Minute}
		Run(t, opts, func(w *World) { test(w.Cluster()) })
	}
}
