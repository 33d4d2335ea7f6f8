package sandbox

import (
	"cmp"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

type changeSet struct {
	cfn.DescribeChangeSetOutput
	content stackContent
	ready   time.Time
	invalid []types.OperationEvent
}

func (s *changeSet) executed() bool { return strings.HasPrefix(string(s.ExecutionStatus), "EXECUTE_") }

var stackName = regexp.MustCompile(`^[a-zA-Z][-a-zA-Z0-9]{0,127}$`)

func (c *call) checkServiceRole(arn *string) error {
	if r, _ := c.iam.read(c).roleByARN(val(arn)); arn != nil && !strings.Contains(r.trust, `"cloudformation.amazonaws.com"`) {
		return invalid("Role %s is invalid or cannot be assumed", *arn)
	}
	return nil
}

func checkChangeSetType(s *stack, in *cfn.CreateChangeSetInput) error {
	updatable := []types.StackStatus{"CREATE_COMPLETE", "UPDATE_COMPLETE", "IMPORT_COMPLETE", "UPDATE_ROLLBACK_COMPLETE", "IMPORT_ROLLBACK_COMPLETE", "CREATE_FAILED", "UPDATE_FAILED"}
	exists, creates := s != nil && s.status() != types.StackStatusReviewInProgress, in.ChangeSetType == types.ChangeSetTypeCreate
	switch {
	case !stackName.MatchString(val(in.StackName)) || !stackName.MatchString(val(in.ChangeSetName)) || len(val(in.Description)) > 1024:
		return invalid("Value at 'stackName', 'changeSetName' or 'description' failed to satisfy constraint")
	case creates && exists:
		return invalid("Stack [%s] already exists and cannot be created again with the changeSet [%s].", s.name, *in.ChangeSetName)
	case !creates && !exists:
		return invalid("Stack [%s] does not exist", *in.StackName)
	case !creates && !slices.Contains(updatable, s.status()):
		return invalid("Stack:%s is in %s state and can not be updated.", s.id, s.status())
	case s != nil && slices.ContainsFunc(s.changeSets, func(set *changeSet) bool { return *set.ChangeSetName == *in.ChangeSetName }):
		return refuse(http.StatusBadRequest, "AlreadyExistsException", "ChangeSet [%s] already exists", *in.ChangeSetName)
	}
	return nil
}

func (c *call) createChangeSet(in *cfn.CreateChangeSetInput) (*cfn.CreateChangeSetOutput, error) {
	s := c.stack(in.StackName)
	if err := cmp.Or(checkChangeSetType(s, in), c.checkServiceRole(in.RoleARN)); err != nil {
		return nil, err
	}
	content, err := c.contentOf(in)
	if err != nil {
		return nil, err
	}
	if s == nil {
		s = c.addStack(*in.StackName)
	}
	if in.Tags == nil {
		content.tags = s.content.tags
	}
	set := &changeSet{content: content, ready: c.now.Add(c.opts.StackOperation / 10), DescribeChangeSetOutput: cfn.DescribeChangeSetOutput{
		ChangeSetName: in.ChangeSetName, ChangeSetId: new(c.ARN("cloudformation", c.in.name, "changeSet/"+*in.ChangeSetName+"/"+c.uuid())), StackId: &s.id,
		Status: types.ChangeSetStatusCreateComplete, ExecutionStatus: types.ExecutionStatusAvailable, Changes: content.changesFrom(s.content),
	}}
	sameTags := len(content.tags)+len(s.content.tags) == 0 || reflect.DeepEqual(content.tags, s.content.tags)
	for _, r := range content.resources {
		if why := r.body.Get("Metadata", "Sandbox", "Invalid").Text; why != "" {
			set.invalid = append(set.invalid, types.OperationEvent{LogicalResourceId: &r.name, ResourceType: &r.kind, ValidationStatusReason: &why, ValidationFailureMode: types.HookFailureModeFail})
		}
	}
	if set.invalid != nil {
		set.fail("The following hook(s)/validation failed: [AWS::EarlyValidation::ResourceExistenceCheck]. To troubleshoot Early Validation errors, use the DescribeEvents API.")
	} else if i := slices.IndexFunc(content.resources, func(r stackResource) bool { return strings.HasPrefix(r.kind, "AWS::Nonesuch::") }); i >= 0 {
		set.fail("Unrecognized resource types: [" + content.resources[i].kind + "]")
	} else if len(set.Changes) == 0 && sameTags && reflect.DeepEqual(content.outputs, s.content.outputs) {
		set.fail("The submitted information didn't contain changes. Submit different information to create a change set.")
	}
	s.changeSets = append(s.changeSets, set)
	return &cfn.CreateChangeSetOutput{Id: set.ChangeSetId, StackId: &s.id}, nil
}

func (s *changeSet) fail(reason string) {
	s.Status, s.ExecutionStatus, s.StatusReason, s.Changes = types.ChangeSetStatusFailed, types.ExecutionStatusUnavailable, &reason, nil
}

// changeSet finds a change set by its ARN or, until it has been executed, by its name.
func (c *call) changeSet(stackName, reference *string) (*stack, *changeSet, error) {
	byARN := strings.HasPrefix(val(reference), "arn:")
	if !byARN && stackName == nil {
		return nil, nil, invalid("StackName must be specified if ChangeSetName is not specified as an ARN.")
	}
	if !byARN && c.stack(stackName) == nil {
		return nil, nil, invalid("Stack [%s] does not exist", *stackName)
	}
	for _, s := range c.in.stacks {
		for _, set := range s.changeSets {
			if *set.ChangeSetId == val(reference) || *set.ChangeSetName == val(reference) && s == c.stack(stackName) && !set.executed() {
				return s, set, nil
			}
		}
	}
	return nil, nil, refuse(http.StatusNotFound, "ChangeSetNotFound", "ChangeSet [%s] does not exist", val(reference))
}

func (c *call) describeChangeSet(in *cfn.DescribeChangeSetInput) (*cfn.DescribeChangeSetOutput, error) {
	_, set, err := c.changeSet(in.StackName, in.ChangeSetName)
	if err != nil {
		return nil, err
	}
	out := set.DescribeChangeSetOutput
	if c.now.Before(set.ready) {
		out.Status, out.ExecutionStatus, out.StatusReason, out.Changes = types.ChangeSetStatusCreateInProgress, types.ExecutionStatusUnavailable, nil, nil
	}
	out.Changes, out.NextToken, err = page(c, out.Changes, in.NextToken, nil, 100, 100)
	return &out, err
}

func (c *call) describeEvents(in *cfn.DescribeEventsInput) (*cfn.DescribeEventsOutput, error) {
	_, set, err := c.changeSet(in.StackName, in.ChangeSetName)
	return &cfn.DescribeEventsOutput{OperationEvents: val(set).invalid}, err
}

func wrongChangeSetStatus(set *changeSet, verb string) error {
	return refuse(http.StatusBadRequest, "InvalidChangeSetStatus", "ChangeSet [%s] cannot be %s in its current status of [%s]", *set.ChangeSetId, verb, set.ExecutionStatus)
}

func (c *call) executeChangeSet(in *cfn.ExecuteChangeSetInput) (*cfn.ExecuteChangeSetOutput, error) {
	s, set, err := c.changeSet(in.StackName, in.ChangeSetName)
	if err != nil {
		return nil, err
	}
	if set.ExecutionStatus != types.ExecutionStatusAvailable || c.now.Before(set.ready) || s.then != nil {
		return nil, wrongChangeSetStatus(set, "executed")
	}
	verb, takes := "UPDATE", time.Duration(0)
	if s.status() == types.StackStatusReviewInProgress {
		verb = "CREATE"
	}
	for _, r := range set.content.changedFrom(s.content) {
		takes = max(takes, r.takes)
	}
	set.ExecutionStatus = types.ExecutionStatusExecuteInProgress
	s.changeSets = slices.DeleteFunc(s.changeSets, func(other *changeSet) bool { return !other.executed() })
	c.begin(s, types.StackStatus(verb+"_IN_PROGRESS"), takes, func(c *call) { c.provision(s, set, verb) })
	return &cfn.ExecuteChangeSetOutput{}, nil
}

func (c *call) deleteChangeSet(in *cfn.DeleteChangeSetInput) (*cfn.DeleteChangeSetOutput, error) {
	s, set, err := c.changeSet(in.StackName, in.ChangeSetName)
	if err != nil {
		return nil, err
	}
	if set.executed() || c.now.Before(set.ready) {
		return nil, wrongChangeSetStatus(set, "deleted")
	}
	s.changeSets = slices.DeleteFunc(s.changeSets, func(other *changeSet) bool { return other == set })
	return &cfn.DeleteChangeSetOutput{}, nil
}
