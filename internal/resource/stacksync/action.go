package stacksync

import (
	"slices"

	"github.com/stackhand/stackhand/internal/cfn/stack"
)

// actionKind says what a step does.
type actionKind string

const (
	// amendState changes the state, which the next write stores.
	amendState actionKind = "amend"
	// holdLease stores the state, and takes or renews the lease.
	holdLease actionKind = "hold"
	// commitState stores the state as the job's result.
	commitState actionKind = "commit"
	// removeState deletes the state.
	removeState actionKind = "remove"

	// resumeDeployment takes the open deployment to its end.
	resumeDeployment actionKind = "resume"
	// abandonDeployment deletes the open change set, or waits for it if it is being executed.
	abandonDeployment actionKind = "abandon"
	// deployRevision fetches the templates, and deploys them through a change set.
	deployRevision actionKind = "deploy"
	// destroyStack deletes the stack.
	destroyStack actionKind = "destroy"
)

// action is one step of a plan. Which fields it uses depends on its kind.
type action struct {
	Kind actionKind
	// State is the state to amend to, hold or commit.
	State State

	Declaration Declaration
	Adopt       bool
	Revision    string
	// RevertsTo is the revision, if any, whose deployment takes the stack back to
	// exactly what it was, and so may remove what was added since.
	RevertsTo string
	// FromOutputs are the parameters that other stacks' outputs give.
	FromOutputs outputValues
	// SkipIfUnchanged makes no change set if the revision gives the stack what the last one did.
	SkipIfUnchanged bool

	Deletion stack.Deletion

	// InRollback limits the step's time, and has the job go on if the step fails.
	InRollback bool
}

// writes names the API actions that a kind of step may call.
func (k actionKind) writes() []string {
	stateWrites := []string{"s3:PutObject"}
	switch k {
	case amendState:
		return nil
	case holdLease, commitState:
		return stateWrites
	case removeState:
		return append(stateWrites, "s3:DeleteObject")
	case destroyStack:
		return slices.Concat(stateWrites, stack.DeleteWrites)
	}
	return slices.Concat(stateWrites, stack.DeployWrites)
}
