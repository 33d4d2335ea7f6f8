// Package together runs independent calls at the same time. All goroutines of
// a request start here, so that a panic in one is an error like any other.
package together

import (
	"context"
	"fmt"
	"runtime/debug"

	"golang.org/x/sync/errgroup"

	"github.com/stackhand/stackhand/internal/base/logs"
)

// Do runs all tasks to their end and returns the first error.
func Do(ctx context.Context, tasks ...func() error) error {
	var group errgroup.Group
	for _, task := range tasks {
		group.Go(func() error { return Guard(ctx, task) })
	}
	return group.Wait()
}

// Each calls task for each item, at most limit at a time. After an error it
// starts no more, but lets those under way finish, since they may be halfway
// through a change.
func Each[T any](ctx context.Context, limit int, items []T, task func(int, T) error) error {
	group, failed := errgroup.WithContext(context.WithoutCancel(ctx))
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() error {
			select {
			case <-failed.Done():
				return nil
			default:
				return Guard(ctx, func() error { return task(i, item) })
			}
		})
	}
	return group.Wait()
}

// Guard runs task and turns its panic into an error.
func Guard(ctx context.Context, task func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("internal error: %v. This is a bug in Stackhand; "+
				"please report it with the stack trace from the log", p)
			logs.From(ctx).Error("panic", "error", err, "stack", string(debug.Stack()))
		}
	}()
	return task()
}
