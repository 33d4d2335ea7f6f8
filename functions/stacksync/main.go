// The stacksync function keeps stacks in step with Git, S3 or an OCI registry.
package main

import (
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/resource/stacksync"
)

func main() { provider.Main(stacksync.Type, stacksync.Sync, provider.Release, stacksync.Doctor) }
