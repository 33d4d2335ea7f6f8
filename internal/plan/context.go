package plan

import "context"

type (
	observerKey struct{}
	hooksKey    struct{}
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

// Intent is what a step is about to do.
type Intent struct {
	Changes []Change
	Undo    UndoLog
	Holds   []string
}

// Hooks let the provider keep a record of a job.
type Hooks struct {
	// BeforeStep is called before each step, which is not taken if it fails.
	BeforeStep func(context.Context, Intent) error
	AfterJob   func(Summary)
}

// WithHooks returns a context under which a job calls the hooks.
func WithHooks(ctx context.Context, h Hooks) context.Context {
	return context.WithValue(ctx, hooksKey{}, h)
}

func hooksOf(ctx context.Context) Hooks {
	if h, ok := ctx.Value(hooksKey{}).(Hooks); ok {
		return h
	}
	return Hooks{BeforeStep: func(context.Context, Intent) error { return nil }, AfterJob: func(Summary) {}}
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
