package provider

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/cfn/liveness"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/record"
)

// Release is the action that runs the Delete which a stack never sent. Its result is a plan.Report.
var Release Part = releasePart{}

type releasePart struct{}

func (releasePart) Serves() string { return ReleaseAction }

func (releasePart) join(p *Provider) {
	NewAction(ReleaseAction, decodeRelease, p.releaseOrphan).join(p)
}

// orphanRelease is one run of the action.
type orphanRelease struct {
	env    awsenv.Env
	event  ReleaseEvent
	kind   releasable
	req    *plan.Request
	memory *memory
	// stack is what CloudFormation last showed of the owner's stack.
	stack  liveness.Stack
	report plan.Report
}

func (p *Provider) releaseOrphan(ctx context.Context, env awsenv.Env, e ReleaseEvent) (plan.Report, error) {
	kind, served := p.types[e.ResourceType].(releasable)
	if !served {
		return plan.Report{}, fmt.Errorf("this function does not serve the type %s; %s",
			props.Quote(e.ResourceType), props.Suggest(e.ResourceType, slices.Sorted(maps.Keys(p.types))))
	}
	logs.From(ctx).Info("release", "stackId", e.StackID, "logicalId", e.LogicalID, "preview", e.Preview)
	r := &orphanRelease{
		env:   env,
		event: e,
		kind:  kind,
		req:   &plan.Request{Type: plan.Delete, ID: "release-" + rand.Text(), Owner: e.owner()},
	}
	// The stack's own requests outrank this one, if they are signed after it began to look.
	began := time.Now()
	if err := r.locate(ctx); err != nil {
		return plan.Report{}, err
	}
	// Taking the turn would stop a live owner's running request, so this comes first.
	if err := r.checkOrphaned(ctx); err != nil {
		return plan.Report{}, err
	}
	r.recall(ctx, began)
	r.report = plan.NewReport(plan.Subject{
		LogicalID: e.LogicalID,
		Type:      e.ResourceType,
		Account:   r.req.Account,
		Region:    r.req.Region,
		Action:    ReleaseAction,
	})
	finish := r.runInTurn
	if e.Preview {
		finish = r.preview
	}
	err := finish(ctx)
	return r.report, err
}

// locate finds out where the function runs. CloudFormation there would say of
// any other account's or Region's stack that it does not exist.
func (r *orphanRelease) locate(ctx context.Context) error {
	if err := (call{env: r.env, req: r.req}).locate(ctx); err != nil {
		return err
	}
	stack, _ := arn.Parse(r.event.StackID) // its format has been checked
	if stack.Partition != r.req.Partition || stack.AccountID != r.req.Account || stack.Region != r.req.Region {
		return r.refusal(fmt.Errorf("its stack is of %s in %s, and this function sees only those of %s in %s",
			stack.AccountID, stack.Region, r.req.Account, r.req.Region))
	}
	return nil
}

func (r *orphanRelease) checkOrphaned(ctx context.Context) error {
	stack, err := liveness.Describe(ctx, cloudformation.NewFromConfig(r.env.AWS), r.event.StackID)
	if err != nil {
		return r.refusal(fmt.Errorf("its state is unknown: %w", err))
	}
	state, reason := stack.StateOf(r.req.Owner.ID())
	if state != liveness.Orphaned {
		return r.refusal(fmt.Errorf("it is %s: %s", state, reason))
	}
	r.stack = stack
	return nil
}

func (r *orphanRelease) refusal(reason error) error {
	return fmt.Errorf("%s of the stack %s is not released, since %w", r.event.LogicalID, r.req.Owner.StackName(), reason)
}

// recall reads the owner's record, in which the release counts as a Delete.
func (r *orphanRelease) recall(ctx context.Context, began time.Time) {
	m := &memory{env: r.env, before: &record.Record{}}
	r.memory = m
	m.event = record.Event{
		Request:   record.Request{ID: r.req.ID, Signed: began.Truncate(time.Second), Received: began},
		Kind:      plan.Delete,
		Type:      r.event.ResourceType,
		CallLimit: recordCallLimit(longestServiceTimeout * time.Second),
	}
	bucket := r.env.Getenv(record.BucketVariable)
	if bucket == "" {
		return
	}
	m.store = record.NewStore(r.env.AWS, bucket, r.kind.FunctionName())
	turn, err := m.store.Open(ctx, r.req.Owner, m.event)
	if err != nil && !errors.Is(err, record.ErrDamaged) {
		m.lose(ctx, err)
		return
	}
	m.turn = turn
	m.before = turn.Record()
}

func (r *orphanRelease) preview(ctx context.Context) error {
	err := r.eachDelete(func(_ record.Target, job plan.Job) error {
		summary := job.Preview(ctx)
		r.report.Add(summary)
		return summary.Err
	})
	if err != nil {
		r.report.Error = logs.Scrub(ctx, awserr.Explain(err))
	}
	return nil
}

// runInTurn releases under the record's lease. Its success makes the record a tombstone.
func (r *orphanRelease) runInTurn(ctx context.Context) error {
	err := r.memory.serve(ctx, r.req, r.run)
	reply := Reply{Status: Success}
	if err != nil {
		reply.Status = Failed
	}
	r.memory.rollback = false // whatever the stack's status suggested, the resource does not come back
	r.memory.conclude(ctx, reply)
	return err
}

func (r *orphanRelease) run(ctx context.Context) error {
	// The stack may have taken the resource back while this waited for its turn.
	if err := r.checkOrphaned(ctx); err != nil {
		return err
	}
	err := r.eachDelete(func(target record.Target, job plan.Job) error {
		_, err := r.memory.run(plan.AlsoObserved(ctx, r.report.Add), target, job)
		return err
	})
	select { // so that the next release finds the changes in effect
	case <-time.After(time.Until(r.req.ReplyAfter())):
	case <-ctx.Done():
	}
	return err
}

// eachDelete hands do the type's Delete of each holding, until one fails.
func (r *orphanRelease) eachDelete(do func(record.Target, plan.Job) error) error {
	before := r.memory.before
	holdings, err := holdingsToRelease(r.kind, before, r.event.Holdings)
	if err != nil {
		return err
	}
	for _, h := range holdings {
		r.req.PhysicalID = h.PhysicalID
		r.req.Past = plan.Past{Direction: releaseDirection(r.kind, r.stack, h), MayHold: h.Keys, Orphaned: true}
		target := record.Target{ID: h.ID, Type: h.Type, PhysicalID: h.PhysicalID, Stray: h.Stray, Releasing: true}
		if err := do(target, r.kind.deleteJob(r.env, r.req, h.PhysicalID, lastProperties(before, h))); err != nil {
			return err
		}
	}
	return nil
}
