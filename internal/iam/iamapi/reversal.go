package iamapi

import (
	"encoding/json"

	"github.com/stackhand/stackhand/internal/plan"
)

// WaitForRolledBack is the reason for a rollback to read again before it believes that a change was never made.
const WaitForRolledBack = "waiting for IAM to show all that is to be rolled back"

// Reversal works out the values that a rollback leaves, from reads that may be stale.
type Reversal struct {
	Log plan.UndoLog
	// Unseen says that some value is not what the rolled-back request was to make it. Either
	// it never got that far, or someone else has changed the value, or the read is stale.
	Unseen bool
}

// Revert is plan.Revert, and notes in r whether the value was as the request left it.
func Revert[T any](r *Reversal, key string, present T, same func(a, b T) bool) (value T, changedSince bool) {
	if last, logged := LastLogged[T](r.Log, key); logged && !same(present, last) {
		r.Unseen = true
	}
	return plan.Revert(r.Log, key, present, same)
}

// LastLogged is the value that the last edit under a key was to leave.
func LastLogged[T any](log plan.UndoLog, key string) (value T, logged bool) {
	edits := log[key]
	if len(edits) == 0 {
		return value, false
	}
	err := json.Unmarshal(edits[len(edits)-1].After, &value)
	return value, err == nil
}

// Same compares plain values, for Revert.
func Same[T comparable](a, b T) bool { return a == b }
