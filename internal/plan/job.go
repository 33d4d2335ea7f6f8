package plan

import (
	"context"
	"errors"
	"slices"
)

// Job is a Reconciler with its types hidden, ready to be run or previewed once.
type Job interface {
	// Run reads, plans and applies until nothing is left to do.
	Run(context.Context) (Result, error)
	// Preview reads and plans once, and writes nothing.
	Preview(context.Context) Summary
}

// NewJob wraps a Reconciler.
func NewJob[F, A any](r Reconciler[F, A]) Job {
	return job[F, A]{r}
}

type job[F, A any] struct {
	Reconciler[F, A]
}

// ErrPreview is what Finish is given after a preview.
var ErrPreview = errors.New("this was a preview")

// Summary is what a job did, or what it would do.
type Summary struct {
	Changes  []Change
	Warnings []string
	// Err is why the job stopped short, or would.
	Err error
	// Unmade are the changes that were still planned when it stopped short.
	Unmade []Change
	// Unrepaired and Holds are those of its last plan.
	Unrepaired []Change
	Holds      []string
}

func (j job[F, A]) Run(ctx context.Context) (Result, error) {
	l := newLoop(j.Reconciler)
	l.done.Err = l.run(ctx)
	tellObserver(ctx, l.done)
	hooksOf(ctx).AfterJob(l.done)
	return j.Finish(withStage(ctx, Stage{Name: Finishing}), l.done.Err)
}

func (j job[F, A]) Preview(ctx context.Context) Summary {
	ctx = withStage(ctx, Stage{Name: Reading})
	defer j.Finish(ctx, ErrPreview) //nolint:errcheck // it only closes connections
	facts, err := readOnce(ctx, j.Reconciler)
	if err != nil {
		return Summary{Err: err}
	}
	p := j.Plan(facts)
	return Summary{
		Changes:    p.Changes(),
		Warnings:   slices.Compact(scrubbed(ctx, p.Warnings)),
		Err:        p.Refusal,
		Unrepaired: p.Unrepaired,
		Holds:      p.Holds,
	}
}
