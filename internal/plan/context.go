package plan

import "context"

type (
	observerKey struct{}
	stageKey    struct{}
)

// WithObserver returns a context under which each job that runs tells observe what it did.
func WithObserver(ctx context.Context, observe func(Summary)) context.Context {
	return context.WithValue(ctx, observerKey{}, observe)
}

func tellObserver(ctx context.Context, done Summary) {
	if observe, ok := ctx.Value(observerKey{}).(func(Summary)); ok {
		observe(done)
	}
}

// Stage is the part of a job that a call is made from. Tests hold every write against it.
type Stage struct {
	Name   string   // empty outside a job
	Writes []string // of the step that is being applied
}

// The names of the stages.
const (
	Reading   = "Read"
	Applying  = "Apply"
	Finishing = "Finish"
)

func withStage(ctx context.Context, s Stage) context.Context {
	return context.WithValue(ctx, stageKey{}, s)
}

// StageOf returns the stage that a context was made for.
func StageOf(ctx context.Context) Stage {
	s, _ := ctx.Value(stageKey{}).(Stage)
	return s
}
