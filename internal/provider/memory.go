package provider

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/record"
)

// memory is one invocation's use of the owner's record. Without a record its
// methods do nothing, and the request goes by its event alone.
type memory struct {
	env   awsenv.Env
	store record.Store
	event record.Event

	// mu guards the rest, since work that ignores its deadline may still be running when the reply is made.
	mu   sync.Mutex
	turn *record.Turn // nil without a record
	// before is the record as the request found it.
	before   *record.Record
	rollback bool
	// interrupted says that a call was cut off, and may still take effect.
	interrupted bool
	finished    []record.Finished
	unreleased  []record.Target
	stopped     plan.Summary // of the job that failed
}

// recall reads the owner's record. An event with no reply URL was written by hand.
// It always runs, and is not remembered, since it does not speak for the stack.
func (p *Provider) recall(ctx context.Context, e Event) *memory {
	m := &memory{env: p.env}
	t, known := p.types[e.ResourceType]
	if e.ResponseURL == "" || !known || p.env.Broken != nil {
		return m
	}
	m.event = e.forRecord(t.secretProperties(), time.Now())
	bucket := p.env.Getenv(record.BucketVariable)
	if bucket == "" {
		m.goOnWithout(ctx, "Set the function's variable "+record.BucketVariable+", as the provider's template does")
		return m
	}

	m.store = record.NewStore(p.env.AWS, bucket, t.FunctionName())
	turn, err := m.store.Open(ctx, e.owner(), m.event)
	if errors.Is(err, record.ErrDamaged) {
		logs.From(ctx).Warn(err.Error() + ". It is replaced, and this request goes by its event alone")
	} else if err != nil {
		m.lose(ctx, err)
		return m
	}
	m.turn = turn
	m.before = turn.Record()
	return m
}

// lose goes on without a record that cannot be reached.
func (m *memory) lose(ctx context.Context, err error) {
	m.goOnWithout(ctx, fmt.Sprintf("%s. The function's role, its permissions boundary and any VPC endpoint's policy "+
		"must allow s3:GetObject, s3:PutObject and s3:PutObjectTagging on %s, and s3:ListBucket on the bucket",
		awserr.Condense(err), m.store.Location()))
}

func (m *memory) goOnWithout(ctx context.Context, advice string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.turn = nil
	logs.From(ctx).Warn("going on without this resource's record, so a late request may be obeyed " +
		"and a rollback may be inexact. " + advice)
}

func (m *memory) currentTurn() *record.Turn {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.turn
}

// objection is why the record does not let the request run, or nil.
func (m *memory) objection() error {
	turn := m.currentTurn()
	if turn == nil {
		return nil
	}
	return turn.Objection()
}

// mustStop tells the record's verdicts from its being out of reach.
func mustStop(err error) bool {
	return errors.Is(err, record.ErrAnswered) || errors.Is(err, record.ErrSuperseded) ||
		errors.Is(err, record.ErrTakenOver)
}

// serve runs work once it is the request's turn, and stops it if a later request arrives.
func (m *memory) serve(ctx context.Context, req *plan.Request, work func(context.Context) error) error {
	if m.event.ID == "" { // written by hand
		return work(ctx)
	}
	if err := m.takeTurn(ctx, req); err != nil {
		return err
	}
	turn := m.currentTurn()
	if turn == nil {
		return work(ctx)
	}

	ctx, stop := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() { m.keepLease(ctx, turn, stop) })
	defer renewing.Wait()
	defer stop(nil)
	err := work(ctx)
	if err != nil && mustStop(context.Cause(ctx)) {
		return context.Cause(ctx)
	}
	return err
}

// takeTurn waits for the lease, and tells the request what the record and CloudFormation know.
func (m *memory) takeTurn(ctx context.Context, req *plan.Request) error {
	status := ""
	err := together.Do(ctx,
		func() error { return m.acquire(ctx) },
		func() error {
			status = m.askStatus(ctx, req)
			return nil
		},
	)

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.turn != nil {
		m.before = m.turn.Record() // with all that an earlier request did while this one waited
		m.resumeClaim(req)
	}
	m.orient(req, status)
	return err
}

// askStatus asks for the stack's status, where that can matter.
func (m *memory) askStatus(ctx context.Context, req *plan.Request) string {
	if m.event.Kind == plan.Update && m.before.SurelyForward(m.event) {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, min(statusLimit, m.event.CallLimit))
	defer cancel()
	reversal := m.event.Kind == plan.Update && m.before != nil && m.before.Reverses(m.event)
	return stackStatus(ctx, m.env, req.Owner.StackID, reversal)
}

func (m *memory) orient(req *plan.Request, status string) {
	req.StackIsNew = status == "CREATE_IN_PROGRESS"
	req.Direction = direction(m.event, m.before, status)
	m.rollback = req.Direction == plan.Backward
}

func (m *memory) acquire(ctx context.Context) error {
	turn := m.currentTurn()
	if turn == nil {
		return nil
	}
	err := turn.Acquire(ctx)
	if err == nil || mustStop(err) || ctx.Err() != nil {
		return err
	}
	if m.rereadShowsRequest(ctx, turn, err) {
		return insist(ctx, err, func() error { return turn.Acquire(ctx) })
	}
	m.lose(ctx, err)
	return nil
}

// rereadShowsRequest follows a write that failed, and may have landed all the same. It reads the
// record again if need be, and reports whether that may show the request as its last attempt.
func (m *memory) rereadShowsRequest(ctx context.Context, turn *record.Turn, failure error) bool {
	if turn.Record().IsLast(m.event) {
		return true
	}
	if !turn.Record().SurelyForward(m.event) || awserr.HasCode(failure, "AccessDenied") {
		return false
	}
	return turn.Reload(ctx) != nil || turn.Record().IsLast(m.event)
}

// insist follows a failed write to a record that shows the request. The request cannot go on without it, since its
// rollback will trust the record to list every change. So a bucket that is only slow gets more tries.
func insist(ctx context.Context, err error, write func() error) error {
	const moreTries = 2
	for range moreTries {
		if !errors.Is(err, context.DeadlineExceeded) {
			break
		}
		err = write()
		if err == nil || mustStop(err) || ctx.Err() != nil {
			return err
		}
	}
	return fmt.Errorf("save the next change in the resource's record, for a rollback to find: %w", err)
}

// resumeClaim has a Create answer for what an earlier delivery of it wrote before it died.
func (m *memory) resumeClaim(req *plan.Request) {
	if m.before == nil || !m.before.IsLast(m.event) || !m.before.Last.Wrote {
		return
	}
	if held := m.before.Holding(m.before.Last.Target); held != nil {
		req.Claim(held.PhysicalID)
	}
}

// keepLease renews the lease until the work ends, and cuts the work off if it must stop.
func (m *memory) keepLease(ctx context.Context, turn *record.Turn, stop context.CancelCauseFunc) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(record.RenewalPeriod):
		}
		// A renewal that fails for another reason is made up for before the next change.
		if err := turn.Renew(ctx); mustStop(err) {
			m.mu.Lock()
			m.interrupted = true
			m.mu.Unlock()
			stop(err)
			return
		}
	}
}
