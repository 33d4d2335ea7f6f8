// Package stack deploys a template to a CloudFormation stack through a change set.
package stack

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// ChangeSet is how far a deployment's change set has come.
type ChangeSet int

// The states of a change set.
const (
	NoChangeSet ChangeSet = iota
	Pending               // being worked out, or deleted
	Ready
	Empty    // nothing would change
	Rejected // it could not be worked out
	Obsolete // the stack has changed since
	Executing
	Executed // with success or without
)

// Facts are all that the next step depends on.
type Facts struct {
	Status    types.StackStatus // empty if there is no stack
	Ours      bool
	ChangeSet ChangeSet
	// Stale says that Status may be from before our last action.
	Stale bool
	// Tried says that this deployment has already tried to recover the stack.
	Tried bool
}

// Step is what to do next.
type Step string

// The steps.
const (
	Wait             Step = "wait"
	PlanCreate       Step = "make a CREATE change set"
	PlanUpdate       Step = "make an UPDATE change set"
	Execute          Step = "execute the change set"
	Discard          Step = "delete the change set and start again"
	ContinueRollback Step = "continue the rollback"
	Recreate         Step = "delete the stack, to make it again"
	Succeed          Step = "succeed"
	SucceedUnchanged Step = "delete the empty change set and succeed"
	FailChangeSet    Step = "fail with the change set's reason"
	FailOperation    Step = "fail with the first failing resource"
	FailForeign      Step = "fail, as the stack is not ours"
	FailStuck        Step = "fail, as the stack needs a person"
)

// Busy reports whether an operation is under way. REVIEW_IN_PROGRESS never ends by itself.
func Busy(status types.StackStatus) bool {
	return strings.HasSuffix(string(status), "_IN_PROGRESS") && status != types.StackStatusReviewInProgress
}

func succeeded(status types.StackStatus) bool {
	return status == types.StackStatusCreateComplete ||
		status == types.StackStatusUpdateComplete ||
		status == types.StackStatusImportComplete
}

// Usable reports whether a stack is whole, and can be updated.
func Usable(status types.StackStatus) bool {
	return succeeded(status) ||
		status == types.StackStatusUpdateRollbackComplete ||
		status == types.StackStatusImportRollbackComplete
}

// NeverCreated reports whether a stack never finished creating, and so has nothing in use.
func NeverCreated(status types.StackStatus) bool {
	return status == types.StackStatusReviewInProgress ||
		status == types.StackStatusRollbackComplete ||
		status == types.StackStatusRollbackFailed
}

// Next decides the next step of a deployment.
func Next(f Facts) Step {
	missing := f.Status == "" || f.Status == types.StackStatusDeleteComplete
	switch {
	case !missing && !f.Ours:
		return FailForeign
	case Busy(f.Status), f.Stale, f.ChangeSet == Pending, f.ChangeSet == Executing, missing && f.ChangeSet == Ready:
		return Wait
	case f.ChangeSet == Executed && succeeded(f.Status):
		return Succeed
	case f.ChangeSet == Executed:
		return FailOperation
	case f.ChangeSet == Rejected:
		return FailChangeSet
	case f.ChangeSet == Empty && Usable(f.Status):
		return SucceedUnchanged
	case f.ChangeSet == Ready && (Usable(f.Status) || f.Status == types.StackStatusReviewInProgress):
		return Execute
	case f.ChangeSet != NoChangeSet:
		return Discard
	case missing, f.Status == types.StackStatusReviewInProgress:
		return PlanCreate
	case Usable(f.Status):
		return PlanUpdate
	case f.Tried:
		return FailOperation
	case f.Status == types.StackStatusUpdateRollbackFailed:
		return ContinueRollback
	case NeverCreated(f.Status):
		return Recreate
	}
	// CREATE_FAILED and UPDATE_FAILED, where someone chose to keep what was made;
	// DELETE_FAILED; IMPORT_ROLLBACK_FAILED; and whatever AWS adds.
	return FailStuck
}

func changeSetState(status types.ChangeSetStatus, execution types.ExecutionStatus, reason string) ChangeSet {
	nothingChanges := strings.Contains(reason, "didn't contain changes") ||
		strings.Contains(reason, "No updates are to be performed")
	switch {
	case execution == types.ExecutionStatusExecuteInProgress:
		return Executing
	case execution == types.ExecutionStatusExecuteComplete, execution == types.ExecutionStatusExecuteFailed:
		return Executed
	case status == types.ChangeSetStatusDeleteComplete:
		return NoChangeSet
	case execution == types.ExecutionStatusObsolete, status == types.ChangeSetStatusDeleteFailed:
		return Obsolete
	case status == types.ChangeSetStatusFailed && nothingChanges:
		return Empty
	case status == types.ChangeSetStatusFailed:
		return Rejected
	case status == types.ChangeSetStatusCreateComplete && execution == types.ExecutionStatusAvailable:
		return Ready // even with no changes listed: outputs may differ
	}
	return Pending
}

// destructive names the resources that changes remove or replace, and those that they may replace.
func destructive(changes []types.Change, mayRemove bool) (certain []DestructiveChange, possible []string) {
	for _, change := range changes {
		r := change.ResourceChange
		if r == nil {
			continue
		}
		name := *r.LogicalResourceId + " (" + *r.ResourceType + ")"
		switch {
		case r.Action == types.ChangeActionRemove && !mayRemove:
			certain = append(certain, DestructiveChange{Action: Remove, Resource: *r.LogicalResourceId, Type: *r.ResourceType})
		case r.Replacement == types.ReplacementTrue:
			certain = append(certain, DestructiveChange{Action: Replace, Resource: *r.LogicalResourceId, Type: *r.ResourceType})
		case r.Replacement == types.ReplacementConditional:
			possible = append(possible, name)
		}
	}
	return certain, possible
}
