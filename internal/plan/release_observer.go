package plan

import "context"

// AlsoObserved is WithObserver for a context that may have an observer already, which is still told.
func AlsoObserved(ctx context.Context, observe func(Summary)) context.Context {
	return WithObserver(ctx, func(done Summary) {
		tellObserver(ctx, done)
		observe(done)
	})
}
