package shared

import (
	"github.com/stackhand/stackhand/internal/iam/iamapi"
)

// Tags are IAM's only storage that is as global as what they describe.
const (
	ownPrefix    = "stackhand:"
	managedKey   = iamapi.ManagedTagKey    // the role or policy is Stackhand's to change
	ownerPrefix  = ownPrefix + "owner:"    // one for each owner
	listPrefix   = ownPrefix + "lists:"    // the policies that one owner wants attached
	markerPrefix = ownPrefix + "attached:" // Stackhand attached this policy; it was not there before

	longestTagValue = 256
)

// chunks splits a run of fixed-width items.
func chunks(text string, width int) (items []string) {
	for ; len(text) >= width; text = text[width:] {
		items = append(items, text[:width])
	}
	return items
}
