package registertype

import (
	"cmp"
	"path"
	"slices"

	"github.com/Masterminds/semver/v3"
)

// entry is one value in the history of the journal parameter: a claim that a
// registered version should be the default.
//
// SSM has no compare-and-set, but it numbers its writes. So a writer appends
// its claim, reads the history as far as its own number, applies the highest
// claim that it finds, appends that again, and reads again. Whoever writes last
// has then seen every claim.
type entry struct {
	Format int `json:"format"`
	// Generation rises with a downgrade, or when the type is found to be gone.
	// It outranks the version.
	Generation int    `json:"generation"`
	Version    string `json:"version,omitempty"`
	// ARN is empty in an entry that only opens a generation.
	ARN string `json:"arn,omitempty"`
	// The record and the default that the writer found, to tell them from
	// those that another tool sets later.
	FoundVersion string `json:"foundVersion,omitempty"`
	FoundARN     string `json:"foundArn,omitempty"`

	raw string // as stored, with any fields of later formats
}

func compareEntries(a, b entry) int {
	return cmp.Or(cmp.Compare(a.Generation, b.Generation), compareVersions(a.Version, b.Version), compareARNs(a.ARN, b.ARN))
}

// compareVersions puts no version before all others.
func compareVersions(a, b string) int {
	x, _ := parseVersion(a)
	y, _ := parseVersion(b)
	switch {
	case x == nil && y == nil:
		return 0
	case x == nil:
		return -1
	case y == nil:
		return 1
	}
	return x.Compare(y)
}

// compareARNs orders a type's versions as they were registered: their ids are
// zero-padded numbers.
func compareARNs(a, b string) int { return cmp.Compare(path.Base(a), path.Base(b)) }

func versionText(v *semver.Version) string {
	if v == nil {
		return ""
	}
	return v.String()
}

// state is what a Region holds for a type.
type state struct {
	record     string // the version in SSM
	defaultARN string // empty if the type is missing
	roleARN    string // of the default version
	journal    []entry
	winnerGone bool // the highest claim's version has been deregistered
}

func (s state) winner() entry {
	if len(s.journal) == 0 {
		return entry{}
	}
	return slices.MaxFunc(s.journal, compareEntries)
}

// current is what the record and the default should be. That is the highest
// claim, except where another tool has since moved one of them forward.
func (s state) current() entry {
	w := s.winner()
	knownRecord := slices.ContainsFunc(s.journal, func(e entry) bool { return e.Version == s.record || e.FoundVersion == s.record })
	knownDefault := slices.ContainsFunc(s.journal, func(e entry) bool { return e.ARN == s.defaultARN || e.FoundARN == s.defaultARN })
	switch {
	case len(s.journal) == 0, !knownRecord && compareVersions(s.record, w.Version) > 0:
		return entry{Generation: w.Generation, Version: s.record, ARN: s.defaultARN}
	case w.ARN != "" && !knownDefault && compareARNs(s.defaultARN, w.ARN) > 0:
		return entry{Generation: w.Generation, Version: w.Version, ARN: s.defaultARN}
	}
	return w
}

// versionOf is what the journal knows of a registered version.
func (s state) versionOf(arn string) string {
	for _, e := range s.journal {
		if e.ARN == arn {
			return e.Version
		} else if e.FoundARN == arn && e.FoundVersion != "" {
			return e.FoundVersion
		}
	}
	return ""
}

// gone reports whether there is no live version behind the current one.
func (s state) gone() bool {
	return s.defaultARN == "" || s.current().ARN == "" || s.winnerGone
}

// apart reports whether a writer stopped, or still is, between claim and record.
func (s state) apart() bool {
	c := s.current()
	return !s.gone() && (c.ARN != s.defaultARN || c.Version != "" && c.Version != s.record)
}

type step int

const (
	leave    step = iota // a higher version is there
	maintain             // this version is there: see to its roles and configuration
	register
	// reopen starts a new generation for a type that is recorded but gone. Without
	// it, the first version to come back would make the stale record look true.
	reopen
)

// decision is what a request must do, and the claim that it makes in doing so.
type decision struct {
	step      step
	claim     entry
	downgrade bool
}

// decide plans a request for want. old is zero on Create.
func decide(s state, want, old Properties) decision {
	current, version := s.current(), want.Version
	// An old version above the current one never took effect: this is the
	// rollback of a failed upgrade, which has nothing to take back.
	mayDowngrade := want.AllowDowngrade && (old.TypeName != want.TypeName ||
		versionText(old.Version) != versionText(version) && compareVersions(versionText(old.Version), current.Version) <= 0)
	claim := entry{Format: 1, Generation: current.Generation, FoundVersion: s.record, FoundARN: s.defaultARN}
	if s.gone() && (current.Version != "" || current.ARN != "") {
		claim.Generation++
		if s.winnerGone { // someone has gone back to an earlier version by hand
			claim.ARN, claim.Version = s.defaultARN, s.versionOf(s.defaultARN)
		}
		return decision{step: reopen, claim: claim}
	}
	claim.Version = cmp.Or(versionText(version), current.Version)
	switch order := compareVersions(claim.Version, current.Version); {
	case version == nil, order > 0:
		return decision{step: register, claim: claim}
	case order == 0:
		return decision{step: maintain}
	case mayDowngrade:
		claim.Generation++
		return decision{step: register, claim: claim, downgrade: true}
	}
	return decision{step: leave}
}
