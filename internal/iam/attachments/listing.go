package attachments

import (
	"maps"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
)

const (
	// listingPrefix begins the tag with the policies that one owner wants attached.
	listingPrefix = iamapi.OwnTagPrefix + "lists:"
	// markerPrefix begins the tag that says that Stackhand attached a policy. Only someone
	// who saw the policy missing writes it, so rivals cannot contradict each other.
	markerPrefix = iamapi.OwnTagPrefix + "attached:"

	// RoleKey is the listing of a Custom::IamRole. All its owners share it, since any owner's Update wins.
	RoleKey = listingPrefix + "role"

	arnDigestLength = 5
	longestTagValue = 256
)

// Listing is the policies that one owner lists, by digest, since a tag has no room for ARNs.
type Listing map[string]intent

type intent byte

const (
	wanted intent = '+'
	// outgoing warns others that the owner may be about to detach the policy.
	outgoing intent = '.'
)

func arnDigest(arn string) string { return stored.Digest(strings.ToLower(arn), arnDigestLength) }

func markerKeyOfDigest(digest string) string { return markerPrefix + stored.HexDigest(digest, 5) }

func markerKey(arn string) string { return markerKeyOfDigest(arnDigest(arn)) }

func hasMarker(tags iamapi.Tags, arn string) bool { return tags[markerKey(arn)] != "" }

// missingMarkers are the markers that the policies need and the tags lack.
func missingMarkers(tags iamapi.Tags, arns []string) iamapi.Tags {
	markers := iamapi.Tags{}
	for _, arn := range arns {
		if !hasMarker(tags, arn) {
			markers[markerKey(arn)] = stored.Set("")
		}
	}
	return markers
}

// TagsOfNewRole say what will be attached to a Custom::IamRole that is about to be made.
func TagsOfNewRole(arns []string) iamapi.Tags {
	tags := missingMarkers(nil, arns)
	if len(arns) > 0 {
		tags[RoleKey] = Listing{}.with(arns, wanted).tagValue("")
	}
	return tags
}

// ListingIn reads the listing under one key of a role's tags.
func ListingIn(tags iamapi.Tags, key string) Listing {
	listing := Listing{}
	for _, item := range lists.Chunks(tags.Field(key, "p"), 1+arnDigestLength) {
		listing[item[1:]] = intent(item[0])
	}
	return listing
}

// tagValue renders the listing into the tag's former value.
func (l Listing) tagValue(former string) string {
	var items strings.Builder
	for _, digest := range slices.Sorted(maps.Keys(l)) {
		items.WriteString(string(l[digest]) + digest)
	}
	return stored.Set(former, "p", items.String())
}

// Has reports whether a policy is listed, as wanted or as outgoing.
func (l Listing) Has(arn string) bool { return l[arnDigest(arn)] != 0 }

// Wants reports whether a policy is listed, and not outgoing.
func (l Listing) Wants(arn string) bool { return l.Has(arn) && !l.drops(arn) }

func (l Listing) drops(arn string) bool { return l[arnDigest(arn)] == outgoing }

// with returns a copy in which the policies have an intent.
func (l Listing) with(arns []string, as intent) Listing {
	changed := maps.Clone(l)
	for _, arn := range arns {
		changed[arnDigest(arn)] = as
	}
	return changed
}

// Listings are those of several owners.
type Listings []Listing

// OtherListings reads every listing in a role's tags but the one under ownKey.
func OtherListings(tags iamapi.Tags, ownKey string) Listings {
	var others Listings
	for key := range tags {
		if key != ownKey && strings.HasPrefix(key, listingPrefix) {
			others = append(others, ListingIn(tags, key))
		}
	}
	return others
}

// Want reports whether any of them wants a policy.
func (ls Listings) Want(arn string) bool {
	return slices.ContainsFunc(ls, func(l Listing) bool { return l.Wants(arn) })
}

func (ls Listings) wantDigest(digest string) bool {
	return slices.ContainsFunc(ls, func(l Listing) bool { return l[digest] == wanted })
}

func (ls Listings) drop(arn string) bool {
	return slices.ContainsFunc(ls, func(l Listing) bool { return l.drops(arn) })
}
