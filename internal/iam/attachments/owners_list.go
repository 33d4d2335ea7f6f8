package attachments

import (
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/ownership"
)

// Owners lists the Custom::IamPolicyAttachments in a role's tags. Those of the first release have only an ID.
func Owners(tags iamapi.Tags) []ownership.Claimant {
	return tags.Without(RoleKey).Claimants(listingPrefix)
}
