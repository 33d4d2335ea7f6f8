package sandbox

import (
	"context"
	"slices"
	"time"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/kubernetes"
	"github.com/stackhand/stackhand/internal/sim/sandbox/reply"
)

// ReplyAction names the PUT to a reply URL among the recorded calls.
const ReplyAction = core.ReplyAction

type (
	// Call is one request to the account.
	Call = core.Call
	// KubeInput is the Input of a call to a cluster.
	KubeInput = kubernetes.Input
	// PutInput is the Input of a ReplyAction.
	PutInput = reply.PutInput
)

// TakeCalls returns the calls made since it was last used, in the order that they took effect.
func (a *Account) TakeCalls() []Call {
	a.core.Lock()
	defer a.core.Unlock()
	calls := a.calls
	a.calls = nil
	return calls
}

// RoundTrips is the length of the longest chain of calls in which each began
// after the one before had ended. The reply is not counted.
func RoundTrips(calls []Call) int {
	byEnd := slices.SortedFunc(slices.Values(calls), func(a, b Call) int { return a.End.Compare(b.End) })
	trips := 0
	var chainEnd time.Time
	for _, call := range byEnd {
		if call.Action != ReplyAction && !call.Start.Before(chainEnd) {
			trips++
			chainEnd = call.End
		}
	}
	return trips
}

// Watch has watcher told of every later call but the administrator's, with the
// context that the caller made it under.
func (a *Account) Watch(watcher func(context.Context, Call)) {
	a.core.Lock()
	defer a.core.Unlock()
	a.watcher = watcher
}

func (a *Account) tellWatcher(ctx context.Context, call Call) {
	a.core.Lock()
	watcher := a.watcher
	a.core.Unlock()
	if watcher != nil {
		watcher(ctx, call)
	}
}

type unobservedKey struct{}

// Unobserved returns a context for a test to look at the account through a
// function's eyes without disturbing it. Calls under it keep their caller, but are
// never delayed, stale, intercepted or recorded, and a write is refused.
func Unobserved(ctx context.Context) context.Context {
	return context.WithValue(ctx, unobservedKey{}, true)
}

func isUnobserved(ctx context.Context) bool {
	return ctx.Value(unobservedKey{}) != nil
}
