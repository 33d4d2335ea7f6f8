package retry

import (
	"context"
	"errors"
	"time"
)

// IsAgain reports whether err is marked by Again.
func IsAgain(err error) bool {
	_, again := errors.AsType[pending](err)
	return again
}

// Final takes the mark of Again off an error, so that no loop tries again for it.
func Final(err error) error {
	if !IsAgain(err) {
		return err
	}
	return expired{err}
}

// Pause backs off after the given attempt, counted from 1. It fails if the context ends first.
func Pause(ctx context.Context, attempt int) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(Delay(attempt, pollCeiling)):
		return nil
	}
}
