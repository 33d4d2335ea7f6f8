package iamapi

import "github.com/stackhand/stackhand/internal/plan"

// WaitForDrift is the reason for a repair to read again before it believes what it has found.
const WaitForDrift = "waiting to see whether the drift is a stale read"

// Replaced is the finding that a role or policy has the name of the one that was deployed, and is another.
func Replaced(thing string) plan.Change {
	return plan.Change{Thing: thing, Field: "identity", Before: "the one deployed", After: "another of the same name"}
}

// RestoredTagChanges describes putting Stackhand's own tags back. Since their loss is drift, it is no bookkeeping.
func RestoredTagChanges(thing string, before, restored Tags) []plan.Change {
	var changes []plan.Change
	for _, key := range restored.Keys() {
		changes = append(changes, plan.Compare(thing, "Tags."+key, before[key], restored[key])...)
	}
	return changes
}
