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
	if st.parent != nil {
		view.ParentId = &st.parent.id
		view.RootId = &st.root().id
	}
	for _, set := range st.changeSets {
		if set.ExecutionStatus == types.ExecutionStatusExecuteInProgress {
			view.ChangeSetId = set.ChangeSetId
		}
	}
	st.views.Write(req, view)
	st.addEvent(req, stackResource{name: st.name, kind: stackType}, string(status), reason)
}

func (st *stack) addEvent(req *core.Request, resource stackResource, status, reason string) {
	physicalID := st.physicalID(resource.name)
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

func (st *stack) finishDelete(req *core.Request) {
	for _, resource := range st.content.resources {
		reason := resource.deleteFails
		if reason == "" {
			reason = st.deleteChild(req, resource)
		}
		if reason != "" {
			st.addEvent(req, resource, "DELETE_FAILED", reason)
			st.setStatus(req, types.StackStatusDeleteFailed, "")
			return
		}
	}
	for _, logicalID := range core.SortedKeys(st.children) {
		onlyPreviewed := st.content.resource(logicalID) == nil
		if child := st.child(logicalID); child != nil && onlyPreviewed {
			child.finishDelete(req)
		}
	}
	st.changeSets = nil
	st.setStatus(req, types.StackStatusDeleteComplete, "")
}

// deleteChild deletes the nested stack behind a resource, if there is one and it is not retained.
// It returns why that failed, or nothing.
func (st *stack) deleteChild(req *core.Request, resource stackResource) string {
	child := st.child(resource.name)
	if child == nil || resource.removalPolicy() == types.PolicyActionRetain {
		return ""
	}
	child.setStatus(req, types.StackStatusDeleteInProgress, "User Initiated")
	child.finishDelete(req)
	if !child.deleted() {
		return "Embedded stack " + child.id + " was not successfully deleted"
	}
	return ""
}
