package provider

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/record"
)

// rolledBack is the attempt that the request rolls back. It is nil if the request
// is no rollback, or if the record does not know what is being rolled back.
func (m *memory) rolledBack() *record.Attempt {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.rollback || m.before == nil || !m.before.Reverses(m.event) {
		return nil
	}
	return m.before.Last
}

// brief tells the request what the record knows of a target, before its job is made.
func (m *memory) brief(req *plan.Request, target string) {
	req.MayHold = nil
	req.Undo = nil
	if m.before == nil {
		return
	}
	if held := m.before.Holding(target); held != nil {
		req.MayHold = held.Keys
	}
	if attempt := m.rolledBack(); attempt != nil {
		req.Undo = plan.UndoLog{}
		if attempt.Target == target {
			req.Undo.Append(attempt.Undo)
		}
	}
}

// strays are the targets that no Delete is coming for.
func (m *memory) strays() []record.Holding {
	if m.before == nil {
		return nil
	}
	return m.before.Strays(m.event.Type)
}

// retains reports whether the record shows a target as kept from an earlier replacement,
// and no request as having touched it since.
func (m *memory) retains(target string) bool {
	if m.before == nil || m.rolledBack() != nil {
		return false
	}
	held := m.before.Holding(target)
	return held != nil && held.Stray == nil
}

// run carries a job out, saving each step in the record before it is taken.
func (m *memory) run(ctx context.Context, target record.Target, job plan.Job) (plan.Result, error) {
	var done plan.Summary
	result, err := job.Run(plan.WithHooks(ctx, plan.Hooks{
		BeforeStep: func(ctx context.Context, step plan.Intent) error { return m.note(ctx, target, step) },
		AfterJob:   func(summary plan.Summary) { done = summary },
	}))

	m.mu.Lock()
	defer m.mu.Unlock()
	if done.Err == nil {
		m.finished = append(m.finished, record.Finished{Target: target, Holds: done.Holds})
		return result, err
	}
	m.stopped = done
	if target.Releasing {
		m.unreleased = append(m.unreleased, target)
	}
	return result, err
}

var errNothingToUndo = errors.New("the request that is rolled back changed nothing")

func (m *memory) note(ctx context.Context, target record.Target, step plan.Intent) error {
	if attempt := m.rolledBack(); attempt != nil && !attempt.Wrote {
		return errNothingToUndo
	}
	turn := m.currentTurn()
	if turn == nil {
		return nil
	}
	err := turn.Note(ctx, m.rollback, target, step)
	if err == nil || mustStop(err) || ctx.Err() != nil {
		return err
	}
	if m.rollback || m.event.Kind == plan.Delete {
		m.lose(ctx, err)
		return nil
	}
	return insist(ctx, err, func() error { return turn.Note(ctx, m.rollback, target, step) })
}

// restored is the reply to a rollback, as far as the record knows it.
func (m *memory) restored(req *plan.Request) (result plan.Result, known bool) {
	result.ID = req.PhysicalID
	if req.Type == plan.Delete {
		return result, true
	}
	earlier := m.before.Restored(m.event)
	if earlier == nil {
		return result, false
	}
	result.Attributes = earlier.Attributes
	return result, true
}

// nothingToUndo answers the rollback of a request that wrote nothing to a target, with no call.
func (m *memory) nothingToUndo(req *plan.Request, target string) (plan.Result, bool) {
	attempt := m.rolledBack()
	if attempt == nil || attempt.Wrote && attempt.Target == target {
		return plan.Result{}, false
	}
	return m.restored(req)
}

// excuse turns the failure of a rollback into a warning, unless it leaves access in force.
func (m *memory) excuse(ctx context.Context, req *plan.Request, result plan.Result, err error) (plan.Result, error) {
	attempt := m.rolledBack()
	if err == nil || attempt == nil || mustStop(err) {
		return result, err
	}
	m.mu.Lock()
	stopped := m.stopped
	m.mu.Unlock()
	_, tolerable := errors.AsType[plan.Tolerable](err)
	if !tolerable && !mayGoOn(attempt, stopped) {
		return result, err
	}
	if attempt.Wrote {
		logs.From(ctx).Warn("the rollback could not put everything back, and goes on", "error", awserr.Explain(err))
	}
	restored, known := m.restored(req)
	if !known {
		restored.Attributes = result.Attributes
	}
	return restored, nil
}

// conclude saves the reply, and returns the one to send: the first that the request was given.
func (m *memory) conclude(ctx context.Context, r Reply) Reply {
	turn := m.currentTurn()
	if turn == nil {
		return r
	}
	m.mu.Lock()
	outcome := record.Outcome{
		Reply:       r.encode(),
		Succeeded:   r.Status == Success,
		PhysicalID:  r.PhysicalResourceID,
		Attributes:  r.Data,
		Rollback:    m.rollback,
		Jobs:        m.finished,
		Unreleased:  m.unreleased,
		Interrupted: m.interrupted,
	}
	m.mu.Unlock()

	err := turn.Conclude(ctx, outcome)
	if err != nil && !mustStop(err) {
		m.lose(ctx, err)
	}
	if first, found := m.firstReply(); found {
		return first
	}
	return r
}

// firstReply is the reply that the record has for this request.
func (m *memory) firstReply() (first Reply, found bool) {
	turn := m.currentTurn()
	if turn == nil {
		return Reply{}, false
	}
	err := json.Unmarshal(turn.Record().ReplyTo(m.event.ID), &first)
	return first, err == nil && first.Status != "" && first.PhysicalResourceID != ""
}

// yield lets the invocation that goes on with the request start at once.
func (m *memory) yield(ctx context.Context) {
	if turn := m.currentTurn(); turn != nil {
		_ = turn.Yield(ctx) // otherwise the lease runs out
	}
}
