package awsauth

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/stored"
)

// Ledger says who owns which row. It is kept on aws-auth itself, so that both change in one write.
type Ledger struct {
	Format int `json:"format"`
	// Serial counts our writes, to tell the later of two copies.
	Serial   int                `json:"serial"`
	Holdings map[string]Holding `json:"holdings,omitempty"` // by KeyOf
	Extra    stored.Extra       `json:"-"`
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
	// Overridden means that someone else's access entry gave the same access before our row did.
	Overridden bool `json:"overridden,omitempty"`
	// Duplicates counts the other rows that the principal had when ours was written.
	Duplicates int          `json:"duplicates,omitempty"`
	Extra      stored.Extra `json:"-"`
}

// Claim is one owner's declaration for one principal.
type Claim struct {
	Owner     string  `json:"owner"` // provider.Owner.ID
	Stack     string  `json:"stack"`
	LogicalID string  `json:"id"`
	Mapping   Mapping `json:"mapping"`
	// Previous identifies the owner's declaration before the Update that made
	// this claim. An Update back to that one is taken for a rollback.
	Previous string       `json:"previous,omitempty"`
	Extra    stored.Extra `json:"-"`
}

type (
	plainLedger  Ledger
	plainHolding Holding
	plainClaim   Claim
)

// MarshalJSON implements json.Marshaler.
func (l Ledger) MarshalJSON() ([]byte, error) { return stored.Marshal(plainLedger(l), l.Extra) }

// UnmarshalJSON implements json.Unmarshaler.
func (l *Ledger) UnmarshalJSON(raw []byte) error {
	return stored.Unmarshal(raw, (*plainLedger)(l), &l.Extra)
}

// MarshalJSON implements json.Marshaler.
func (h Holding) MarshalJSON() ([]byte, error) { return stored.Marshal(plainHolding(h), h.Extra) }

// UnmarshalJSON implements json.Unmarshaler.
func (h *Holding) UnmarshalJSON(raw []byte) error {
	return stored.Unmarshal(raw, (*plainHolding)(h), &h.Extra)
}

// MarshalJSON implements json.Marshaler.
func (c Claim) MarshalJSON() ([]byte, error) { return stored.Marshal(plainClaim(c), c.Extra) }

// UnmarshalJSON implements json.Unmarshaler.
func (c *Claim) UnmarshalJSON(raw []byte) error {
	return stored.Unmarshal(raw, (*plainClaim)(c), &c.Extra)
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

// ClaimOf returns an owner's claim, if it has one.
func (h Holding) ClaimOf(owner string) (Claim, bool) {
	i := slices.IndexFunc(h.Claims, func(c Claim) bool { return c.Owner == owner })
	if i < 0 {
		return Claim{}, false
	}
	return h.Claims[i], true
}

// Declaration is all that one owner wants. It has no mappings for a Delete.
type Declaration struct {
	Owner    provider.Owner
	Mappings map[string]Mapping // by KeyOf
	Adopt    bool
	// ID and Previous identify this declaration, and the one that it updates.
	ID, Previous string
	// Leave names the keys whose access must stay as it is, though the owner lets go of it.
	Leave map[string]bool
}

// Agrees reports whether the owner's claims are exactly the declaration's mappings.
func (l Ledger) Agrees(d Declaration) bool {
	claims, owner := 0, d.Owner.ID()
	for key, h := range l.Holdings {
		if claim, claimed := h.ClaimOf(owner); claimed {
			if want, wanted := d.Mappings[key]; !wanted || !Same(&claim.Mapping, &want) {
				return false
			}
			claims++
		}
	}
	return claims == len(d.Mappings)
}

// Change is a difference that a declaration makes to a principal's access.
type Change struct {
	Key      string
	From, To *Mapping
	// Adopts says that From was not written by us.
	Adopts bool
	// Restores says that To is what was there before it was adopted.
	Restores bool
	// RollsBack says that it reverses the owner's last Update.
	RollsBack bool
	// Overridden is that of the Holding.
	Overridden bool
}

// Revise works out what a declaration means for one principal that has the
// access present. It serves rows and access entries alike.
func (h Holding) Revise(d Declaration, key string, present *Mapping) (Holding, Change, error) {
	owner := d.Owner.ID()
	mine, claimed := h.ClaimOf(owner)
	change := Change{Key: key, From: present, To: present, Overridden: h.Overridden, RollsBack: claimed && mine.Previous != "" && mine.Previous == d.ID}
	rest := h
	rest.Claims = slices.DeleteFunc(slices.Clone(h.Claims), func(c Claim) bool { return c.Owner == owner })

	want, wanted := d.Mappings[key]
	switch {
	case !wanted:
		if claimed && !h.Found && !d.Leave[key] && !Same(rest.InForce(), h.InForce()) {
			if change.To = rest.InForce(); change.To == nil {
				change.To, change.Restores = h.Earlier, h.Earlier != nil
			}
		}
		return rest, change, nil
	case claimed && Same(&mine.Mapping, &want) && (!Same(&want, h.InForce()) || h.Found && present != nil):
		return h, change, nil // outranked, or changed by whoever owns the row; either way not ours to put right
	}

	for _, other := range rest.Claims {
		if !d.Adopt && !provider.SameStack(other.Owner, owner) && Same(&other.Mapping, h.InForce()) && !Same(&other.Mapping, &want) {
			return h, change, fmt.Errorf("%s is declared as %s, but %s of the stack %s declares %s. Make the two the same, or set Adopt: true to overrule it",
				want.ARN, Access(&want), other.LogicalID, other.Stack, Access(&other.Mapping))
		}
	}
	if !h.Ours() {
		if rest.Found = Same(present, &want); present != nil && !rest.Found {
			if !d.Adopt {
				return h, change, fmt.Errorf("%s is declared as %s, but already has %s, which Stackhand did not write. Declare that, or set Adopt: true to replace it until this resource is deleted",
					want.ARN, Access(&want), Access(present))
			}
			rest.Earlier, change.Adopts = present, true
		}
	}
	if change.To = &want; claimed && Same(&mine.Mapping, &want) {
		rest.Claims = h.Claims
		return rest, change, nil
	}
	mine.Owner, mine.Stack, mine.LogicalID = owner, stored.Clip(d.Owner.StackName()), stored.Clip(d.Owner.LogicalID)
	mine.Mapping, mine.Previous = want, d.Previous
	rest.Claims = append(rest.Claims, mine)
	return rest, change, nil
}

// Principal is the ARN or account that a change is to.
func (c Change) Principal() string { return cmp.Or(c.To, c.From, &Mapping{ARN: c.Key}).ARN }
