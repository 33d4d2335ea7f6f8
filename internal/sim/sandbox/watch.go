package sandbox

import (
	"context"
	"errors"
	"net/http"
	"time"
)

// Watch has watcher told of every later call but the administrator's, with the
// context that the caller made it under.
func (a *Account) Watch(watcher func(context.Context, Call)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.watcher = watcher
}

func (a *Account) tellWatcher(ctx context.Context, c Call) {
	a.mu.Lock()
	watcher := a.watcher
	a.mu.Unlock()
	if watcher != nil {
		watcher(ctx, c)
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

func (a *Account) performUnobserved(wire protocol, operation operation, record Call, key string) response {
	if record.Writes() {
		return wire.encodeError(Denied(record))
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	c := &call{Account: a, in: a.region(record.Region), now: time.Now(), caller: a.principal(key), admin: true}
	c.advance()
	output, err := operation.run(c, record.Input)
	if err == nil {
		return wire.encode(operation.name, output)
	}
	refusal, ok := errors.AsType[*Error](err)
	if !ok {
		refusal = refuse(http.StatusInternalServerError, "InternalFailure", "%v", err)
	}
	return wire.encodeError(refusal)
}
