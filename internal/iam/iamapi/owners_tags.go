package iamapi

import (
	"strings"

	"github.com/stackhand/stackhand/internal/ownership"
)

// Claimants reads the tags whose keys are a prefix and an owner's ID.
func (t Tags) Claimants(prefix string) []ownership.Claimant {
	var claimants []ownership.Claimant
	for _, key := range t.Keys() {
		id, isClaim := strings.CutPrefix(key, prefix)
		if !isClaim {
			continue
		}
		claimants = append(claimants, ownership.Claimant{
			ID:        id,
			StackName: t.Field(key, "stack"),
			LogicalID: t.Field(key, "id"),
			Region:    t.Field(key, "region"),
		})
	}
	return claimants
}
