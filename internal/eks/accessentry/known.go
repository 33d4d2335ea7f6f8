package accessentry

import (
	"maps"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
)

// Known is what a drift check knows of an entry from elsewhere than its tags, which can be deleted.
type Known struct {
	// Fingerprints are those of entries that Stackhand made for the principal.
	Fingerprints []string
	// Overruled are the owners whose declarations this owner's had displaced.
	Overruled []string
	// Override is what a migration gave in place of the mapping.
	Override *awsauth.Mapping
	// LeftBehind says that a migration gave the mapping no entry, on purpose.
	LeftBehind bool
	// Doubt says why it cannot be told what a missing entry gave.
	Doubt string
}

func (k Known) identifies(e *Entry) bool { return slices.Contains(k.Fingerprints, e.fingerprint()) }

// Fingerprint tells an entry that Stackhand made from any other of its principal.
// It is empty for other entries, and for nil.
func (e *Entry) Fingerprint() string {
	if e == nil || e.Tags[madeTag] == "" {
		return ""
	}
	return e.fingerprint()
}

func (e *Entry) fingerprint() string { return stored.HexDigest(e.id, 6) }

// Override is what a migration gave in place of a mapping, or nil. The entry may be nil.
func (e *Entry) Override(m awsauth.Mapping) *awsauth.Mapping {
	if given := e.overridden(&m); given != &m {
		return given
	}
	return nil
}

// An owner's record keeps facts about its entries among its holds, each as "key fact value".
const (
	madeAs    = " made-as "
	overrules = " overrules "
)

// Holds is what an owner's record is to keep of the entries that it has claims on. It has
// nothing of an overridden entry, since that one is not to be made again as it is declared.
func (entries Entries) Holds(owner string) []string {
	var holds []string
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		e := entries[key]
		h := e.Holding()
		mine, claimed := h.ClaimOf(owner)
		if !claimed || e.Override(mine.Mapping) != nil {
			continue
		}
		if e.id != "" && e.Fingerprint() != "" {
			holds = append(holds, key+madeAs+e.Fingerprint())
		}
		for _, earlier := range h.Claims {
			if earlier.Owner == owner {
				break
			}
			if !awsauth.SameAccess(&earlier.Mapping, &mine.Mapping) {
				holds = append(holds, key+overrules+earlier.Owner)
			}
		}
	}
	return holds
}

// KeyOfHold is the key of the principal that a hold is about.
func KeyOfHold(hold string) string {
	key, _, _ := strings.Cut(hold, " ")
	return key
}

// KnownFrom reads what Holds kept, by key.
func KnownFrom(holds []string) map[string]Known {
	byKey := map[string]Known{}
	for _, hold := range holds {
		key := KeyOfHold(hold)
		known := byKey[key]
		if fingerprint, found := strings.CutPrefix(hold, key+madeAs); found {
			known.Fingerprints = append(known.Fingerprints, fingerprint)
		}
		if owner, found := strings.CutPrefix(hold, key+overrules); found {
			known.Overruled = append(known.Overruled, owner)
		}
		byKey[key] = known
	}
	return byKey
}
