package cloudformation

import (
	"cmp"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/s3"
)

// executionKind has the words that differ between a create and an update.
type executionKind struct {
	verb      string // begins the statuses of the execution
	done      string // is what a failure's reason says did not happen
	rollback  string // begins the statuses of its rollback
	cancelled string // the reason given for the other resources when one fails
}

var (
	stackCreate = executionKind{
		verb: "CREATE", done: "created", rollback: "ROLLBACK", cancelled: "Resource creation cancelled",
	}
	stackUpdate = executionKind{
		verb: "UPDATE", done: "updated", rollback: "UPDATE_ROLLBACK", cancelled: "Resource update cancelled",
	}
)

func (st *stack) nextExecution() executionKind {
	if st.status() == types.StackStatusReviewInProgress {
		return stackCreate
	}
	return stackUpdate
}

func (s *Service) executeChangeSet(
	req *core.Request, in *sdk.ExecuteChangeSetInput,
) (*sdk.ExecuteChangeSetOutput, error) {
	st, set, err := s.findChangeSet(req.Region, in.StackName, aws.ToString(in.ChangeSetName))
	if err != nil {
		return nil, err
	}
	available := set.ExecutionStatus == types.ExecutionStatusAvailable && !req.Now.Before(set.readyAt)
	if !available || st.pending != nil {
		return nil, wrongChangeSetStatus(set, "executed")
	}
	content, err := s.contentToExecute(req, set)
	if err != nil {
		return nil, err
	}
	if err := checkCapabilitiesToExecute(content, set.capabilities); err != nil {
		return nil, err
	}
	kind := st.nextExecution()
	takes := cmp.Or(content.slowestChangeFrom(st.content), req.Options.StackOperation)

	set.setExecutionStatus(types.ExecutionStatusExecuteInProgress)
	// Executing one change set deletes those that are still open.
	for _, other := range slices.Clone(st.changeSets) {
		if !other.executed() {
			other.discard(req)
		}
	}
	st.begin(req, types.StackStatus(kind.verb+"_IN_PROGRESS"), takes, func(end *core.Request) {
		s.finishExecution(end, set, content, kind)
	})
	return &sdk.ExecuteChangeSetOutput{}, nil
}

// contentToExecute reads the nested templates again, since a change set holds only their addresses.
func (s *Service) contentToExecute(req *core.Request, set *changeSet) (stackContent, error) {
	if !slices.ContainsFunc(set.content.resources, func(r stackResource) bool { return r.nested != nil }) {
		return set.content, nil
	}
	r := resolver{req: req, objects: s.s3}
	return r.resolve(set.input)
}

func (c stackContent) slowestChangeFrom(before stackContent) time.Duration {
	var slowest time.Duration
	for _, resource := range c.changedFrom(before) {
		slowest = max(slowest, resource.takes)
		if resource.nested != nil {
			slowest = max(slowest, resource.nested.content.slowestChangeFrom(before.nestedContent(resource.name)))
		}
	}
	return slowest
}

// firstToFail returns the first changed resource that fails, or holds one that does. It is nil if none does.
func (c stackContent) firstToFail(before stackContent) *stackResource {
	for _, resource := range c.changedFrom(before) {
		if resource.ownFailure() != "" {
			return &resource
		}
		if resource.nested != nil && resource.nested.content.firstToFail(before.nestedContent(resource.name)) != nil {
			return &resource
		}
	}
	return nil
}

// ownFailure says why the resource itself fails, or is empty.
func (r stackResource) ownFailure() string {
	if r.nested == nil {
		return r.failsWith
	}
	return cmp.Or(r.failsWith, r.nested.fault, r.nested.content.unrecognizedTypes())
}

// finishExecution gives the stack the content, or rolls back if a changed resource fails.
func (s *Service) finishExecution(req *core.Request, set *changeSet, content stackContent, kind executionKind) {
	st := set.stack
	if content.firstToFail(st.content) == nil {
		s.commit(req, st, content, kind)
		set.setExecutionStatus(types.ExecutionStatusExecuteComplete)
	} else {
		st.failed = s.beginRollback(req, st, content, st.content, kind)
		s.finishRollback(req, st, kind)
		set.setExecutionStatus(types.ExecutionStatusExecuteFailed)
	}
	for _, nested := range set.nested {
		nested.discardIfOpen(req)
	}
}

// discardIfOpen clears away the nested change sets that had nothing to execute.
func (set *changeSet) discardIfOpen(req *core.Request) {
	if !set.executed() {
		set.discard(req)
		return
	}
	for _, nested := range set.nested {
		nested.discardIfOpen(req)
	}
}

// commit gives a stack its content, and makes, updates and deletes the stacks that are nested in it.
func (s *Service) commit(req *core.Request, st *stack, content stackContent, kind executionKind) {
	for _, resource := range content.resources {
		if resource.nested == nil {
			continue
		}
		child := s.ensureChild(req, st, resource.name)
		childKind := child.nextExecution()
		child.setStatus(req, types.StackStatus(childKind.verb+"_IN_PROGRESS"), "User Initiated")
		s.commit(req, child, resource.nested.content, childKind)
	}
	for _, old := range st.content.resources {
		kept := content.resource(old.name)
		if kept == nil || kept.nested == nil {
			st.deleteChild(req, old) // a failure in the cleanup does not fail the update
			delete(st.children, old.name)
		}
	}
	st.content = content
	st.setStatus(req, types.StackStatus(kind.verb+"_COMPLETE"), "")
}

// beginRollback records a failure in a stack, and in the nested ones on the way to its cause, which it returns.
func (s *Service) beginRollback(
	req *core.Request, st *stack, content, before stackContent, kind executionKind,
) *stackResource {
	failed := content.firstToFail(before)
	cause := failed
	reason := failed.ownFailure()
	if reason == "" {
		child := s.ensureChild(req, st, failed.name)
		childKind := child.nextExecution()
		child.setStatus(req, types.StackStatus(childKind.verb+"_IN_PROGRESS"), "User Initiated")
		cause = s.beginRollback(req, child, failed.nested.content, before.nestedContent(failed.name), childKind)
		reason = "Embedded stack " + child.id + " was not successfully " + childKind.done + ": " +
			aws.ToString(child.views.Latest().StackStatusReason)
	}
	st.addEvent(req, *failed, kind.verb+"_FAILED", reason)
	for _, other := range content.changedFrom(before) {
		if other.name != failed.name {
			st.addEvent(req, other, kind.verb+"_FAILED", kind.cancelled)
		}
	}
	reason = "The following resource(s) failed: [" + failed.name + "]."
	st.setStatus(req, types.StackStatus(kind.rollback+"_IN_PROGRESS"), reason)
	return cause
}

func (s *Service) finishRollback(req *core.Request, st *stack, kind executionKind) {
	if st.failed != nil && st.failed.rollbackFails > 0 {
		st.failed.rollbackFails--
		st.addEvent(req, *st.failed, "UPDATE_FAILED", "It could not be put back")
		st.endRollback(req, types.StackStatus(kind.rollback+"_FAILED"))
		return
	}
	// AWS does not say whether a rollback reads the earlier nested templates again, so the sandbox takes it that it does.
	for _, resource := range st.content.allResources() {
		if resource.nested == nil {
			continue
		}
		if _, found := s.s3.Object(s3.ObjectPath(resource.nested.url)); !found {
			st.addEvent(req, resource, "UPDATE_FAILED", templateGone)
			st.endRollback(req, types.StackStatus(kind.rollback+"_FAILED"))
			return
		}
	}
	st.endRollback(req, types.StackStatus(kind.rollback+"_COMPLETE"))
}

// endRollback sets the status of a stack and of the nested ones that rolled back with it. New ones are deleted.
func (st *stack) endRollback(req *core.Request, status types.StackStatus) {
	for _, logicalID := range core.SortedKeys(st.children) {
		child := st.children[logicalID]
		rollsBack := child.status() == types.StackStatusUpdateRollbackInProgress ||
			child.status() == types.StackStatusUpdateRollbackFailed
		switch {
		case child.deleted():
		case st.content.resource(logicalID) == nil:
			child.finishDelete(req)
		case rollsBack:
			child.endRollback(req, status)
		}
	}
	st.setStatus(req, status, "")
}
