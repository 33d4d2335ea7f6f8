package accessentry

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
)

// In API mode there is no aws-auth to hold the ledger, so each entry holds its own
// part in tags. Tags have no compare-and-set, hence one for each owner.
const (
	// madeTag is on each entry that Stackhand made. A migration adds its run.
	madeTag = "stackhand:entry"
	// needsTag is on an entry from its creation until it has AdminPolicy.
	needsTag = "stackhand:needs"
	// ownerTag, followed by the owner's id, is a claim.
	ownerTag = "stackhand:owner:"
	// releasedTag, followed by an owner's id, is an awsauth.Release.
	releasedTag = "stackhand:released:"
	// earlierTag says what an adopted entry gave.
	earlierTag = "stackhand:earlier"
	// overrideTag says what a migration gave in place of an owner's mapping.
	overrideTag = "stackhand:override"
	// accessTag, followed by a digest and a number, is a piece of a mapping, as
	// JSON in base64. The tags above name it by the digest.
	accessTag = "stackhand:access:"

	longestTag = 256
)

// MaxTags is how many tags EKS allows on an entry.
const MaxTags = 50

// Ours reports whether Stackhand made the entry, or has adopted it.
func (e *Entry) Ours() bool { return e != nil && e.Tags[madeTag]+e.Tags[earlierTag] != "" }

// Unfinished reports whether the entry still waits for AdminPolicy.
func (e *Entry) Unfinished() bool { return e.Tags[needsTag] != "" }

// MigrationRun names the migration that made the entry, if one did.
func (e *Entry) MigrationRun() string { return stored.ParseFields(e.Tags[madeTag])["run"] }

// SetMigrationRun tags an entry that is yet to be created with the migration that makes it.
func (e *Entry) SetMigrationRun(run string) { e.Tags[madeTag] = stored.Set("", "run", run) }

// leaving reports whether an owner has said that it is about to let go.
func (e *Entry) leaving(owner string) bool {
	return e != nil && stored.ParseFields(e.Tags[ownerTag+owner])["leaving"] != ""
}

func order(tag string) int {
	n, _ := strconv.Atoi(stored.ParseFields(tag)["order"])
	return n
}

// Holding says who owns the entry, which may be nil.
func (e *Entry) Holding() (h awsauth.Holding) {
	if e == nil {
		return h
	}
	h.Earlier, h.Released = e.readAccess(e.Tags[earlierTag]), map[string]awsauth.Release{}
	for key, value := range e.Tags {
		f := stored.ParseFields(value)
		if owner, isRelease := strings.CutPrefix(key, releasedTag); isRelease {
			h.Released[owner] = awsauth.Release{Previous: f["previous"], Outranked: f["outranked"] == "true"}
		} else if owner, isClaim := strings.CutPrefix(key, ownerTag); isClaim {
			mapping := cmp.Or(e.readAccess(value), e.Mapping())
			h.Claims = append(h.Claims, awsauth.Claim{Owner: owner, Stack: f["stack"], LogicalID: f["id"], Previous: f["previous"], Mapping: *mapping})
		}
	}
	slices.SortFunc(h.Claims, func(a, b awsauth.Claim) int {
		return cmp.Or(cmp.Compare(order(e.Tags[ownerTag+a.Owner]), order(e.Tags[ownerTag+b.Owner])), cmp.Compare(a.Owner, b.Owner))
	})
	return h
}

func pieceTag(digest string, n int) string { return fmt.Sprint(accessTag, digest, ":", n) }

func (e *Entry) readAccess(tag string) *awsauth.Mapping {
	digest, encoded := stored.ParseFields(tag)["gives"], ""
	for n := 0; e.Tags[pieceTag(digest, n)] != ""; n++ {
		encoded += e.Tags[pieceTag(digest, n)]
	}
	var m awsauth.Mapping
	if raw, _ := base64.StdEncoding.DecodeString(encoded); json.Unmarshal(raw, &m) != nil {
		return nil
	}
	m.ARN = e.ARN
	return &m
}

func encodeAccess(m awsauth.Mapping) (raw []byte, digest string) {
	raw, _ = json.Marshal(awsauth.Mapping{Username: m.Username, Groups: slices.Sorted(slices.Values(m.Groups))}) // strings always encode
	return raw, stored.HexDigest(string(raw), 6)
}

// RecordOverride records that the entry gives what it does in place of a mapping.
func (e *Entry) RecordOverride(m awsauth.Mapping) {
	_, digest := encodeAccess(m)
	e.Tags[overrideTag] = stored.Set(e.Tags[overrideTag], "for", digest, "gives", writeAccess(e.Tags, *e.Mapping()))
}

// settled is a mapping, or what stands in for it on this entry. Either may be nil.
func (e *Entry) settled(m *awsauth.Mapping) *awsauth.Mapping {
	if e == nil || m == nil {
		return m
	}
	if _, digest := encodeAccess(*m); digest == stored.ParseFields(e.Tags[overrideTag])["for"] {
		return cmp.Or(e.readAccess(e.Tags[overrideTag]), m)
	}
	return m
}

func writeAccess(tags map[string]string, m awsauth.Mapping) string {
	raw, digest := encodeAccess(m)
	for n, piece := range slices.Collect(slices.Chunk(base64.StdEncoding.AppendEncode(nil, raw), longestTag)) {
		tags[pieceTag(digest, n)] = string(piece)
	}
	return digest
}

// TagsWithHolding returns tags that hold h. A claim that has not changed keeps its
// tag as it is, so that no owner writes another's.
func TagsWithHolding(current map[string]string, h awsauth.Holding) map[string]string {
	tags, last, standIn := map[string]string{}, 0, accessTag+stored.ParseFields(current[overrideTag])["gives"]+":"
	for key, value := range current {
		if strings.HasPrefix(key, ownerTag) {
			last = max(last, order(value))
		} else if strings.HasPrefix(key, standIn) || key != earlierTag && !strings.HasPrefix(key, accessTag) && !strings.HasPrefix(key, releasedTag) {
			tags[key] = value
		}
	}
	for owner, r := range h.Released {
		tags[releasedTag+owner] = stored.Set(current[releasedTag+owner], "previous", r.Previous, "outranked", strconv.FormatBool(r.Outranked))
	}
	if !h.Ours() {
		return tags
	}
	for i, claim := range h.Claims {
		key, digest := ownerTag+claim.Owner, writeAccess(tags, claim.Mapping)
		if tags[key] = current[key]; stored.ParseFields(tags[key])["gives"] != digest {
			last++
			place := last
			if i == 0 && len(h.Claims) > 1 && current[key] == "" { // it comes back outranked
				place = 0
			}
			tags[key] = stored.Set(tags[key], "stack", claim.Stack, "id", claim.LogicalID, "gives", digest, "previous", claim.Previous, "order", strconv.Itoa(place))
		}
	}
	if h.Earlier != nil {
		tags[earlierTag] = stored.Set(current[earlierTag], "gives", writeAccess(tags, *h.Earlier))
	}
	return tags
}

// tagChanges is what to set and what to remove, to get from one set of tags to another.
func tagChanges(from, to map[string]string) (set map[string]string, remove []string) {
	set = maps.Clone(to)
	maps.DeleteFunc(set, func(key, value string) bool { was, there := from[key]; return there && was == value })
	for _, key := range slices.Sorted(maps.Keys(from)) {
		if _, kept := to[key]; !kept {
			remove = append(remove, key)
		}
	}
	return set, remove
}
