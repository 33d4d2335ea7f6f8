package shared

import (
	"maps"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
)

// roleListKey holds what the owners of a Custom::IamRole list, all of them together.
const roleListKey = listPrefix + "role"

// listing is the policies that one owner lists, by digest, since a tag has no room for ARNs.
type listing map[string]intent

type intent byte

const (
	wanted intent = '+'
	// outgoing warns others that the owner may be about to detach the policy.
	outgoing intent = '.'

	arnDigestLength = 5
)

func arnDigest(arn string) string { return stored.Digest(strings.ToLower(arn), arnDigestLength) }

// markerKey is the tag that says that Stackhand attached a policy. Only someone
// who saw the policy missing writes it, so rivals cannot contradict each other.
func markerKey(arn string) string { return markerPrefix + stored.HexDigest(arnDigest(arn), 5) }

func parseListing(tagValue string) listing {
	l := listing{}
	for _, item := range chunks(stored.ParseFields(tagValue)["p"], 1+arnDigestLength) {
		l[item[1:]] = intent(item[0])
	}
	return l
}

// tagValue renders the listing into the tag's former value.
func (l listing) tagValue(former string) string {
	items := ""
	for _, id := range slices.Sorted(maps.Keys(l)) {
		items += string(l[id]) + id
	}
	return stored.Set(former, "p", items)
}

func (l listing) has(arn string) bool   { return l[arnDigest(arn)] != 0 }
func (l listing) wants(arn string) bool { return l.has(arn) && !l.drops(arn) }
func (l listing) drops(arn string) bool { return l[arnDigest(arn)] == outgoing }

// marking returns a copy with the policies set to an intent.
func (l listing) marking(arns []string, as intent) listing {
	marked := maps.Clone(l)
	for _, arn := range arns {
		marked[arnDigest(arn)] = as
	}
	return marked
}

// listings are those of several owners.
type listings []listing

func otherListings(tags iamapi.Tags, own string) (others listings) {
	for key, value := range tags {
		if key != own && strings.HasPrefix(key, listPrefix) {
			others = append(others, parseListing(value))
		}
	}
	return others
}

func (ls listings) wants(arn string) bool {
	return slices.ContainsFunc(ls, func(l listing) bool { return l.wants(arn) })
}

func (ls listings) drops(arn string) bool {
	return slices.ContainsFunc(ls, func(l listing) bool { return l.drops(arn) })
}
