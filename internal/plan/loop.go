package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/retry"
)

// conflictLimit bounds the rounds that end in a conflict with no write in between.
const conflictLimit = 5 * time.Minute

// loop runs one Reconciler. A round reads, plans, and applies steps until one
// asks for another read. The work is done when a round gets to the end of its plan.
type loop[F, A any] struct {
	Reconciler[F, A]

	waitingFor string // why the last round was not the end
	// waitingSince says when each wait was first met. A write starts them all afresh.
	waitingSince  map[string]time.Time
	conflictSince time.Time
	// rounds counts the rounds that ended for each reason, so that only a reason that repeats backs off.
	rounds map[string]int

	done   Summary
	logged map[string]bool // the changes in done
}

func newLoop[F, A any](r Reconciler[F, A]) *loop[F, A] {
	return &loop[F, A]{
		Reconciler:   r,
		waitingSince: map[string]time.Time{},
		rounds:       map[string]int{},
		logged:       map[string]bool{},
	}
}

func (l *loop[F, A]) run(ctx context.Context) error {
	for {
		pending, err := l.round(ctx)
		if retry.IsAgain(err) {
			pending = err.Error()
			err = l.noteConflict(err)
		}
		if err != nil || pending == "" {
			return err
		}

		l.waitingFor = pending
		l.rounds[pending]++
		if l.rounds[pending] == 1 { // most writes show at once
			continue
		}
		if err := retry.Pause(ctx, l.rounds[pending]-1); err != nil {
			return fmt.Errorf("%s: %w", pending, err)
		}
	}
}

// round returns what the next round is needed for, or nothing if the work is done.
func (l *loop[F, A]) round(ctx context.Context) (pending string, err error) {
	l.done.Unmade = nil
	facts, err := l.Read(withStage(ctx, Stage{Name: Reading}))
	if err != nil && ctx.Err() != nil && l.waitingFor != "" { // the wait is the news, and not the read that was cut off
		return "", fmt.Errorf("%s: %w", l.waitingFor, ctx.Err())
	}
	if err != nil {
		return "", err
	}
	p := l.Plan(facts)
	l.done.Holds = p.Holds
	l.done.Unrepaired = p.Unrepaired
	for i, step := range p.Steps {
		if step.Wait != nil {
			if l.stillWaiting(*step.Wait) {
				return step.Wait.Reason, nil
			}
			continue
		}
		if err := l.apply(ctx, step, p.Holds); err != nil {
			l.done.Unmade = Plan[A]{Steps: p.Steps[i:]}.Changes()
			return "", err
		}
		l.warn(ctx, p.Warnings)
		if step.ReadAgain != "" {
			return step.ReadAgain, nil
		}
	}
	l.warn(ctx, p.Warnings)
	return "", retry.Final(p.Refusal)
}

func (l *loop[F, A]) stillWaiting(w Wait) bool {
	if l.waitingSince[w.Reason].IsZero() {
		l.waitingSince[w.Reason] = time.Now()
	}
	return time.Since(l.waitingSince[w.Reason]) < w.Limit
}

// noteConflict returns the conflict as a final error once it has lasted too long.
func (l *loop[F, A]) noteConflict(conflict error) error {
	if l.conflictSince.IsZero() {
		l.conflictSince = time.Now()
	}
	if time.Since(l.conflictSince) < conflictLimit {
		return nil
	}
	return retry.Final(conflict)
}

func (l *loop[F, A]) apply(ctx context.Context, step Step[A], holds []string) error {
	if len(step.Changes) == 0 {
		return errors.New("internal error: a step was planned that lists no change. This is a bug in Stackhand")
	}
	intent := Intent{Changes: step.Changes, Undo: step.Undo, Holds: holds}
	if err := hooksOf(ctx).BeforeStep(ctx, intent); err != nil {
		return err
	}
	if err := l.Apply(withStage(ctx, Stage{Name: Applying, Writes: step.Writes}), step.Action); err != nil {
		return err
	}
	clear(l.waitingSince)
	l.conflictSince = time.Time{}
	for _, change := range step.Changes {
		l.log(ctx, change)
	}
	return nil
}

// log notes a change once, though a stale read may have it made twice.
func (l *loop[F, A]) log(ctx context.Context, c Change) {
	line := c.String()
	if l.logged[line] {
		return
	}
	l.logged[line] = true
	l.done.Changes = append(l.done.Changes, c)

	write := logs.From(ctx).Info
	if c.Bookkeeping {
		write = logs.From(ctx).Debug
	}
	write(line, "thing", c.Thing, "risks", RisksOf(c))
}

// warn logs the warnings of a plan that is being acted on. Those of a plan that
// only waited may have come from a stale read.
func (l *loop[F, A]) warn(ctx context.Context, warnings []string) {
	for _, warning := range scrubbed(ctx, warnings) {
		if !slices.Contains(l.done.Warnings, warning) {
			l.done.Warnings = append(l.done.Warnings, warning)
			logs.From(ctx).Warn(warning)
		}
	}
}

// scrubbed masks the request's secrets, which a service may have quoted back.
func scrubbed(ctx context.Context, warnings []string) []string {
	var masked []string
	for _, warning := range warnings {
		masked = append(masked, logs.Scrub(ctx, warning))
	}
	return masked
}

// readOnce gets one set of facts, trying again past reads that contradict each other.
func readOnce[F, A any](ctx context.Context, r Reconciler[F, A]) (facts F, err error) {
	err = retry.For(ctx, conflictLimit, func() error {
		facts, err = r.Read(ctx)
		return err
	})
	return facts, err
}
