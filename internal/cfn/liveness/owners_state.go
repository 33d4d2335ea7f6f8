package liveness

import (
	"github.com/stackhand/stackhand/internal/ownership"
)

// OwnerState says whether an owner's stack still has that resource.
type OwnerState string

// The states. Unknown is never taken for Orphaned.
const (
	Alive    OwnerState = "alive"
	Orphaned OwnerState = "orphaned"
	Unknown  OwnerState = "unknown"
)

// StateOf judges one of the stack's owners, given by its ownership.Owner.ID, and says why.
func (s Stack) StateOf(ownerID string) (state OwnerState, reason string) {
	if !s.Exists() {
		return Orphaned, "the stack is deleted"
	}
	for logicalID := range s.Resources {
		owner := ownership.Owner{StackID: s.ID, LogicalID: logicalID}
		if owner.ID() == ownerID {
			return Alive, "the stack has this resource"
		}
	}
	if !s.AtRest() { // the resource's Create or Delete may be on its way
		return Unknown, "the stack is " + string(s.Status)
	}
	return Orphaned, "the stack no longer has this resource"
}
