package attachments

import (
	"strings"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/ownership"
)

// Names say whose a listing is, for messages. The listing that a role's owners share has none.
type Names struct{ Stack, LogicalID, Region string }

func (n Names) into(tagValue string) string {
	return stored.Set(tagValue, "stack", stored.Clip(n.Stack), "id", stored.Clip(n.LogicalID), "region", n.Region)
}

// listingValue renders the owner's listing into the tag's former value. The names are no reason
// to write, and they give way to the policies where a tag has no room for both.
func (w Wanted) listingValue(l Listing, former string) string {
	value := l.tagValue(former)
	if value == former {
		return former
	}
	if named := w.Names.into(value); len(named) <= longestTagValue {
		return named
	}
	return Names{}.into(value)
}

// warnOfOutlived names the owners for whose sake an outgoing policy stays attached.
func (p *planner) warnOfOutlived() {
	role := p.facts.Role
	for _, arn := range lists.Filter(p.facts.Outgoing, role.IsAttached) {
		staysAnyway := !p.want.Exclusive && !hasMarker(role.Tags, arn)
		others := ownersWanting(role.Tags, p.want.Key, arn)
		if staysAnyway || len(others) == 0 {
			continue
		}
		p.Warnf("%s", ownership.OutlivedWarning("the policy "+arn+" on the role "+p.want.RoleName, others))
	}
}

// ownersWanting names the owners of the listings, but for ownKey's, that want a policy.
func ownersWanting(tags iamapi.Tags, ownKey, arn string) []string {
	var names []string
	for _, key := range tags.Without(ownKey).Keys() {
		if strings.HasPrefix(key, listingPrefix) && ListingIn(tags, key).Wants(arn) {
			names = append(names, ownersOfListing(tags, key)...)
		}
	}
	return names
}

func ownersOfListing(tags iamapi.Tags, key string) []string {
	roleOwners := lists.Filter(tags.Keys(), func(k string) bool { return strings.HasPrefix(k, iamapi.OwnerTagPrefix) })
	if key == RoleKey && len(roleOwners) > 0 {
		return tags.OwnerNames(roleOwners...)
	}
	return tags.OwnerNames(key)
}
