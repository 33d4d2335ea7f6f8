package accessentry

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
)

// A mapping is too long for one tag, so it is kept as JSON in base64, in numbered pieces under a
// digest. Its policies have pieces of their own: a release that knows no policies rewrites the
// pieces of the username and groups, but keeps the tags and fields that it does not know.
const (
	accessTag   = "stackhand:access:"
	policiesTag = "stackhand:policies:"

	// policiesField, in a tag that names a mapping, is the digest of its policies.
	policiesField = "with"
	// noPolicies is that field in a claim that was made in the knowledge of another's policies.
	noPolicies = "none"

	// ec2Group records the type EC2. No entry can carry it, so a release that does not know
	// the type leaves the entry alone, where it would otherwise repair it into a hybrid node's.
	ec2Group = "system:stackhand:ec2"

	longestTag = 256
)

func pieceTag(prefix, digest string, n int) string { return fmt.Sprint(prefix, digest, ":", n) }

func writePieces(tags map[string]string, prefix, digest string, raw []byte) {
	encoded := base64.StdEncoding.AppendEncode(nil, raw)
	for n, piece := range slices.Collect(slices.Chunk(encoded, longestTag)) {
		tags[pieceTag(prefix, digest, n)] = string(piece)
	}
}

// readPieces reports whether the pieces are whole.
func readPieces(tags map[string]string, prefix, digest string, into any) bool {
	var encoded strings.Builder
	for n := 0; tags[pieceTag(prefix, digest, n)] != ""; n++ {
		encoded.WriteString(tags[pieceTag(prefix, digest, n)])
	}
	raw, _ := base64.StdEncoding.DecodeString(encoded.String())
	return json.Unmarshal(raw, into) == nil
}

// digests name the two parts of a mapping. That of the policies is empty if there are none.
type digests struct{ access, policies string }

func digestsIn(tag string) digests {
	fields := stored.ParseFields(tag)
	if fields[policiesField] == noPolicies {
		return digests{access: fields["gives"]}
	}
	return digests{access: fields["gives"], policies: fields[policiesField]}
}

func digestsOf(m awsauth.Mapping) digests {
	_, access := encodeAccess(m)
	_, policies := encodePolicies(m)
	return digests{access: access, policies: policies}
}

// setIn returns a tag's value that names the mapping.
func (d digests) setIn(tag string) string {
	return stored.Set(tag, "gives", d.access, policiesField, d.policies)
}

// namePiece reports whether a tag's key is that of one of the mapping's pieces.
func (d digests) namePiece(key string) bool {
	return strings.HasPrefix(key, accessTag+d.access+":") || strings.HasPrefix(key, policiesTag+d.policies+":")
}

func isPiece(key string) bool {
	return strings.HasPrefix(key, accessTag) || strings.HasPrefix(key, policiesTag)
}

// encodeAccess has system:masters for AdminPolicy, so that a release that knows no policies keeps that one.
func encodeAccess(m awsauth.Mapping) (raw []byte, digest string) {
	groups := slices.Clone(m.AdminAsGroup().Groups)
	if m.EC2 {
		groups = append(groups, ec2Group)
	}
	slices.Sort(groups)
	raw, _ = json.Marshal(awsauth.Mapping{Username: m.Username, Groups: groups}) // strings always encode
	return raw, stored.HexDigest(string(raw), 6)
}

func encodePolicies(m awsauth.Mapping) (raw []byte, digest string) {
	if len(m.Policies) == 0 {
		return nil, ""
	}
	raw, _ = json.Marshal(m.Policies.Sorted()) // strings always encode
	return raw, stored.HexDigest(string(raw), 6)
}

// writeAccess adds the pieces of a mapping to tags.
func writeAccess(tags map[string]string, m awsauth.Mapping) digests {
	access, accessDigest := encodeAccess(m)
	writePieces(tags, accessTag, accessDigest, access)
	policies, policiesDigest := encodePolicies(m)
	writePieces(tags, policiesTag, policiesDigest, policies)
	return digests{access: accessDigest, policies: policiesDigest}
}

// readAccess returns the mapping that a tag's value names, or nil.
func (e *Entry) readAccess(tag string) *awsauth.Mapping {
	named := digestsIn(tag)
	var m awsauth.Mapping
	if !readPieces(e.Tags, accessTag, named.access, &m) {
		return nil
	}
	if named.policies != "" && !readPieces(e.Tags, policiesTag, named.policies, &m.Policies) {
		return nil
	}
	m.ARN = e.ARN
	m.EC2 = m.InGroup(ec2Group)
	adminByPolicy := slices.ContainsFunc(m.Policies, awsauth.AccessPolicy.MakesAdmin)
	m.Groups = slices.DeleteFunc(m.Groups, func(group string) bool {
		return group == ec2Group || adminByPolicy && group == awsauth.Masters
	})
	return &m
}

// recordedPolicyNames lists the policies in any pieces, even those that no claim names any
// more. An update removes those last, so one that is cut off still knows what to take away.
func recordedPolicyNames(tags map[string]string) []string {
	var names []string
	for key := range tags {
		rest, ofPolicies := strings.CutPrefix(key, policiesTag)
		digest, isFirst := strings.CutSuffix(rest, ":0")
		var policies awsauth.AccessPolicies
		if ofPolicies && isFirst && readPieces(tags, policiesTag, digest, &policies) {
			names = append(names, policies.Names()...)
		}
	}
	return names
}
