package cloudformation

import (
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

const (
	maxDescriptionLength = 1024
	noChanges            = "The submitted information didn't contain changes. " +
		"Submit different information to create a change set."
)

// validName is for stacks and change sets alike.
var validName = regexp.MustCompile(`^[a-zA-Z][-a-zA-Z0-9]{0,127}$`)

var updatableStatuses = []types.StackStatus{
	types.StackStatusCreateComplete,
	types.StackStatusUpdateComplete,
	types.StackStatusImportComplete,
	types.StackStatusUpdateRollbackComplete,
	types.StackStatusImportRollbackComplete,
	types.StackStatusCreateFailed,
	types.StackStatusUpdateFailed,
}

type changeSet struct {
	sdk.DescribeChangeSetOutput
	stack            *stack
	input            stackInput // of a root change set
	capabilities     []types.Capability
	content          stackContent
	nested           []*changeSet
	readyAt          time.Time // until then it is CREATE_IN_PROGRESS
	validationErrors []types.OperationEvent
}

// executed reports whether the change set's execution has at least begun.
func (set *changeSet) executed() bool {
	return strings.HasPrefix(string(set.ExecutionStatus), "EXECUTE_")
}

// checkChangeSetInput judges a new change set against its stack, which is nil if there is none.
func checkChangeSetInput(st *stack, in *sdk.CreateChangeSetInput) error {
	stackName := aws.ToString(in.StackName)
	name := aws.ToString(in.ChangeSetName)
	namesValid := validName.MatchString(stackName) && validName.MatchString(name)
	exists := st != nil && st.status() != types.StackStatusReviewInProgress
	creates := in.ChangeSetType == types.ChangeSetTypeCreate
	hasName := func(set *changeSet) bool { return *set.ChangeSetName == name }
	switch {
	case !namesValid || len(aws.ToString(in.Description)) > maxDescriptionLength:
		return core.Invalid("Value at 'stackName', 'changeSetName' or 'description' failed to satisfy constraint")
	case len(in.Tags) > core.TagQuota:
		return core.Invalid("Value at 'tags' failed to satisfy constraint: Member must have length less than or equal to 50")
	case creates && exists:
		return core.Invalid("Stack [%s] already exists and cannot be created again with the changeSet [%s].", st.name, name)
	case !creates && !exists:
		return core.Invalid("Stack [%s] does not exist", stackName)
	case !creates && !slices.Contains(updatableStatuses, st.status()):
		return core.Invalid("Stack:%s is in %s state and can not be updated.", st.id, st.status())
	case st != nil && slices.ContainsFunc(st.changeSets, hasName):
		return core.BadRequest("AlreadyExistsException", "ChangeSet [%s] already exists", name)
	}
	return nil
}

func (s *Service) createChangeSet(req *core.Request, in *sdk.CreateChangeSetInput) (*sdk.CreateChangeSetOutput, error) {
	identities := s.iam.Read(req)
	st := s.findStack(req.Region, in.StackName)
	if err := checkChangeSetInput(st, in); err != nil {
		return nil, err
	}
	if err := checkServiceRole(identities, in.RoleARN); err != nil {
		return nil, err
	}
	source, err := s.templateSource(in)
	if err != nil {
		return nil, err
	}
	input := stackInput{name: *in.StackName, source: source, parameters: in.Parameters, tags: in.Tags}
	if in.Tags == nil && st != nil {
		input.tags = st.content.tags
	}
	r := resolver{req: req, objects: s.s3, previews: aws.ToBool(in.IncludeNestedStacks)}
	content, err := r.resolve(input)
	if err != nil {
		return nil, err
	}
	// A transform runs after the call has returned, so what it needs fails the change set and not the call.
	if err := checkCapability(content.capability, in.Capabilities); err != nil && !content.transformed {
		return nil, err
	}
	if st == nil {
		st = s.addStack(req, *in.StackName, nil)
	}
	set := newChangeSet(req, st, *in.ChangeSetName, content)
	set.input = input
	set.capabilities = in.Capabilities
	if r.previews {
		s.addNestedChangeSets(req, set)
	}
	set.failIfFaulty()
	return &sdk.CreateChangeSetOutput{Id: set.ChangeSetId, StackId: &st.id}, nil
}

// newChangeSet adds a change set to a stack.
func newChangeSet(req *core.Request, st *stack, name string, content stackContent) *changeSet {
	set := &changeSet{
		DescribeChangeSetOutput: sdk.DescribeChangeSetOutput{
			ChangeSetName:       &name,
			ChangeSetId:         new(req.RegionalARN("cloudformation", "changeSet/"+name+"/"+req.NewUUID())),
			StackId:             &st.id,
			StackName:           &st.name,
			Status:              types.ChangeSetStatusCreateComplete,
			ExecutionStatus:     types.ExecutionStatusAvailable,
			Parameters:          content.parameters,
			Changes:             st.changesTo(content),
			IncludeNestedStacks: new(false),
		},
		stack:            st,
		content:          content,
		readyAt:          req.Now.Add(req.Options.StackOperation / 10),
		validationErrors: content.validationErrors(),
	}
	st.changeSets = append(st.changeSets, set)
	return set
}

func (set *changeSet) fail(reason string) {
	set.Status = types.ChangeSetStatusFailed
	set.ExecutionStatus = types.ExecutionStatusUnavailable
	set.StatusReason = &reason
	set.Changes = nil
}

func (set *changeSet) failIfFaulty() {
	if reason := set.failureReason(); reason != "" {
		set.fail(reason)
	}
}

func (set *changeSet) foundNoChanges() bool { return aws.ToString(set.StatusReason) == noChanges }

// failureReason says why the change set cannot be created, or is empty.
func (set *changeSet) failureReason() string {
	if set.content.transformFault != "" {
		return set.content.transformFault
	}
	if err := checkCapability(set.content.capability, set.capabilities); err != nil {
		return core.AsError(err).Message
	}
	if len(set.validationErrors) > 0 {
		return "The following hook(s)/validation failed: [AWS::EarlyValidation::ResourceExistenceCheck]. " +
			"To troubleshoot Early Validation errors, use the DescribeEvents API."
	}
	if reason := set.content.unrecognizedTypes(); reason != "" {
		return reason
	}
	if reason := set.nestedFailure(); reason != "" {
		return reason
	}
	if set.changesNothing() {
		return noChanges
	}
	return ""
}

// changesNothing is never true of a stack with nested stacks, unless the change set has looked inside them.
func (set *changeSet) changesNothing() bool {
	before := set.stack.content
	after := set.content
	if set.ParentChangeSetId != nil && before.source == "" { // a nested stack is made even if it is empty
		return false
	}
	unchangedNested := 0
	for _, resource := range after.resources {
		if set.leavesNestedAlone(resource) {
			unchangedNested++
		}
	}
	sameTags := len(after.tags)+len(before.tags) == 0 || reflect.DeepEqual(after.tags, before.tags)
	return len(set.Changes) == unchangedNested && sameTags && reflect.DeepEqual(after.outputs, before.outputs)
}

// leavesNestedAlone reports whether a resource is a nested stack that is declared as before and has no changes.
func (set *changeSet) leavesNestedAlone(resource stackResource) bool {
	if resource.nested == nil || !resource.sameAs(set.stack.content.resource(resource.name)) {
		return false
	}
	child := set.stack.child(resource.name)
	return slices.ContainsFunc(set.nested, func(nested *changeSet) bool {
		return nested.stack == child && nested.foundNoChanges()
	})
}

// findChangeSet finds a change set by its ARN or, until it has been executed, by its name and stack.
func (s *Service) findChangeSet(region string, stackName *string, nameOrARN string) (*stack, *changeSet, error) {
	named := s.findStack(region, stackName)
	byARN := strings.HasPrefix(nameOrARN, "arn:")
	if !byARN && stackName == nil {
		return nil, nil, core.Invalid("StackName must be specified if ChangeSetName is not specified as an ARN.")
	}
	if !byARN && named == nil {
		return nil, nil, core.Invalid("Stack [%s] does not exist", *stackName)
	}
	for _, st := range s.stacks[region] {
		for _, set := range st.changeSets {
			hasName := st == named && *set.ChangeSetName == nameOrARN && !set.executed()
			if hasName || *set.ChangeSetId == nameOrARN {
				return st, set, nil
			}
		}
	}
	return nil, nil, core.Refuse(http.StatusNotFound, "ChangeSetNotFound", "ChangeSet [%s] does not exist", nameOrARN)
}

func (s *Service) describeChangeSet(
	req *core.Request, in *sdk.DescribeChangeSetInput,
) (*sdk.DescribeChangeSetOutput, error) {
	_, set, err := s.findChangeSet(req.Region, in.StackName, aws.ToString(in.ChangeSetName))
	if err != nil {
		return nil, err
	}
	out := set.DescribeChangeSetOutput
	if req.Now.Before(set.readyAt) {
		out.Status = types.ChangeSetStatusCreateInProgress
		out.ExecutionStatus = types.ExecutionStatusUnavailable
		out.StatusReason = nil
		out.Changes = nil
	}
	out.Changes, out.NextToken, err = core.Page(req, out.Changes, in.NextToken, nil, stackPages)
	return &out, err
}

func (s *Service) describeEvents(req *core.Request, in *sdk.DescribeEventsInput) (*sdk.DescribeEventsOutput, error) {
	_, set, err := s.findChangeSet(req.Region, in.StackName, aws.ToString(in.ChangeSetName))
	if err != nil {
		return nil, err
	}
	return &sdk.DescribeEventsOutput{OperationEvents: set.validationErrors}, nil
}

func wrongChangeSetStatus(set *changeSet, verb string) error {
	return core.BadRequest("InvalidChangeSetStatus",
		"ChangeSet [%s] cannot be %s in its current status of [%s]", *set.ChangeSetId, verb, set.ExecutionStatus)
}

func (s *Service) deleteChangeSet(req *core.Request, in *sdk.DeleteChangeSetInput) (*sdk.DeleteChangeSetOutput, error) {
	_, set, err := s.findChangeSet(req.Region, in.StackName, aws.ToString(in.ChangeSetName))
	if err != nil {
		return nil, err
	}
	if set.ParentChangeSetId != nil {
		return nil, core.Invalid("Nested change set must be deleted from the root change set")
	}
	if set.executed() || req.Now.Before(set.readyAt) {
		return nil, wrongChangeSetStatus(set, "deleted")
	}
	set.discard(req)
	return &sdk.DeleteChangeSetOutput{}, nil
}
