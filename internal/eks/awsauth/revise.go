package awsauth

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/stackhand/stackhand/internal/ownership"

	"github.com/stackhand/stackhand/internal/base/stored"
)

// Declaration is all that one owner wants. It has no mappings for a Delete.
type Declaration struct {
	Owner    ownership.Owner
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
			if want, wanted := d.Mappings[key]; !wanted || !SameAccess(&claim.Mapping, &want) {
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
	// Repairs says that the owner has not changed its mind, so that any difference is drift.
	Repairs bool
	// Restores says that To is what was there before it was adopted.
	Restores bool
	// RollsBack says that it reverses the owner's last Update.
	RollsBack bool
	// Overridden is that of the Holding.
	Overridden bool
}

// Principal is the ARN or account that a change is to.
func (c Change) Principal() string { return cmp.Or(c.To, c.From, &Mapping{ARN: c.Key}).ARN }

// Revise works out what a declaration means for one principal that has the
// access present. It serves rows and access entries alike.
func (h Holding) Revise(d Declaration, key string, present *Mapping) (Holding, Change, error) {
	owner := d.Owner.ID()
	mine, claimed := h.ClaimOf(owner)
	release, released := h.Released[owner]
	change := Change{Key: key, From: present, To: present, Overridden: h.Overridden}
	change.RollsBack = d.ID != "" && (claimed && mine.Previous == d.ID || released && release.Previous == d.ID)
	rest := h
	rest.Claims = slices.DeleteFunc(slices.Clone(h.Claims), func(c Claim) bool { return c.Owner == owner })
	rest.Released = maps.Clone(h.Released)
	delete(rest.Released, owner)

	want, wanted := d.Mappings[key]
	change.Repairs = claimed && wanted && SameAccess(&mine.Mapping, &want)
	switch {
	case !wanted && claimed:
		rest, change = h.release(d, mine, rest, change)
		return rest, change, nil
	case !wanted && release.Previous == d.Previous: // the same Update again
		return h, change, nil
	case !wanted:
		return rest, change, nil
	case change.Repairs && (!SameAccess(&want, h.InForce()) || h.Found && present != nil || d.Leave[key]):
		return h, change, nil // outranked, or changed by whoever owns the row; either way not ours to put right
	}

	mine.Owner, mine.Stack, mine.LogicalID = owner, stored.Clip(d.Owner.StackName()), stored.Clip(d.Owner.LogicalID)
	mine.Mapping, mine.Previous = want, d.Previous
	if change.RollsBack && release.Outranked && h.Ours() {
		rest.Claims = append([]Claim{mine}, rest.Claims...)
		return rest, change, nil
	}
	if !d.Adopt && (!released || !change.RollsBack) {
		if err := h.object(owner, want, present); err != nil {
			return h, change, err
		}
	}
	if !h.Ours() {
		if rest.Found, rest.Earlier = SameAccess(present, &want), nil; present != nil && !rest.Found {
			rest.Earlier, change.Adopts = present, true
		}
	}
	if change.To, rest.Claims = &want, append(rest.Claims, mine); change.Repairs {
		rest.Claims = h.Claims
	}
	return rest, change, nil
}

// object says why an owner may not have what it wants without adopting.
func (h Holding) object(owner string, want Mapping, present *Mapping) error {
	for _, other := range h.Claims {
		if !ownership.SameStack(other.Owner, owner) && SameAccess(&other.Mapping, h.InForce()) && !SameAccess(&other.Mapping, &want) {
			return fmt.Errorf("%s is declared as %s, but %s of the stack %s declares %s. Make the two the same, or set Adopt: true to overrule it",
				want.ARN, Access(&want), other.LogicalID, other.Stack, Access(&other.Mapping))
		}
	}
	if !h.Ours() && present != nil && !SameAccess(present, &want) {
		return fmt.Errorf("%s is declared as %s, but already has %s, which Stackhand did not write. Declare that, or set Adopt: true to replace it until this resource is deleted",
			want.ARN, Access(&want), Access(present))
	}
	return nil
}

// release lets go of a claim, where rest is the holding without it. What the claim
// had displaced comes back, unless someone has revoked the principal meanwhile.
func (h Holding) release(d Declaration, mine Claim, rest Holding, change Change) (Holding, Change) {
	if change.From != nil && !h.Found && !d.Leave[change.Key] && !SameAccess(rest.InForce(), h.InForce()) {
		change.To, change.Restores = cmp.Or(rest.InForce(), h.Earlier), rest.InForce() == nil && h.Earlier != nil
	}
	if len(rest.Claims) == 0 {
		rest = Holding{Released: rest.Released, Extra: rest.Extra}
	}
	if d.Previous != "" && !h.Found && change.To != nil && !SameAccess(change.To, &mine.Mapping) {
		if rest.Released == nil {
			rest.Released = map[string]Release{}
		}
		rest.Released[mine.Owner] = Release{Previous: d.Previous, Outranked: !SameAccess(&mine.Mapping, h.InForce())}
	}
	return rest, change
}
