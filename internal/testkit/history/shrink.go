package history

import (
	"slices"
	"testing"
)

// Shrink takes out of a failing history all that is not needed to break the same rule.
func Shrink(t *testing.T, model Model, h History, failure *Failure) (History, *Failure) {
	t.Helper()
	for {
		before := h.String()
		// From the end, so that a removal does not move what is still to be tried.
		for i := len(h.Operations) - 1; i >= 0; i-- {
			for _, candidate := range simplerAt(h, i) {
				got := Play(t, model, candidate)
				if got != nil && got.Rule == failure.Rule {
					h = candidate
					failure = got
					break
				}
			}
		}
		if h.String() == before {
			return h, failure
		}
	}
}

// simplifications each take one complication out of an operation.
var simplifications = []func(*Operation){
	func(op *Operation) { op.Fault = Fault{} },
	func(op *Operation) { op.Denial = NotDenied },
	func(op *Operation) { op.SlowRollback = false },
	func(op *Operation) { op.Retain = false },
	func(op *Operation) { op.Declaration.Invalid = false },
	func(op *Operation) { op.Event = 0 },
	func(op *Operation) {
		op.Ending = Completes
		op.CancelAt = 0
	},
}

// simplerAt lists the history without one operation, and then with each simpler form of it.
func simplerAt(h History, i int) []History {
	without := h
	without.Operations = slices.Delete(slices.Clone(h.Operations), i, i+1)
	candidates := []History{without}
	for _, simplify := range simplifications {
		candidate := h
		candidate.Operations = slices.Clone(h.Operations)
		simplify(&candidate.Operations[i])
		if candidate.Operations[i] != h.Operations[i] {
			candidates = append(candidates, candidate)
		}
	}
	return candidates
}
