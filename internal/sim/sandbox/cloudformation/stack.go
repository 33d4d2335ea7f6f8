package cloudformation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/iam"
)

const stacksPrincipal = "cloudformation.amazonaws.com"

var stackPages = core.PageSizes{Default: 100, Max: 100}

type stack struct {
	name       string
	id         string
	content    stackContent
	views      core.History[types.Stack] // what DescribeStacks may say
	events     []types.StackEvent        // newest first
	changeSets []*changeSet
	protected  bool // against termination

	parent   *stack
	children map[string]*stack // by logical id

	pending *pendingOperation
	failed  *stackResource // the resource that caused the last rollback
}

func (st *stack) status() types.StackStatus { return st.views.Latest().StackStatus }

func (st *stack) deleted() bool { return st.status() == types.StackStatusDeleteComplete }

func (st *stack) describe(state core.State, region string) {
	if st.deleted() {
		return
	}
	var resources, outputs []string
	for _, resource := range st.content.resources {
		resources = append(resources, resource.name)
	}
	for _, output := range st.content.outputs {
		outputs = append(outputs, *output.OutputKey+"="+*output.OutputValue)
	}
	traits := state.Add("stack "+st.name+" in "+region, core.Traits{
		"status":    string(st.status()),
		"resources": strings.Join(resources, " "),
		"outputs":   strings.Join(outputs, " "),
	})
	for _, tag := range st.content.tags {
		traits["tag "+*tag.Key] = *tag.Value
	}
	open := slices.DeleteFunc(slices.Clone(st.changeSets), (*changeSet).executed)
	if len(open) > 0 {
		traits["open change sets"] = fmt.Sprint(len(open))
	}
}

// findStack finds a stack by its id or, until it is deleted, by its name. It returns nil if there is none.
func (s *Service) findStack(region string, nameOrID *string) *stack {
	wanted := aws.ToString(nameOrID)
	for _, st := range s.stacks[region] {
		hasName := st.name == wanted && !st.deleted()
		if hasName || st.id == wanted {
			return st
		}
	}
	return nil
}

func (s *Service) addStack(req *core.Request, name string, parent *stack) *stack {
	number := 1000 + len(s.stacks[req.Region])
	resource := fmt.Sprintf("stack/%s/%08d-0000-4000-8000-000000000000", name, number)
	st := &stack{name: name, id: req.RegionalARN("cloudformation", resource), parent: parent}
	s.stacks[req.Region] = append(s.stacks[req.Region], st)
	st.setStatus(req, types.StackStatusReviewInProgress, "User Initiated")
	return st
}

// PutStack makes a stack with no resources as someone else would, or sets the status of one that exists.
func (s *Service) PutStack(req *core.Request, name string, status types.StackStatus) {
	st := s.findStack(req.Region, &name)
	if st == nil {
		st = s.addStack(req, name, nil)
	}
	st.setStatus(req, status, "")
}

// PutOutput sets an output of a stack, if there is one of that name.
func (s *Service) PutOutput(req *core.Request, name, key, value string) {
	st := s.findStack(req.Region, &name)
	if st == nil {
		return
	}
	hasKey := func(output types.Output) bool { return *output.OutputKey == key }
	others := slices.DeleteFunc(slices.Clone(st.content.outputs), hasKey) // earlier views share the slice
	st.content.outputs = slices.Concat(others, []types.Output{{OutputKey: &key, OutputValue: &value}})
	st.setStatus(req, st.status(), "")
}

func noSuchStack(nameOrID *string) error {
	return core.Invalid("Stack with id %s does not exist", aws.ToString(nameOrID))
}

func checkServiceRole(identities iam.Snapshot, role *string) error {
	if role != nil && !strings.Contains(identities.TrustPolicy(*role), `"`+stacksPrincipal+`"`) {
		return core.Invalid("Role %s is invalid or cannot be assumed", *role)
	}
	return nil
}

// describeStacks may show the status from before the last change.
func (s *Service) describeStacks(req *core.Request, in *sdk.DescribeStacksInput) (*sdk.DescribeStacksOutput, error) {
	if played := s.findPlayed(req.Region, in.StackName); played != nil {
		return &sdk.DescribeStacksOutput{Stacks: []types.Stack{played.view}}, nil
	}
	st := s.findStack(req.Region, in.StackName)
	if st == nil {
		return nil, noSuchStack(in.StackName)
	}
	view := st.views.Read(req)
	if view.StackId == nil { // the read is from before the stack was made
		return nil, noSuchStack(in.StackName)
	}
	return &sdk.DescribeStacksOutput{Stacks: []types.Stack{view}}, nil
}

func (st *stack) resourceSummaries() []types.StackResourceSummary {
	var summaries []types.StackResourceSummary
	status := types.ResourceStatusCreateComplete
	if st.deleted() {
		status = types.ResourceStatusDeleteComplete
	}
	for _, resource := range st.content.resources {
		summaries = append(summaries, types.StackResourceSummary{
			LogicalResourceId:    &resource.name,
			PhysicalResourceId:   new(st.physicalID(resource.name)),
			ResourceType:         &resource.kind,
			ResourceStatus:       status,
			LastUpdatedTimestamp: st.events[0].Timestamp,
		})
	}
	return summaries
}

func (s *Service) describeStackEvents(
	req *core.Request, in *sdk.DescribeStackEventsInput,
) (*sdk.DescribeStackEventsOutput, error) {
	st := s.findStack(req.Region, in.StackName)
	if st == nil {
		return nil, noSuchStack(in.StackName)
	}
	page, next, err := core.Page(req, st.events, in.NextToken, nil, stackPages)
	return &sdk.DescribeStackEventsOutput{StackEvents: page, NextToken: next}, err
}

func (s *Service) continueUpdateRollback(
	req *core.Request, in *sdk.ContinueUpdateRollbackInput,
) (*sdk.ContinueUpdateRollbackOutput, error) {
	st := s.findStack(req.Region, in.StackName)
	if st == nil || st.status() != types.StackStatusUpdateRollbackFailed {
		return nil, core.Invalid("ContinueUpdateRollback cannot be called from current stack status")
	}
	if st.parent != nil {
		return nil, core.Invalid("ContinueUpdateRollback cannot be invoked on child stacks")
	}
	st.begin(req, types.StackStatusUpdateRollbackInProgress, req.Options.StackOperation, func(end *core.Request) {
		s.finishRollback(end, st, stackUpdate)
	})
	return &sdk.ContinueUpdateRollbackOutput{}, nil
}

func (s *Service) updateTerminationProtection(
	req *core.Request, in *sdk.UpdateTerminationProtectionInput,
) (*sdk.UpdateTerminationProtectionOutput, error) {
	st := s.findStack(req.Region, in.StackName)
	if st == nil {
		return nil, noSuchStack(in.StackName)
	}
	st.protected = aws.ToBool(in.EnableTerminationProtection)
	return &sdk.UpdateTerminationProtectionOutput{StackId: &st.id}, nil
}

func (s *Service) deleteStack(req *core.Request, in *sdk.DeleteStackInput) (*sdk.DeleteStackOutput, error) {
	if s.findPlayed(req.Region, in.StackName) != nil { // nothing would send its resources their Deletes
		return nil, core.BadRequest("InvalidAction", "the sandbox cannot delete a stack that a rehearsal deployed")
	}
	st := s.findStack(req.Region, in.StackName)
	switch {
	case st == nil, st.deleted(), st.status() == types.StackStatusDeleteInProgress:
		return &sdk.DeleteStackOutput{}, nil
	case st.protected:
		return nil, core.Invalid("Stack [%s] cannot be deleted while TerminationProtection is enabled", st.name)
	case st.pending != nil:
		return nil, core.Invalid("Stack [%s] cannot be deleted while in status %s", st.name, st.status())
	}
	if err := checkServiceRole(s.iam.Read(req), in.RoleARN); err != nil {
		return nil, err
	}
	st.begin(req, types.StackStatusDeleteInProgress, req.Options.StackOperation, st.finishDelete)
	return &sdk.DeleteStackOutput{}, nil
}
