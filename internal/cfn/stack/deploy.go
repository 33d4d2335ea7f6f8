package stack

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/base/awserr"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/pages"
	"github.com/stackhand/stackhand/internal/base/retry"
)

// Settings are how a template is deployed.
type Settings struct {
	RoleARN          string            `json:"role"`
	Parameters       map[string]string `json:"parameters,omitempty"`
	Tags             map[string]string `json:"tags,omitempty"`
	Capabilities     []string          `json:"capabilities,omitempty"`
	AllowDestructive bool              `json:"allowDestructive,omitempty"`
}

// Trace is what a deployment must not forget, wherever it is cut off.
type Trace struct {
	// StackID is the stack that is ours. A later one of the same name is not.
	StackID string `json:"stackId,omitempty"`
	// Made is false for a stack that was adopted.
	Made bool `json:"made,omitempty"`
	// ChangeSet is the name of the open change set, and its ARN once that is known.
	ChangeSet string `json:"changeSet,omitempty"`
}

// Deployment takes one change set to its end.
type Deployment struct {
	Name string
	Settings
	// Body or URL is the template. With neither, a change set that is open is taken up.
	Body, URL   string
	Description string
	Adopt       bool
	// Reverts says that it takes back the last deployment, and so may remove what that added.
	Reverts bool
	// Abandon deletes the open change set, unless it is being executed.
	Abandon bool

	Trace *Trace
	// Save stores Trace, while waiting and before each action. Before an action it
	// must fail if another deployment has taken over.
	Save func(acting bool) error
}

type deployer struct {
	Client
	Deployment
	recovering  types.StackStatus // from which it has tried to recover the stack
	behindSince time.Time

	stack     Stack
	changeSet *cfn.DescribeChangeSetOutput
	changed   bool
}

// Deploy returns the stack once it has settled, and whether it was changed.
func (c Client) Deploy(ctx context.Context, d Deployment) (s Stack, changed bool, err error) {
	r := &deployer{Client: c, Deployment: d}
	err = retry.Until(ctx, func() error {
		facts, err := r.observe(ctx)
		if err != nil {
			return err
		}
		step := Next(facts)
		if facts.ChangeSet == NoChangeSet {
			r.Trace.ChangeSet = changeSetName(r.Trace.ChangeSet)
		}
		if err := r.Save(step != Wait); err != nil {
			return err
		}
		return r.take(ctx, step)
	})
	return r.stack, r.changed, err
}

// observe reads the change set and then the stack, so that the stack is no older.
func (r *deployer) observe(ctx context.Context) (f Facts, err error) {
	r.changeSet, err = r.api.DescribeChangeSet(ctx, &cfn.DescribeChangeSetInput{StackName: &r.Name, ChangeSetName: &r.Trace.ChangeSet})
	if err == nil {
		f.ChangeSet = changeSetState(r.changeSet.Status, r.changeSet.ExecutionStatus, aws.ToString(r.changeSet.StatusReason))
	} else if !awserr.HasCode(err, "ChangeSetNotFound") && !awserr.Says(err, validation, "does not exist") {
		return f, fmt.Errorf("describe the change set: %w", err)
	}
	if r.stack, err = r.Describe(ctx, r.Name); err != nil {
		return f, err
	}

	if f.ChangeSet != NoChangeSet {
		r.Trace.ChangeSet = *r.changeSet.ChangeSetId
	}
	if id := r.stack.ID; id != "" && id != r.Trace.StackID {
		// A shell with our change set on it is one that we made just before being cut off.
		if made := r.stack.Status == types.StackStatusReviewInProgress && f.ChangeSet != NoChangeSet; made || r.Adopt {
			r.Trace.StackID, r.Trace.Made = id, made
		}
	}
	f.Status, f.Ours, f.Tried, f.Stale = r.stack.Status, r.stack.ID == r.Trace.StackID, r.recovering != "", r.stale(f.ChangeSet)
	if r.Abandon && f.ChangeSet == Ready {
		f.ChangeSet = Obsolete
	}
	return f, nil
}

// stale reports whether the stack seems not to have noticed our last action. That
// is believed once it has lasted for longer than reads lag.
func (r *deployer) stale(changeSet ChangeSet) bool {
	behind := changeSet == Executed && r.stack.changeSet != r.Trace.ChangeSet ||
		changeSet == NoChangeSet && r.recovering != "" && r.stack.Status == r.recovering
	if !behind {
		r.behindSince = time.Time{}
	} else if r.behindSince.IsZero() {
		r.behindSince = time.Now()
	}
	return behind && time.Since(r.behindSince) < r.lag
}

func (r *deployer) take(ctx context.Context, step Step) error {
	var err error
	if r.Body+r.URL == "" && slices.Contains([]Step{PlanCreate, PlanUpdate, ContinueRollback, Recreate, FailStuck}, step) {
		return ErrNothingOpen
	}
	if step != Wait {
		logs.From(ctx).Info("next: "+string(step), "stack", r.Name, "status", r.stack.Status)
	}
	switch step {
	case Wait:
	case PlanCreate:
		err = r.plan(ctx, types.ChangeSetTypeCreate)
	case PlanUpdate:
		err = r.plan(ctx, types.ChangeSetTypeUpdate)
	case Execute:
		err = r.execute(ctx)
	case Discard:
		err = r.discard(ctx)
	case ContinueRollback:
		r.recovering = r.stack.Status
		_, err = r.api.ContinueUpdateRollback(ctx, &cfn.ContinueUpdateRollbackInput{StackName: &r.stack.ID, RoleARN: role(r.RoleARN)})
		if awserr.Says(err, validation, "cannot be called from current stack status") {
			err = nil
		}
	case Recreate:
		r.recovering = r.stack.Status
		err = r.startDelete(ctx, r.stack.ID, r.RoleARN)
	case Succeed:
		r.changed = true
		return nil
	case SucceedUnchanged:
		return r.discard(ctx)
	case FailChangeSet:
		rejection := failf("CloudFormation rejected the change set: %s", r.rejection(ctx))
		return cmp.Or(r.discard(ctx), rejection)
	case FailOperation:
		return r.diagnose(ctx, r.Trace.StackID, r.stack)
	case FailForeign:
		return failf("a stack of that name exists, and Stackhand did not make it. Choose another name, or set Adopt: true to take it over")
	case FailStuck:
		return failf("the stack is %s, from which Stackhand does not recover it. Roll it back or delete it yourself, and sync again", r.stack.Status)
	}
	return cmp.Or(err, retry.Againf("waiting for the stack, which is %s, and its change set", cmp.Or(r.stack.Status, "being made")))
}

// changeSetName is the name within a change set's ARN, or the name itself.
func changeSetName(reference string) string {
	if parts := strings.Split(reference, "/"); len(parts) == 3 {
		return parts[1]
	}
	return reference
}

func (r *deployer) plan(ctx context.Context, kind types.ChangeSetType) error {
	in := &cfn.CreateChangeSetInput{
		StackName: &r.Name, ChangeSetName: &r.Trace.ChangeSet, ChangeSetType: kind, RoleARN: role(r.RoleARN), Description: &r.Description,
		OnStackFailure: types.OnStackFailureRollback, Tags: []types.Tag{}, // an empty list removes tags, where none would keep them
	}
	if in.TemplateBody = &r.Body; r.URL != "" {
		in.TemplateBody, in.TemplateURL = nil, &r.URL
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
	err := retry.For(ctx, retry.NewPrincipal(r.lag), func() error {
		out, err := r.api.CreateChangeSet(ctx, in)
		if err == nil && kind == types.ChangeSetTypeCreate && *out.StackId != r.Trace.StackID {
			r.Trace.StackID, r.Trace.Made = *out.StackId, true
		}
		if awserr.Says(err, validation, "is invalid or cannot be assumed") { // or only new
			return retry.Again(err)
		}
		return err
	})
	switch {
	case awserr.HasCode(err, "AlreadyExistsException"), awserr.Says(err, validation, "already exists"), awserr.Says(err, validation, "can not be updated"),
		awserr.Says(err, validation, "Stack ["+r.Name+"] does not exist"):
		return nil // things have moved on since they were read
	case awserr.HasCode(err, "InsufficientCapabilitiesException"):
		return failf("%w. Add it to Capabilities", err)
	case awserr.HasCode(err, validation, "LimitExceededException"):
		return Failure{err}
	}
	return err
}

func (r *deployer) execute(ctx context.Context) error {
	changes, err := r.changeSet.Changes, error(nil)
	if r.changeSet.NextToken != nil {
		changes, err = pages.All(ctx, cfn.NewDescribeChangeSetPaginator(r.api, &cfn.DescribeChangeSetInput{StackName: &r.Name, ChangeSetName: &r.Trace.ChangeSet}),
			func(page *cfn.DescribeChangeSetOutput) []types.Change { return page.Changes })
	}
	if err != nil {
		return fmt.Errorf("read the change set: %w", err)
	}
	certain, possible := destructive(changes, r.Reverts)
	if len(certain) > 0 && !r.AllowDestructive {
		return cmp.Or(r.discard(ctx), failf("the change would %s. Set AllowDestructiveChanges: true if that is meant", strings.Join(certain, ", ")))
	}
	if len(possible) > 0 {
		logs.From(ctx).Warn("CloudFormation cannot tell whether these will be replaced", "resources", possible)
	}
	_, err = r.api.ExecuteChangeSet(ctx, &cfn.ExecuteChangeSetInput{StackName: &r.Name, ChangeSetName: &r.Trace.ChangeSet})
	return awserr.Ignore(err, "InvalidChangeSetStatus", "ChangeSetNotFound")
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
			return fmt.Sprintf("%s (%s): %s", aws.ToString(e.LogicalResourceId), aws.ToString(e.ResourceType), *e.ValidationStatusReason)
		}
	}
	return reason
}

func (r *deployer) discard(ctx context.Context) error {
	_, err := r.api.DeleteChangeSet(ctx, &cfn.DeleteChangeSetInput{StackName: &r.Name, ChangeSetName: &r.Trace.ChangeSet})
	return retry.AgainOn(awserr.Ignore(err, "ChangeSetNotFound"), "InvalidChangeSetStatus")
}
