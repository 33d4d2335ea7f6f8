package lambda

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
)

// process is one run of a handler. It dies when it is killed or out of time.
type process struct {
	cancel context.CancelFunc
	killed atomic.Bool
	depth  int // of its invocation
}

type processKey struct{}

// processOf returns nil for a caller that is not a function.
func processOf(ctx context.Context) *process {
	p, _ := ctx.Value(processKey{}).(*process)
	return p
}

func (p *process) kill() {
	p.killed.Store(true)
	p.cancel()
}

// Kill ends the invocation that ctx belongs to, if there is one. It does not need the lock.
func Kill(ctx context.Context) {
	if p := processOf(ctx); p != nil {
		p.kill()
	}
}

// Killed reports whether ctx belongs to an invocation that has ended. It does not need the lock.
func Killed(ctx context.Context) bool {
	p := processOf(ctx)
	return p != nil && p.killed.Load()
}

// run makes one attempt at an invocation. The account must not be locked.
func (s *Service) run(ctx context.Context, inv invocation) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, inv.function.Timeout)
	p := &process{cancel: cancel, depth: inv.depth}
	defer p.kill() // Lambda freezes whatever the handler left running
	ctx = context.WithValue(ctx, processKey{}, p)

	var result []byte
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = inv.function.Handler(ctx, inv.payload)
		done <- err
	}()
	select {
	case err := <-done:
		if !p.killed.Load() {
			return result, err
		}
	case <-s.closed:
	case <-ctx.Done():
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, fmt.Errorf("task timed out after %.2f seconds", inv.function.Timeout.Seconds())
	}
	return nil, errors.New("runtime exited with error: signal: killed")
}
