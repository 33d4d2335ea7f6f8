package stack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/base/retry"
)

const validation = "ValidationError"

// Client works on the stacks of one Region.
type Client struct {
	api *cfn.Client
	lag time.Duration
}

// New returns a client.
func New(env awsenv.Env) Client { return Client{cfn.NewFromConfig(env.AWS), env.Lag()} }

// Stack is a stack as it was described. A missing one is zero.
type Stack struct {
	ID      string
	Status  types.StackStatus
	Outputs map[string]string

	reason, changeSet string
}

// Describe reads a stack by its name or its id.
func (c Client) Describe(ctx context.Context, name string) (Stack, error) {
	out, err := c.api.DescribeStacks(ctx, &cfn.DescribeStacksInput{StackName: &name})
	if awserr.Says(err, validation, "does not exist") || err == nil && (len(out.Stacks) == 0 || out.Stacks[0].StackStatus == types.StackStatusDeleteComplete) {
		return Stack{}, nil
	}
	if err != nil {
		return Stack{}, fmt.Errorf("describe the stack %s: %w", name, err)
	}
	found := out.Stacks[0]
	s := Stack{*found.StackId, found.StackStatus, map[string]string{}, aws.ToString(found.StackStatusReason), aws.ToString(found.ChangeSetId)}
	for _, output := range found.Outputs {
		s.Outputs[*output.OutputKey] = aws.ToString(output.OutputValue)
	}
	return s, nil
}

// Failure is a deployment that has ended, and did not succeed. Any other error
// leaves it open, for the next to take up.
type Failure struct{ error }

func (f Failure) Unwrap() error { return f.error }

func failf(format string, args ...any) error { return Failure{fmt.Errorf(format, args...)} }

// diagnose explains a stack's last operation by the first resource that failed in it.
func (c Client) diagnose(ctx context.Context, id string, s Stack) error {
	var events []types.StackEvent
	for pages := cfn.NewDescribeStackEventsPaginator(c.api, &cfn.DescribeStackEventsInput{StackName: &id}); pages.HasMorePages() && !slices.ContainsFunc(events, beginsOperation); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return fmt.Errorf("find out why the stack is %s: %w", s.Status, err)
		}
		events = append(events, page.StackEvents...)
	}
	if s.ID == "" {
		s.Status = types.StackStatusDeleteComplete
	}
	if e := firstFailure(events); e != nil {
		return failf("%s (%s) ended %s: %s. The stack is %s", *e.LogicalResourceId, *e.ResourceType, e.ResourceStatus, strings.TrimSuffix(aws.ToString(e.ResourceStatusReason), "."), s.Status)
	}
	return failf("the stack ended %s: %s", s.Status, s.reason)
}

func isOfStack(e types.StackEvent) bool { return aws.ToString(e.PhysicalResourceId) == *e.StackId }

func beginsOperation(e types.StackEvent) bool {
	starts := []types.ResourceStatus{types.ResourceStatusCreateInProgress, types.ResourceStatusUpdateInProgress, types.ResourceStatusDeleteInProgress}
	return isOfStack(e) && (slices.Contains(starts, e.ResourceStatus) || aws.ToString(e.ResourceStatusReason) == "User Initiated")
}

// firstFailure looks through events, newest first, back to the start of the last
// operation. Resources that were only cancelled are no cause.
func firstFailure(events []types.StackEvent) (first *types.StackEvent) {
	for _, e := range events {
		if beginsOperation(e) {
			break
		}
		if strings.HasSuffix(string(e.ResourceStatus), "_FAILED") && !isOfStack(e) && !strings.HasSuffix(aws.ToString(e.ResourceStatusReason), "cancelled") {
			first = &e
		}
	}
	return first
}

// Delete deletes a stack by its id, and waits; unless live is set, only one that
// was never created. tick is called while it waits.
func (c Client) Delete(ctx context.Context, id, roleARN string, live bool, tick func() error) error {
	var asked time.Time
	return retry.Until(ctx, func() error {
		s, err := c.Describe(ctx, id)
		if err == nil && s.ID != "" {
			err = tick()
		}
		switch {
		case err != nil, s.ID == "":
			return err
		case Busy(s.Status):
		case asked.IsZero() && !live && !Stillborn(s.Status):
			return nil
		case asked.IsZero():
			if err := c.startDelete(ctx, id, roleARN); err != nil {
				return err
			}
			asked = time.Now()
		case time.Since(asked) >= c.lag:
			return c.diagnose(ctx, id, s)
		}
		return retry.Againf("waiting for the stack to be deleted")
	})
}

func (c Client) startDelete(ctx context.Context, id, roleARN string) error {
	_, err := c.api.DeleteStack(ctx, &cfn.DeleteStackInput{StackName: &id, RoleARN: role(roleARN)})
	return err
}

// role is nil for no role, with which CloudFormation uses the stack's or else the caller's rights.
func role(arn string) *string {
	if arn == "" {
		return nil
	}
	return &arn
}

// ErrNothingOpen is the error of a deployment that has no template, and finds no change set to take up.
var ErrNothingOpen = errors.New("no change set is open")
