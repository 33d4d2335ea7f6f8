// Package retry holds the backoff, the polling loop, and the rules for which
// errors are temporary.
package retry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

const (
	firstDelay = 25 * time.Millisecond

	// pollCeiling keeps a reply within two seconds of what it waited for.
	pollCeiling = 1500 * time.Millisecond

	// Propagation bounds the wait for a write to IAM or SSM to be seen
	// everywhere. AWS states no bound; two minutes is what Terraform allows.
	Propagation = 2 * time.Minute
)

// NewPrincipal is how long another service is given to learn of a new role or
// user, given the lag of IAM's own reads. A mistyped principal takes this long to fail.
func NewPrincipal(lag time.Duration) time.Duration { return 6 * lag }

// Delay is the jittered pause after the given attempt, counted from 1.
func Delay(attempt int, ceiling time.Duration) time.Duration {
	d := min(firstDelay<<min(attempt, 20), ceiling)
	return d/2 + rand.N(d/2)
}

// pending is the mark that Again puts on an error.
type pending struct{ error }

func (p pending) Unwrap() error { return p.error }

// Again marks err as temporary, so that Until and For try again.
func Again(err error) error {
	if err == nil {
		return nil
	}
	return pending{err}
}

// Againf is Again for a new error, which should say what is being waited for.
func Againf(format string, args ...any) error { return pending{fmt.Errorf(format, args...)} }

// Until calls try, with backoff, for as long as it returns an error marked by
// Again. If the context ends first, the error says what was still pending.
func Until(ctx context.Context, try func() error) error { return For(ctx, math.MaxInt64, try) }

// For is Until with a limit, after which the pending state is the error.
func For(ctx context.Context, limit time.Duration, try func() error) error {
	start := time.Now()
	var waitingFor error
	for attempt := 1; ; attempt++ {
		err := try()
		if _, again := errors.AsType[pending](err); !again {
			interrupted := err != nil && ctx.Err() != nil
			if interrupted && waitingFor != nil {
				return fmt.Errorf("%s: %w", waitingFor.Error(), ctx.Err())
			}
			return err
		}
		waitingFor = err
		if time.Since(start) >= limit {
			return expired{cause: err}
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%s: %w", err.Error(), ctx.Err())
		case <-time.After(Delay(attempt, pollCeiling)):
		}
	}
}

// expired is a pending state that outlasted its limit. It hides the mark, so that
// an outer loop does not start the wait again. errors.Is and errors.As see everything else.
type expired struct{ cause error }

func (e expired) Error() string        { return e.cause.Error() }
func (e expired) Is(target error) bool { return errors.Is(e.cause, target) }

func (e expired) As(target any) bool {
	_, wantsMark := target.(*pending)
	return !wantsMark && errors.As(e.cause, target)
}
