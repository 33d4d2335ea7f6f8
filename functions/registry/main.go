// The registry function registers CloudFormation resource types, hooks and modules.
package main

import (
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/resource/registertype"
)

func main() { provider.Main(registertype.Type, provider.CheckDrift, provider.Release, provider.Doctor) }
