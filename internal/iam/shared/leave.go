package shared

import (
	"context"
	"errors"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
)

// release ends the request's ownership. The last owner disposes of the thing.
func (c *Client) release(ctx context.Context, s shared) error {
	l := &leaver{Client: c, thing: s, window: c.NewStaleReadWindow()}
	err := retry.For(ctx, 2*markLife, func() error { return l.step(ctx) })
	if errors.Is(err, errNotOwner) {
		logs.From(ctx).Info("nothing to release: it is gone, or this resource does not own it")
		return c.forgetUndo(ctx, s)
	}
	if err != nil && l.marked > held && ctx.Err() == nil {
		// The Delete has failed and the owner stays. Should this fail too, the mark expires.
		_ = s.tag(ctx, c.roster(l.tags).mark(c.req, held))
	}
	return err
}

var errNotOwner = errors.New("waiting for IAM to show this resource among the owners")

// leaver is an owner on its way out.
type leaver struct {
	*Client
	thing  shared
	window *iamapi.StaleReadWindow
	tags   iamapi.Tags
	marked standing // the furthest that it has written
}

func (l *leaver) step(ctx context.Context) (err error) {
	tags, err := l.thing.readTags(ctx)
	if awserr.Ignore(err, iamapi.NoSuchEntity) != nil {
		return err
	}
	r := l.roster(tags)
	mine := r.standing(r.me)
	if mine == absent {
		return l.window.Retry(errNotOwner)
	}
	l.tags = tags
	switch {
	case mine < l.marked:
		// A stale read, unless a second delivery of the event has overwritten the mark.
		if l.window.Open() {
			return retry.Again(iamapi.ErrNotVisible)
		}
		return l.mark(ctx, r, l.marked)
	case mine == held:
		if err := l.settleUndo(ctx, l.thing, r); err != nil {
			return err
		}
		return l.mark(ctx, r, leaving)
	case r.age(r.me) > markLife/3:
		return l.mark(ctx, r, mine)
	}

	switch l.marked = mine; r.exit() {
	case withdraw:
		return awserr.Ignore(l.thing.untag(ctx, r.me), iamapi.NoSuchEntity)
	case commit:
		return l.mark(ctx, r, closing)
	case await:
		return retry.Againf("waiting for %s to finish leaving it", r.names(r.others(leaving, closing)))
	default:
		ctx, cancel := context.WithTimeout(ctx, markLife/2) // while the mark still holds newcomers off
		defer cancel()
		return l.thing.dispose(ctx)
	}
}

func (l *leaver) mark(ctx context.Context, r roster, s standing) error {
	if err := l.thing.tag(ctx, r.mark(l.req, s)); err != nil {
		return awserr.Ignore(err, iamapi.NoSuchEntity)
	}
	l.marked, l.window = s, l.NewStaleReadWindow()
	return retry.Again(iamapi.ErrNotVisible)
}
