package cloudformation

import (
	"cmp"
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

const maxDescriptionLength = 1024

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
	content          stackContent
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
	content, err := s.resolveContent(req, in)
	if err != nil {
		return nil, err
	}
	if st == nil {
		st = s.addStack(req, *in.StackName)
	}
	if in.Tags == nil {
		content.tags = st.content.tags
	}
	set := newChangeSet(req, st, *in.ChangeSetName, content)
	st.changeSets = append(st.changeSets, set)
	return &sdk.CreateChangeSetOutput{Id: set.ChangeSetId, StackId: &st.id}, nil
}

func newChangeSet(req *core.Request, st *stack, name string, content stackContent) *changeSet {
	set := &changeSet{
		DescribeChangeSetOutput: sdk.DescribeChangeSetOutput{
			ChangeSetName:   &name,
			ChangeSetId:     new(req.RegionalARN("cloudformation", "changeSet/"+name+"/"+req.NewUUID())),
			StackId:         &st.id,
			Status:          types.ChangeSetStatusCreateComplete,
			ExecutionStatus: types.ExecutionStatusAvailable,
			Changes:         content.changesFrom(st.content),
		},
		content:          content,
		readyAt:          req.Now.Add(req.Options.StackOperation / 10),
		validationErrors: content.validationErrors(),
	}
	if reason := set.failureReason(st.content); reason != "" {
		set.Status = types.ChangeSetStatusFailed
		set.ExecutionStatus = types.ExecutionStatusUnavailable
		set.StatusReason = &reason
		set.Changes = nil
	}
	return set
}

// failureReason says why the change set cannot be created, or is empty.
func (set *changeSet) failureReason(before stackContent) string {
	if len(set.validationErrors) > 0 {
		return "The following hook(s)/validation failed: [AWS::EarlyValidation::ResourceExistenceCheck]. " +
			"To troubleshoot Early Validation errors, use the DescribeEvents API."
	}
	after := set.content
	for _, resource := range after.resources {
		if strings.HasPrefix(resource.kind, "AWS::Nonesuch::") {
			return "Unrecognized resource types: [" + resource.kind + "]"
		}
	}
	sameTags := len(after.tags)+len(before.tags) == 0 || reflect.DeepEqual(after.tags, before.tags)
	if len(set.Changes) == 0 && sameTags && reflect.DeepEqual(after.outputs, before.outputs) {
		return "The submitted information didn't contain changes. Submit different information to create a change set."
	}
	return ""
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
	kind := stackUpdate
	if st.status() == types.StackStatusReviewInProgress {
		kind = stackCreate
	}
	var slowest time.Duration
	for _, resource := range set.content.changedFrom(st.content) {
		slowest = max(slowest, resource.takes)
	}
	takes := cmp.Or(slowest, req.Options.StackOperation)

	set.ExecutionStatus = types.ExecutionStatusExecuteInProgress
	// Executing one change set deletes those that are still open.
	st.changeSets = slices.DeleteFunc(st.changeSets, func(other *changeSet) bool { return !other.executed() })
	st.begin(req, types.StackStatus(kind.verb+"_IN_PROGRESS"), takes, func(end *core.Request) {
		st.finishExecution(end, set, kind)
	})
	return &sdk.ExecuteChangeSetOutput{}, nil
}

func (s *Service) deleteChangeSet(req *core.Request, in *sdk.DeleteChangeSetInput) (*sdk.DeleteChangeSetOutput, error) {
	st, set, err := s.findChangeSet(req.Region, in.StackName, aws.ToString(in.ChangeSetName))
	if err != nil {
		return nil, err
	}
	if set.executed() || req.Now.Before(set.readyAt) {
		return nil, wrongChangeSetStatus(set, "deleted")
	}
	st.changeSets = slices.DeleteFunc(st.changeSets, func(other *changeSet) bool { return other == set })
	return &sdk.DeleteChangeSetOutput{}, nil
}
