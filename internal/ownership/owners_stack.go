package ownership

// StackKey is the part of an owner's ID that stands for its stack. It is the same for all owners of one stack.
func StackKey(ownerID string) string { return stackPart(ownerID) }

// Claimant is an owner as a store names it. No store has the stack's id, only its digest.
type Claimant struct {
	// ID is the Owner's.
	ID string
	// The rest is kept for messages. Any of it may be missing, and a long name is cut short.
	StackName, LogicalID, Region string
}
