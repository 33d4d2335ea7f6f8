package plan

// Past is what is known of the requests before this one. It is a plain value, for a planner to take.
type Past struct {
	Direction Direction
	// Undo is set for a rollback if the record shows what the rolled-back request
	// changed in this target. It is empty, and not nil, if that was nothing.
	Undo UndoLog
	// MayHold has every key that the owner's earlier plans for this target listed in
	// Holds, since the last one that was carried out. The event's properties may not name them all.
	MayHold []string
	// Checking says that no stack sent the request. It is an Update in place from the record's
	// declaration to the same, whose changes are the drift: a preview reports them, and a run repairs them.
	Checking bool
	// Orphaned says that no stack sent this Delete: someone is releasing a resource that its stack no longer has.
	Orphaned bool
	// StackIsNew says that the stack is being created, so that nothing in it can be a rename.
	StackIsNew bool
}

// Direction says whether a request goes forward, or reverses one of a deployment that failed.
type Direction int

// The directions. The provider decides on one for every type.
const (
	// Undecided is for a request of which neither a record nor CloudFormation could tell.
	Undecided Direction = iota
	Forward
	Backward
)

// RollsBack reports whether the request is a rollback. Where the provider could not
// tell, the type's own store decides: reversesStored says that it shows the request
// to reverse the owner's last one.
func (d Direction) RollsBack(reversesStored bool) bool {
	return d == Backward || d == Undecided && reversesStored
}

// Tolerable marks the failure of a rollback that has no access left to take away. It is for a type
// that keeps some changes by design, such as an upgrade, and so knows better than their risks.
type Tolerable struct{ Err error }

func (t Tolerable) Error() string { return t.Err.Error() }
func (t Tolerable) Unwrap() error { return t.Err }
