package shared

import (
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/ownership"
)

// Owners lists the owners in the tags of a role or policy.
func Owners(tags iamapi.Tags) []ownership.Claimant { return tags.Claimants(ownerPrefix) }
