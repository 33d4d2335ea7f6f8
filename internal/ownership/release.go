package ownership

import (
	"fmt"
	"strings"
)

// Origin is how a thing came to be Stackhand's concern.
type Origin string

// The origins.
const (
	// Made means that Stackhand created it.
	Made Origin = "made"
	// Adopted means that Stackhand took it over.
	Adopted Origin = "adopted"
	// Found means that it is someone else's, and owners only use it.
	Found Origin = "found"
)

// Departure is an owner letting go of a thing.
type Departure struct {
	// Holds says that the owner has a claim.
	Holds  bool
	Origin Origin
	// OthersStay says that another owner still has a claim.
	OthersStay bool
	// Overruled says that the owner's declaration had displaced that of an owner that
	// stays, as that of a rename or an adoption does.
	Overruled bool
	// Renamed says that the displaced owner is an earlier logical id in the same stack, and
	// that the owner's going is not the rollback of that rename.
	Renamed bool
}

// Disposal is what becomes of a thing when an owner lets go.
type Disposal string

// The outcomes of Release.
const (
	// Ignore is for a thing that the owner has no claim on.
	Ignore Disposal = "ignore"
	// Withdraw removes the claim, and leaves the thing as it is.
	Withdraw Disposal = "withdraw"
	// Revert removes the claim, and brings the declaration that it displaced back into force.
	Revert Disposal = "revert"
	// Supersede removes the claim, and does not bring back what an earlier logical id declared.
	Supersede Disposal = "supersede"
	// HandBack returns an adopted thing to whoever made it. It is never deleted.
	HandBack Disposal = "hand back"
	// Remove deletes the thing.
	Remove Disposal = "remove"
)

// Release decides what becomes of a thing when an owner lets go.
func Release(d Departure) Disposal {
	switch {
	case !d.Holds:
		return Ignore
	case d.Origin == Found:
		return Withdraw
	case d.OthersStay && d.Overruled && d.Renamed:
		return Supersede
	case d.OthersStay && d.Overruled:
		return Revert
	case d.OthersStay:
		return Withdraw
	case d.Origin == Made:
		return Remove
	}
	return HandBack
}

// OutlivedWarning is logged when an owner lets go, and access stays in force because of other
// owners. Each of those is named as "Team of the stack payments".
func OutlivedWarning(thing string, others []string) string {
	return fmt.Sprintf("%s stays in force, since it is also held by %s. "+
		"If such a stack no longer has that resource, see stackhand owners --orphaned", thing, strings.Join(others, ", "))
}
