package provider

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/record"
)

const (
	// statusLimit is how long CloudFormation is given to say what a stack is doing.
	statusLimit = 3 * time.Second
	// reversalWindow is for how long a reversal is taken for a rollback, when it does not say.
	reversalWindow = time.Hour
)

// direction decides whether a request is a rollback, for every type. r is nil
// without a record, and status is empty if CloudFormation gave none.
func direction(e record.Event, r *record.Record, status string) plan.Direction {
	switch {
	case r.SurelyForward(e):
		return plan.Forward
	case rollingBack(status):
		return plan.Backward
	case status != "":
		return plan.Forward
	case r == nil || r.Last == nil:
		return plan.Undecided
	case r.Reverses(e) && e.Received.Sub(r.Last.At) < reversalWindow:
		return plan.Backward
	case r.Reverses(e):
		return plan.Forward
	case e.Kind == plan.Delete && r.Last.Succeeded:
		return plan.Forward
	}
	return plan.Undecided // the record is out of date
}

func rollingBack(status string) bool {
	return strings.Contains(status, "ROLLBACK") && strings.HasSuffix(status, "_IN_PROGRESS")
}

// stackStatus asks CloudFormation. It is empty if there is no answer.
//
// A nested stack that its root's rollback deletes shows only that it is being deleted, so then
// the root's status counts. It does for a reversal too, but not for other requests: a nested
// stack may still be going forward when its root starts to roll back.
func stackStatus(ctx context.Context, env awsenv.Env, stackID string, reversal bool) string {
	stack := describeStack(ctx, env, stackID)
	status := string(stack.StackStatus)
	nested := stack.RootId != nil && *stack.RootId != stackID
	rootCounts := reversal || stack.StackStatus == types.StackStatusDeleteInProgress
	if !nested || !rootCounts || rollingBack(status) {
		return status
	}
	rootStatus := string(describeStack(ctx, env, *stack.RootId).StackStatus)
	if rollingBack(rootStatus) {
		return rootStatus
	}
	return status
}

func describeStack(ctx context.Context, env awsenv.Env, stackID string) types.Stack {
	in := &cloudformation.DescribeStacksInput{StackName: &stackID}
	out, err := cloudformation.NewFromConfig(env.AWS).DescribeStacks(ctx, in)
	if err != nil {
		logs.From(ctx).Info("CloudFormation did not say whether the stack is rolling back", "error", awserr.Explain(err))
		return types.Stack{}
	}
	if len(out.Stacks) == 0 {
		return types.Stack{}
	}
	return out.Stacks[0]
}

// mayGoOn reports whether a rollback that stopped short succeeds all the same. It
// fails only if it may have left access in force that the rolled-back request gave.
func mayGoOn(rolledBack *record.Attempt, stopped plan.Summary) bool {
	if !rolledBack.GaveAccess {
		return true
	}
	takesAway := func(c plan.Change) bool { return c.Has(plan.Revokes) || c.Has(plan.Destroys) }
	return len(stopped.Unmade) > 0 && !slices.ContainsFunc(stopped.Unmade, takesAway)
}
