// The eks function keeps who may reach a cluster: its aws-auth and its access entries.
package main

import (
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/resource/accessentrymigration"
	"github.com/stackhand/stackhand/internal/resource/awsauthmapping"
)

func main() {
	provider.Main(
		awsauthmapping.Type, awsauthmapping.CheckDrift, accessentrymigration.Type,
		provider.Release, awsauthmapping.Doctor,
	)
}
