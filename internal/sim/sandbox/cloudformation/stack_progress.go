package cloudformation

import (
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

// pendingOperation is a create, update, rollback or delete that is under way.
type pendingOperation struct {
	due    time.Time
	finish func(*core.Request)
}

// executionKind has the words that differ between a create and an update.
type executionKind struct {
	verb      string // begins the statuses of the execution
	rollback  string // begins the statuses of its rollback
	cancelled string // the reason given for the other resources when one fails
}

var (
	stackCreate = executionKind{verb: "CREATE", rollback: "ROLLBACK", cancelled: "Resource creation cancelled"}
	stackUpdate = executionKind{verb: "UPDATE", rollback: "UPDATE_ROLLBACK", cancelled: "Resource update cancelled"}
)

// FinishStackOperations ends the Region's stack operations that have fallen due.
func (s *Service) FinishStackOperations(req *core.Request) {
	for _, st := range s.stacks[req.Region] {
		operation := st.pending
		if operation == nil || req.Now.Before(operation.due) {
			continue
		}
		st.pending = nil
		// It ended when it was due, however much later somebody looks.
		operation.finish(&core.Request{Account: req.Account, Region: req.Region, Now: operation.due})
	}
}

func (st *stack) begin(req *core.Request, status types.StackStatus, takes time.Duration, finish func(*core.Request)) {
	st.setStatus(req, status, "User Initiated")
	st.pending = &pendingOperation{due: req.Now.Add(takes), finish: finish}
}

func (st *stack) setStatus(req *core.Request, status types.StackStatus, reason string) {
	view := types.Stack{
		StackName:         &st.name,
		StackId:           &st.id,
		StackStatus:       status,
		StackStatusReason: core.NilIfZero(reason),
		CreationTime:      &req.Now,
		Outputs:           st.content.outputs,
		Tags:              st.content.tags,
		Parameters:        st.content.parameters,
		ChangeSetId:       st.views.Latest().ChangeSetId,
	}
	for _, set := range st.changeSets {
		if set.ExecutionStatus == types.ExecutionStatusExecuteInProgress {
			view.ChangeSetId = set.ChangeSetId
		}
	}
	st.views.Write(req, view)
	st.addEvent(req, stackResource{name: st.name, kind: "AWS::CloudFormation::Stack"}, string(status), reason)
}

func (st *stack) addEvent(req *core.Request, resource stackResource, status, reason string) {
	physicalID := st.name + "-" + resource.name
	if resource.name == st.name {
		physicalID = st.id
	}
	st.events = slices.Insert(st.events, 0, types.StackEvent{
		EventId:              new(req.NewUUID()),
		StackId:              &st.id,
		StackName:            &st.name,
		Timestamp:            &req.Now,
		LogicalResourceId:    &resource.name,
		PhysicalResourceId:   &physicalID,
		ResourceType:         &resource.kind,
		ResourceStatus:       types.ResourceStatus(status),
		ResourceStatusReason: core.NilIfZero(reason),
	})
}

// finishExecution gives the stack the change set's content, or rolls back if a changed resource fails.
func (st *stack) finishExecution(req *core.Request, set *changeSet, kind executionKind) {
	changed := set.content.changedFrom(st.content)
	first := slices.IndexFunc(changed, func(r stackResource) bool { return r.failsWith != "" })
	if first < 0 {
		st.content = set.content
		st.setStatus(req, types.StackStatus(kind.verb+"_COMPLETE"), "")
		set.ExecutionStatus = types.ExecutionStatusExecuteComplete
		return
	}
	failed := changed[first]
	st.failed = &failed
	st.addEvent(req, failed, kind.verb+"_FAILED", failed.failsWith)
	for i, other := range changed {
		if i != first {
			st.addEvent(req, other, kind.verb+"_FAILED", kind.cancelled)
		}
	}
	reason := "The following resource(s) failed: [" + failed.name + "]."
	st.setStatus(req, types.StackStatus(kind.rollback+"_IN_PROGRESS"), reason)
	st.finishRollback(req, kind)
	set.ExecutionStatus = types.ExecutionStatusExecuteFailed
}

func (st *stack) finishRollback(req *core.Request, kind executionKind) {
	if st.failed == nil || st.failed.rollbackFails == 0 {
		st.setStatus(req, types.StackStatus(kind.rollback+"_COMPLETE"), "")
		return
	}
	st.failed.rollbackFails--
	st.addEvent(req, *st.failed, "UPDATE_FAILED", "It could not be put back")
	st.setStatus(req, types.StackStatus(kind.rollback+"_FAILED"), "")
}

func (st *stack) finishDelete(req *core.Request) {
	for _, resource := range st.content.resources {
		if resource.deleteFails != "" {
			st.addEvent(req, resource, "DELETE_FAILED", resource.deleteFails)
			st.setStatus(req, types.StackStatusDeleteFailed, "")
			return
		}
	}
	st.changeSets = nil
	st.setStatus(req, types.StackStatusDeleteComplete, "")
}
