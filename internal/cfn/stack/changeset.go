package stack

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/pages"
	"github.com/stackhand/stackhand/internal/base/retry"
)

// changeSetName is the name within a change set's ARN, or the name itself.
func changeSetName(reference string) string {
	if parts := strings.Split(reference, "/"); len(parts) == 3 {
		return parts[1]
	}
	return reference
}

func (r *deployer) describeInput() *cfn.DescribeChangeSetInput {
	return &cfn.DescribeChangeSetInput{StackName: &r.Name, ChangeSetName: &r.Trace.ChangeSet}
}

func (r *deployer) describeChangeSet(ctx context.Context) (ChangeSet, error) {
	if r.NewChangeSet {
		return NoChangeSet, nil
	}
	out, err := r.api.DescribeChangeSet(ctx, r.describeInput())
	if awserr.HasCode(err, "ChangeSetNotFound") || awserr.Says(err, validation, "does not exist") {
		return NoChangeSet, nil
	}
	if err != nil {
		return NoChangeSet, fmt.Errorf("describe the change set: %w", err)
	}
	r.changeSet = out
	return changeSetState(out.Status, out.ExecutionStatus, aws.ToString(out.StatusReason)), nil
}

func (r *deployer) createInput(kind types.ChangeSetType) *cfn.CreateChangeSetInput {
	in := &cfn.CreateChangeSetInput{
		StackName:      &r.Name,
		ChangeSetName:  &r.Trace.ChangeSet,
		ChangeSetType:  kind,
		RoleARN:        optionalRole(r.RoleARN),
		Description:    &r.Description,
		OnStackFailure: types.OnStackFailureRollback,
		Tags:           []types.Tag{}, // an empty list removes tags, where none would keep them
	}
	if r.URL != "" {
		in.TemplateURL = &r.URL
	} else {
		in.TemplateBody = &r.Body
	}
	for _, key := range slices.Sorted(maps.Keys(r.Parameters)) {
		in.Parameters = append(in.Parameters, types.Parameter{ParameterKey: &key, ParameterValue: new(r.Parameters[key])})
	}
	for _, key := range slices.Sorted(maps.Keys(r.Tags)) {
		in.Tags = append(in.Tags, types.Tag{Key: &key, Value: new(r.Tags[key])})
	}
	for _, capability := range r.Capabilities {
		in.Capabilities = append(in.Capabilities, types.Capability(capability))
	}
	return in
}

func (r *deployer) createChangeSet(ctx context.Context, kind types.ChangeSetType) error {
	r.NewChangeSet = false
	in := r.createInput(kind)
	var out *cfn.CreateChangeSetOutput
	err := retry.For(ctx, retry.NewPrincipal(r.lag), func() (err error) {
		out, err = r.api.CreateChangeSet(ctx, in)
		if awserr.Says(err, validation, "is invalid or cannot be assumed") { // the role may only be new
			return retry.Again(err)
		}
		return err
	})
	switch {
	case r.stackMovedOn(err):
		return nil
	case awserr.HasCode(err, "InsufficientCapabilitiesException"):
		return failf("%w. Add it to Capabilities", err)
	case awserr.HasCode(err, validation, "LimitExceededException"):
		return Failure{err}
	case err != nil:
		return err
	}
	if kind == types.ChangeSetTypeCreate && *out.StackId != r.Trace.StackID {
		r.Trace.StackID = *out.StackId
		r.Trace.Made = true
	}
	return nil
}

// stackMovedOn recognises the errors of a change set that was made for a stack as it no longer is.
func (r *deployer) stackMovedOn(err error) bool {
	return awserr.HasCode(err, "AlreadyExistsException") ||
		awserr.Says(err, validation, "already exists") ||
		awserr.Says(err, validation, "can not be updated") ||
		awserr.Says(err, validation, "Stack ["+r.Name+"] does not exist")
}

// execute runs the change set, unless it is destructive and that is not allowed.
func (r *deployer) execute(ctx context.Context) error {
	changes, err := r.allChanges(ctx)
	if err != nil {
		return fmt.Errorf("read the change set: %w", err)
	}
	certain, possible := destructive(changes, r.Reverts)
	certain = slices.DeleteFunc(certain, func(c DestructiveChange) bool {
		return slices.Contains(r.AllowDestructiveTo, c.Type) || slices.Contains(r.AllowDestructiveTo, c.Resource)
	})
	unapproved := slices.ContainsFunc(certain, func(c DestructiveChange) bool { return !slices.Contains(r.Approved, c) })
	if unapproved && !r.AllowDestructive {
		return r.discardAndFail(ctx, Failure{Refusal{Changes: certain}})
	}
	if len(possible) > 0 {
		logs.From(ctx).Warn("CloudFormation cannot tell whether these will be replaced", "resources", possible)
	}
	_, err = r.api.ExecuteChangeSet(ctx, &cfn.ExecuteChangeSetInput{StackName: &r.Name, ChangeSetName: &r.Trace.ChangeSet})
	return awserr.Ignore(err, "InvalidChangeSetStatus", "ChangeSetNotFound")
}

func (r *deployer) allChanges(ctx context.Context) ([]types.Change, error) {
	if r.changeSet.NextToken == nil {
		return r.changeSet.Changes, nil
	}
	paginator := cfn.NewDescribeChangeSetPaginator(r.api, r.describeInput())
	return pages.All(ctx, paginator, func(page *cfn.DescribeChangeSetOutput) []types.Change { return page.Changes })
}

// rejection is why a change set failed. If it failed validation, its own reason
// only points to events, which go when it is deleted.
func (r *deployer) rejection(ctx context.Context) string {
	reason := aws.ToString(r.changeSet.StatusReason)
	if !strings.Contains(reason, "DescribeEvents") {
		return reason
	}
	out, err := r.api.DescribeEvents(ctx, &cfn.DescribeEventsInput{StackName: &r.Name, ChangeSetName: &r.Trace.ChangeSet})
	if err != nil {
		return reason
	}
	for _, e := range out.OperationEvents {
		if e.ValidationStatusReason != nil && e.ValidationFailureMode != types.HookFailureModeWarn {
			return fmt.Sprintf("%s (%s): %s",
				aws.ToString(e.LogicalResourceId), aws.ToString(e.ResourceType), *e.ValidationStatusReason)
		}
	}
	return reason
}

func (r *deployer) discard(ctx context.Context) error {
	_, err := r.api.DeleteChangeSet(ctx, &cfn.DeleteChangeSetInput{StackName: &r.Name, ChangeSetName: &r.Trace.ChangeSet})
	return retry.AgainOn(awserr.Ignore(err, "ChangeSetNotFound"), "InvalidChangeSetStatus")
}

// discardAndFail returns the failure once the change set is gone. Until then the deployment stays open.
func (r *deployer) discardAndFail(ctx context.Context, failure error) error {
	if err := r.discard(ctx); err != nil {
		return err
	}
	return failure
}
