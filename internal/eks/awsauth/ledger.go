package awsauth

import (
	"slices"

	"github.com/stackhand/stackhand/internal/base/stored"
)

// Ledger says who owns which row. It is kept on aws-auth itself, so that both change in one write.
type Ledger struct {
	Format int `json:"format"`
	// Serial counts our writes, to tell the later of two copies.
	Serial   int                `json:"serial"`
	Holdings map[string]Holding `json:"holdings,omitempty"` // by KeyOf

	original stored.Original
}

// Holding is what is known of one principal's row, or of its access entry.
type Holding struct {
	// Claims are in the order that they were made, and the last is in force.
	// Those that it outranks come back into force when it goes, so that the
	// rollback of a rename or an adoption restores what was there.
	Claims []Claim `json:"claims"`
	// Found means that the row was there as declared. It is not ours to change or remove.
	Found bool `json:"found,omitempty"`
	// Earlier is the protected row that was adopted, with its source.
	Earlier     *Mapping `json:"earlier,omitempty"`
	EarlierText string   `json:"earlierText,omitempty"`
	// Released has, by owner, the claims that an Update gave up to other access.
	// Its rollback takes them back without Adopt, even with no record.
	Released map[string]Release `json:"released,omitempty"`
	// Overridden means that a foreign access entry already gave this access when our row was written.
	Overridden bool `json:"overridden,omitempty"`
	// Duplicates counts the other rows that the principal had when ours was written.
	Duplicates int `json:"duplicates,omitempty"`
}

// Release is a claim that an Update gave up.
type Release struct {
	Previous  string `json:"previous"` // as in a Claim
	Outranked bool   `json:"outranked,omitempty"`
}

// Claim is one owner's declaration for one principal.
type Claim struct {
	Owner     string  `json:"owner"` // ownership.Owner.ID
	Stack     string  `json:"stack"`
	LogicalID string  `json:"id"`
	Mapping   Mapping `json:"mapping"`
	// Previous identifies the owner's declaration before the Update that made
	// this claim. Where nothing else can tell, an Update back to that one is a rollback.
	Previous string `json:"previous,omitempty"`
}

// Name names the claim's owner for a person.
func (c Claim) Name() string { return c.LogicalID + " of the stack " + c.Stack }

// plainLedger lacks the two methods below, which would otherwise call themselves.
type plainLedger Ledger

// MarshalJSON implements json.Marshaler.
func (l Ledger) MarshalJSON() ([]byte, error) { return l.original.Encode(plainLedger(l)) }

// UnmarshalJSON implements json.Unmarshaler.
func (l *Ledger) UnmarshalJSON(raw []byte) error { return l.original.Decode(raw, (*plainLedger)(l)) }

// Agrees reports whether the owner's claims are exactly the declaration's mappings.
func (l Ledger) Agrees(d Declaration) bool {
	owner := d.Owner.ID()
	claims := 0
	for key, h := range l.Holdings {
		claim, claimed := h.ClaimOf(owner)
		if !claimed {
			continue
		}
		want, wanted := d.Mappings[key]
		if !wanted || !SameAccess(&claim.Mapping, &want) {
			return false
		}
		claims++
	}
	return claims == len(d.Mappings)
}

// Ours reports whether the row is one that an owner wrote.
func (h Holding) Ours() bool { return len(h.Claims) > 0 && !h.Found }

// InForce is the mapping that the owners have settled on, or nil.
func (h Holding) InForce() *Mapping {
	if len(h.Claims) == 0 {
		return nil
	}
	return &h.Claims[len(h.Claims)-1].Mapping
}

// NeedsEntry reports whether any owner has claimed what no row can express.
func (h Holding) NeedsEntry() bool {
	return slices.ContainsFunc(h.Claims, func(c Claim) bool { return c.Mapping.NeedsEntry() })
}

// ClaimOf returns an owner's claim, if it has one.
func (h Holding) ClaimOf(owner string) (Claim, bool) {
	i := slices.IndexFunc(h.Claims, func(c Claim) bool { return c.Owner == owner })
	if i < 0 {
		return Claim{}, false
	}
	return h.Claims[i], true
}
