package sandbox

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// A stack provisions nothing. A template steers what becomes of a resource:
//
//	Metadata: {Sandbox: {Invalid: why, FailsWith: why, RollbackFails: 1, DeleteFails: why, Takes: 20m}}
type stack struct {
	name, id   string
	content    stackContent
	views      history[types.Stack] // what DescribeStacks may say
	events     []types.StackEvent   // newest first
	changeSets []*changeSet
	protected  bool

	due   time.Time
	then  func(*call) // ends the operation under way
	stuck *stackResource
}

func (s *stack) status() types.StackStatus { return s.views.latest().StackStatus }

func (c *call) stack(reference *string) *stack {
	for _, s := range c.in.stacks {
		if s.id == val(reference) || s.name == val(reference) && s.status() != types.StackStatusDeleteComplete {
			return s
		}
	}
	return nil
}

func (c *call) addStack(name string) *stack {
	s := &stack{name: name, id: c.ARN("cloudformation", c.in.name, fmt.Sprintf("stack/%s/%08d-0000-4000-8000-000000000000", name, len(c.in.stacks)+1000))}
	c.in.stacks = append(c.in.stacks, s)
	c.setStatus(s, types.StackStatusReviewInProgress, "User Initiated")
	return s
}

func (c *call) setStatus(s *stack, status types.StackStatus, reason string) {
	view := s.views.latest()
	view.StackName, view.StackId, view.StackStatus, view.StackStatusReason, view.CreationTime = &s.name, &s.id, status, opt(reason), &c.now
	view.Outputs, view.Tags, view.Parameters = s.content.outputs, s.content.tags, s.content.described
	for _, set := range s.changeSets {
		if set.ExecutionStatus == types.ExecutionStatusExecuteInProgress {
			view.ChangeSetId = set.ChangeSetId
		}
	}
	s.views.write(c, view)
	c.event(s, stackResource{name: s.name, kind: "AWS::CloudFormation::Stack"}, string(status), reason)
}

func (c *call) event(s *stack, r stackResource, status, reason string) {
	physical := s.name + "-" + r.name
	if r.name == s.name {
		physical = s.id
	}
	s.events = slices.Insert(s.events, 0, types.StackEvent{
		EventId: new(c.uuid()), StackId: &s.id, StackName: &s.name, Timestamp: &c.now, LogicalResourceId: &r.name, PhysicalResourceId: &physical,
		ResourceType: &r.kind, ResourceStatus: types.ResourceStatus(status), ResourceStatusReason: opt(reason),
	})
}

func (c *call) begin(s *stack, status types.StackStatus, takes time.Duration, then func(*call)) {
	c.setStatus(s, status, "User Initiated")
	s.due, s.then = c.now.Add(cmp.Or(takes, c.opts.StackOperation)), then
}

func (c *call) finishStackOperations() {
	for _, s := range c.in.stacks {
		if then := s.then; then != nil && !c.now.Before(s.due) {
			s.then = nil
			then(&call{Account: c.Account, in: c.in, now: s.due})
		}
	}
}

// provision ends the execution of a change set.
func (c *call) provision(s *stack, set *changeSet, verb string) {
	touched := set.content.changedFrom(s.content)
	i := slices.IndexFunc(touched, func(r stackResource) bool { return r.failsWith != "" })
	if i < 0 {
		s.content = set.content
		c.setStatus(s, types.StackStatus(verb+"_COMPLETE"), "")
		set.ExecutionStatus = types.ExecutionStatusExecuteComplete
		return
	}
	c.event(s, touched[i], verb+"_FAILED", touched[i].failsWith)
	for _, other := range slices.Delete(slices.Clone(touched), i, i+1) {
		c.event(s, other, verb+"_FAILED", "Resource "+map[string]string{"CREATE": "creation", "UPDATE": "update"}[verb]+" cancelled")
	}
	rollback := strings.TrimPrefix(verb+"_ROLLBACK", "CREATE_")
	c.setStatus(s, types.StackStatus(rollback+"_IN_PROGRESS"), "The following resource(s) failed: ["+touched[i].name+"].")
	s.stuck = &touched[i]
	c.rollBack(s, rollback)
	set.ExecutionStatus = types.ExecutionStatusExecuteFailed
}

func (c *call) rollBack(s *stack, rollback string) {
	if s.stuck == nil || s.stuck.rollbackFails == 0 {
		c.setStatus(s, types.StackStatus(rollback+"_COMPLETE"), "")
		return
	}
	s.stuck.rollbackFails--
	c.event(s, *s.stuck, "UPDATE_FAILED", "It could not be put back")
	c.setStatus(s, types.StackStatus(rollback+"_FAILED"), "")
}

// PutStack makes a stack with no resources as someone else would, or sets the status of one that exists.
func (a *Account) PutStack(region, name string, status types.StackStatus) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := &call{Account: a, in: a.region(region), now: time.Now(), admin: true}
	s := c.stack(&name)
	if s == nil {
		s = c.addStack(name)
	}
	c.setStatus(s, status, "")
}

func noStack(name *string) error { return invalid("Stack with id %s does not exist", val(name)) }

// describeStacks may show the status from before the last change.
func (c *call) describeStacks(in *cfn.DescribeStacksInput) (*cfn.DescribeStacksOutput, error) {
	s := c.stack(in.StackName)
	if s == nil {
		return nil, noStack(in.StackName)
	}
	view := s.views.read(c)
	if view.StackId == nil {
		return nil, noStack(in.StackName)
	}
	return &cfn.DescribeStacksOutput{Stacks: []types.Stack{view}}, nil
}

func (c *call) describeStackEvents(in *cfn.DescribeStackEventsInput) (*cfn.DescribeStackEventsOutput, error) {
	s := c.stack(in.StackName)
	if s == nil {
		return nil, noStack(in.StackName)
	}
	events, next, err := page(c, s.events, in.NextToken, nil, 100, 100)
	return &cfn.DescribeStackEventsOutput{StackEvents: events, NextToken: next}, err
}

func (c *call) continueUpdateRollback(in *cfn.ContinueUpdateRollbackInput) (*cfn.ContinueUpdateRollbackOutput, error) {
	s := c.stack(in.StackName)
	if s == nil || s.status() != types.StackStatusUpdateRollbackFailed {
		return nil, invalid("ContinueUpdateRollback cannot be called from current stack status")
	}
	c.begin(s, types.StackStatusUpdateRollbackInProgress, 0, func(c *call) { c.rollBack(s, "UPDATE_ROLLBACK") })
	return &cfn.ContinueUpdateRollbackOutput{}, nil
}

func (c *call) updateTerminationProtection(in *cfn.UpdateTerminationProtectionInput) (*cfn.UpdateTerminationProtectionOutput, error) {
	s := c.stack(in.StackName)
	if s == nil {
		return nil, noStack(in.StackName)
	}
	s.protected = val(in.EnableTerminationProtection)
	return &cfn.UpdateTerminationProtectionOutput{StackId: &s.id}, nil
}

func (c *call) deleteStack(in *cfn.DeleteStackInput) (*cfn.DeleteStackOutput, error) {
	s := c.stack(in.StackName)
	switch {
	case s == nil, s.status() == types.StackStatusDeleteComplete, s.status() == types.StackStatusDeleteInProgress:
		return &cfn.DeleteStackOutput{}, nil
	case s.protected:
		return nil, invalid("Stack [%s] cannot be deleted while TerminationProtection is enabled", s.name)
	case s.then != nil:
		return nil, invalid("Stack [%s] cannot be deleted while in status %s", s.name, s.status())
	}
	if err := c.checkServiceRole(in.RoleARN); err != nil {
		return nil, err
	}
	c.begin(s, types.StackStatusDeleteInProgress, 0, func(c *call) {
		if i := slices.IndexFunc(s.content.resources, func(r stackResource) bool { return r.deleteFails != "" }); i >= 0 {
			c.event(s, s.content.resources[i], "DELETE_FAILED", s.content.resources[i].deleteFails)
			c.setStatus(s, types.StackStatusDeleteFailed, "")
			return
		}
		s.changeSets = nil
		c.setStatus(s, types.StackStatusDeleteComplete, "")
	})
	return &cfn.DeleteStackOutput{}, nil
}

func (s *stack) describe(state State, region string) {
	if s.status() == types.StackStatusDeleteComplete {
		return
	}
	var resources, outputs []string
	for _, r := range s.content.resources {
		resources = append(resources, r.name)
	}
	for _, o := range s.content.outputs {
		outputs = append(outputs, *o.OutputKey+"="+*o.OutputValue)
	}
	traits := state.add("stack "+s.name+" in "+region, Traits{"status": string(s.status()), "resources": strings.Join(resources, " "), "outputs": strings.Join(outputs, " ")})
	for _, tag := range s.content.tags {
		traits["tag "+*tag.Key] = *tag.Value
	}
	if open := len(slices.DeleteFunc(slices.Clone(s.changeSets), (*changeSet).executed)); open > 0 {
		traits["open change sets"] = fmt.Sprint(open)
	}
}
