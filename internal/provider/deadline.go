package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/plan"
)

const (
	// longestMargin is the time kept back from a deadline for replying.
	longestMargin = 30 * time.Second
	// mostHops stays below the 16 invocations after which Lambda takes a chain
	// for a runaway loop and drops the next one.
	mostHops = 14
)

var errHandedOver = errors.New("the request goes on in another invocation")

// stopAhead is when work must stop to leave time for replying before end.
func stopAhead(start, end time.Time) time.Time {
	return end.Add(-min(longestMargin, end.Sub(start)/5))
}

// deadline is the nearer of the stack's deadline and the invocation's.
type deadline struct {
	stop    time.Time     // of the work
	margin  time.Duration // that is left after that
	ofStack bool
}

func nearerDeadline(ctx context.Context, issued time.Time, timeout time.Duration) deadline {
	stackEnd := issued.Add(timeout)
	stackStop := stopAhead(issued, stackEnd)
	invocationEnd, limited := ctx.Deadline()
	invocationStop := stopAhead(time.Now(), invocationEnd)
	if limited && invocationStop.Before(stackStop) {
		return deadline{stop: invocationStop, margin: invocationEnd.Sub(invocationStop)}
	}
	return deadline{stop: stackStop, margin: stackEnd.Sub(stackStop), ofStack: true}
}

// run serves the request within two deadlines. At the invocation's it hands
// the request to a new invocation, and at the stack's it fails.
func (p *Provider) run(ctx context.Context, c call, timeout time.Duration) (plan.Result, error) {
	e := c.event
	issued := e.issued(time.Now())
	past := cmp.Or(e.Continued, &Continuation{})
	limit := nearerDeadline(ctx, issued, timeout)
	if limit.ofStack && !time.Now().Before(limit.stop) {
		step := cmp.Or(past.Step, "the request arrived too late, and nothing was changed")
		return plan.Result{}, outOfTime(step, timeout)
	}

	work, cancel := context.WithDeadline(ctx, limit.stop)
	defer cancel()
	result, err := watch(work, limit.margin/4, func() (plan.Result, error) { return p.serveInTurn(work, c) })
	if err == nil || work.Err() == nil || mustStop(err) {
		return result, err
	}

	step := logs.Scrub(ctx, strings.TrimSuffix(awserr.Condense(err), ": "+work.Err().Error()))
	if limit.ofStack {
		return plan.Result{}, outOfTime(step, timeout)
	}
	if e.ResponseURL == "" || past.Hops >= mostHops {
		return plan.Result{}, fmt.Errorf("the function ran out of time at this step: %s. "+
			"Give it a longer timeout and try again", step)
	}
	progress := c.req.Progress()
	e.Continued = &Continuation{
		Format:   1,
		Received: issued,
		Hops:     past.Hops + 1,
		Step:     step,
		Claimed:  progress.Claimed,
		Memo:     progress.Memo,
	}
	c.memory.yield(ctx)
	return plan.Result{}, p.handOver(ctx, e, limit.margin/3)
}

// serveInTurn holds the lease until the reply may go, so that the next request finds the changes in effect.
func (p *Provider) serveInTurn(ctx context.Context, c call) (result plan.Result, err error) {
	err = c.memory.serve(ctx, c.req, func(ctx context.Context) error {
		result, err = p.dispatch(ctx, c)
		select {
		case <-time.After(time.Until(c.req.ReplyAfter())):
		case <-ctx.Done(): // a reply on time matters more
		}
		return err
	})
	return result, err
}

func outOfTime(step string, timeout time.Duration) error {
	return fmt.Errorf("gave up ahead of the ServiceTimeout of %.0f s: %s. "+
		"Deploy again to go on from there, with a longer ServiceTimeout if need be", timeout.Seconds(), step)
}

// watch returns work's outcome, or gives up on work that has ignored the end
// of its context for longer than grace.
func watch(ctx context.Context, grace time.Duration, work func() (plan.Result, error)) (plan.Result, error) {
	var result plan.Result
	done := make(chan error, 1)
	go func() {
		done <- together.Guard(ctx, func() (err error) {
			result, err = work()
			return err
		})
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return result, err
	case <-time.After(grace):
		return plan.Result{}, errors.New("a step did not stop when told to; the last line of the log names it")
	}
}

func (p *Provider) handOver(ctx context.Context, e Event, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	payload, _ := json.Marshal(e) // it came from JSON
	if err := p.env.InvokeSelf(ctx, payload); err != nil {
		return fmt.Errorf("%s, and the wait could not go on in a new invocation: %w", e.Continued.Step, err)
	}
	logs.From(ctx).Info("going on in a new invocation", "step", e.Continued.Step)
	return errHandedOver
}
