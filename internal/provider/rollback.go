package provider

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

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
	case surelyForward(e, r):
		return plan.Forward
	case rollingBack(status):
		return plan.Backward
	case status != "":
		return plan.Forward
	case r == nil:
		return plan.Undecided
	case r.Reverses(e) && e.Received.Sub(r.Last.At) < reversalWindow:
		return plan.Backward
	case r.Reverses(e), r.Last != nil && r.Last.Succeeded && e.Kind == plan.Delete:
		return plan.Forward
	}
	return plan.Undecided // the record is new, or out of date
}

func surelyForward(e record.Event, r *record.Record) bool {
	return e.Kind == plan.Create || r != nil && r.Follows(e) && !r.Reverses(e)
}

func rollingBack(status string) bool {
	return strings.Contains(status, "ROLLBACK") && strings.HasSuffix(status, "_IN_PROGRESS")
}

// stackStatus asks CloudFormation briefly. It is empty if there is no answer.
func stackStatus(ctx context.Context, env awsenv.Env, stackID string) string {
	ctx, cancel := context.WithTimeout(ctx, statusLimit)
	defer cancel()
	in := &cloudformation.DescribeStacksInput{StackName: &stackID}
	out, err := cloudformation.NewFromConfig(env.AWS).DescribeStacks(ctx, in)
	if err != nil {
		logs.From(ctx).Info("CloudFormation did not say whether the stack is rolling back", "error", awserr.Explain(err))
		return ""
	}
	if len(out.Stacks) == 0 {
		return ""
	}

	stack := out.Stacks[0]
	status := string(stack.StackStatus)
	// A nested stack that its parent's rollback deletes shows only that it is being deleted.
	if stack.RootId != nil && *stack.RootId != stackID && !rollingBack(status) {
		if root := stackStatus(ctx, env, *stack.RootId); rollingBack(root) {
			return root
		}
	}
	return status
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
