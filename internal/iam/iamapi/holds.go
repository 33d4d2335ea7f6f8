package iamapi

import (
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/lists"
)

// Holds are the keys that IAM's plans leave in a resource's record. Each is the ARN of a listed policy,
// or a note. The notes are what a drift check goes by when someone has stripped Stackhand's tags.
type Holds []string

// The notes about a role or policy are one of these and its ID. They are stored, so they must not change.
const (
	heldPrefix = "id/"
	madePrefix = "made/"
)

// HoldsOfThing are the notes that say which role or policy an owner holds, and whether Stackhand made it.
func HoldsOfThing(id string, made bool) Holds {
	switch {
	case id == "":
		return nil
	case made:
		return Holds{heldPrefix + id, madePrefix + id}
	}
	return Holds{heldPrefix + id}
}

// Knows reports whether the owner held the role or policy that has this ID.
func (h Holds) Knows(id string) bool { return slices.Contains(h, heldPrefix+id) }

// Made reports whether Stackhand made the role or policy that has this ID.
func (h Holds) Made(id string) bool { return slices.Contains(h, madePrefix+id) }

// Policies are the ARNs.
func (h Holds) Policies() []string {
	return lists.Filter(h, func(key string) bool { return strings.HasPrefix(key, "arn:") })
}

// Notes are all but the ARNs.
func (h Holds) Notes() []string { return lists.Without(h, h.Policies()) }
