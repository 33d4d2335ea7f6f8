package record

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/stackhand/stackhand/internal/base/bucket"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/plan"
)

const (
	// LeaseLength outlasts a renewal by more than any call can be in flight. So once
	// a lease has run out, its holder's writes have all landed or failed.
	LeaseLength = 45 * time.Second
	// RenewalPeriod is how often a running request renews its lease, and so learns of a newer one.
	RenewalPeriod = 10 * time.Second
)

// The reasons why a request may not go on.
var (
	ErrAnswered   = errors.New("this request has been answered already")
	ErrSuperseded = errors.New("a later request for this resource has arrived, so this one made no further change")
	// ErrTakenOver means that another delivery of the same request is running.
	ErrTakenOver = errors.New("another delivery of this request has taken over")
)

// Turn is one invocation's use of an owner's record. It is safe for concurrent use.
type Turn struct {
	store  Store
	owner  ownership.Owner
	event  Event
	holder string

	// lock guards current. It is a channel and no mutex because it is held across
	// calls, and the simulated clock of the tests stands still while a mutex is waited for.
	lock    chan struct{}
	current Stored
}

// Open reads the owner's record for an event. With ErrDamaged the turn is usable, and starts afresh.
func (s Store) Open(ctx context.Context, owner ownership.Owner, e Event) (*Turn, error) {
	t := &Turn{store: s, owner: owner, event: e, holder: rand.Text(), lock: make(chan struct{}, 1)}
	return t, t.Reload(ctx)
}

// withinLimit makes a call, and once more if it gets no answer. One connection that
// hangs must not make a request go on without its record, and so out of order.
func (t *Turn) withinLimit(ctx context.Context, call func(context.Context) error) error {
	t.lock <- struct{}{}
	defer func() { <-t.lock }()
	try := func() (timedOut bool, err error) {
		limited, cancel := context.WithTimeout(ctx, t.event.CallLimit/2)
		defer cancel()
		err = call(limited)
		return err != nil && limited.Err() != nil && ctx.Err() == nil, err
	}
	timedOut, err := try()
	if timedOut {
		_, err = try()
	}
	return err
}

// Reload reads the record again.
func (t *Turn) Reload(ctx context.Context) error {
	return t.withinLimit(ctx, func(ctx context.Context) error {
		read, err := t.store.Read(ctx, t.store.Key(t.owner))
		if err == nil || errors.Is(err, ErrDamaged) {
			t.current = read
		}
		return err
	})
}

// Record is the record as it was last read or written. Nothing changes it afterwards.
func (t *Turn) Record() *Record {
	t.lock <- struct{}{}
	defer func() { <-t.lock }()
	return new(t.current.Record)
}

// update applies change to the stored record, again and again until no other
// writer comes in between. An error from change leaves the record as it is.
func (t *Turn) update(ctx context.Context, change func(*Record) error) error {
	return t.withinLimit(ctx, func(ctx context.Context) error {
		return retry.Until(ctx, func() error { return t.tryUpdate(ctx, change) })
	})
}

func (t *Turn) tryUpdate(ctx context.Context, change func(*Record) error) error {
	next := t.current
	next.Record = t.current.clone()
	next.Format = max(next.Format, Format)
	next.StackID = t.owner.StackID
	next.LogicalID = t.owner.LogicalID
	if err := change(&next.Record); err != nil {
		return err
	}
	object, err := t.store.save(ctx, next)
	if errors.Is(err, bucket.ErrChanged) {
		t.current, _ = t.store.decode(object) // a damaged one is replaced
		return retry.Again(err)
	}
	if err != nil {
		return err
	}
	next.object = bucket.Object{Key: object.Key, ETag: object.ETag}
	t.current = next
	return nil
}

// Objection is why the record, as last read, does not let the request run. It is nil if it does.
func (t *Turn) Objection() error {
	return objection(t.Record(), t.event)
}

func objection(r *Record, e Event) error {
	switch r.StandingOf(e.Request) {
	case Answered:
		return ErrAnswered
	case Superseded:
		return ErrSuperseded
	default:
		return nil
	}
}

var errRunning = errors.New("waiting for an earlier delivery or request for this resource to stop")

// Acquire makes the request the latest, and takes the lease once it is free.
func (t *Turn) Acquire(ctx context.Context) error {
	return retry.Until(ctx, func() error {
		err := t.update(ctx, t.enter)
		if err != nil && !errors.Is(err, errRunning) {
			return err
		}
		if t.Record().leasedTo(t.holder) {
			return nil
		}
		if err := t.Reload(ctx); err != nil && !errors.Is(err, ErrDamaged) {
			return err
		}
		return retry.Again(errRunning)
	})
}

func (t *Turn) enter(r *Record) error {
	if err := objection(r, t.event); err != nil {
		return err
	}
	busy := r.Running(time.Now()) && !r.leasedTo(t.holder)
	if busy && r.indexOf(t.event.ID) >= 0 {
		return errRunning
	}
	r.enter(t.event.Request)
	if r.SurelyForward(t.event) {
		r.begin(t.event)
	}
	if !busy {
		t.extendLease(r)
	}
	return nil
}

func (t *Turn) extendLease(r *Record) {
	r.Lease = &Lease{Holder: t.holder, Until: time.Now().Add(LeaseLength)}
}

// renew extends the lease, if the request is still the latest and this invocation the one to serve it.
func (t *Turn) renew(r *Record) error {
	if err := objection(r, t.event); err != nil {
		return err
	}
	if r.Lease != nil && !r.leasedTo(t.holder) {
		return ErrTakenOver
	}
	r.enter(t.event.Request) // in case the record was deleted or damaged meanwhile
	t.extendLease(r)
	return nil
}

// Renew extends the lease, and fails if the request must stop.
func (t *Turn) Renew(ctx context.Context) error {
	return t.update(ctx, t.renew)
}

// Note saves what a step is about to do. The step may go ahead only if it succeeds.
func (t *Turn) Note(ctx context.Context, rollback bool, target Target, step plan.Intent) error {
	return t.update(ctx, func(r *Record) error {
		if err := t.renew(r); err != nil {
			return err
		}
		if !rollback {
			r.begin(t.event)
		}
		r.note(t.event, target, step)
		return nil
	})
}

// Yield lets go of the lease, for a request that has stopped or goes on in another invocation.
func (t *Turn) Yield(ctx context.Context) error {
	return t.update(ctx, func(r *Record) error {
		if !r.leasedTo(t.holder) {
			return ErrTakenOver
		}
		r.Lease = nil
		return nil
	})
}

// Conclude saves the request's outcome, and lets go of the lease. A request that has
// been superseded leaves only its reply, since the later one speaks for the resource now.
func (t *Turn) Conclude(ctx context.Context, o Outcome) error {
	return t.update(ctx, func(r *Record) error {
		standing := r.StandingOf(t.event.Request)
		if standing == Answered {
			return ErrAnswered
		}
		// A reversal that never had its turn may be a rollback, whose next try needs the undo log.
		neverRan := !o.Succeeded && !r.leasedTo(t.holder)
		reversalNeverRan := neverRan && r.Reverses(t.event)
		if r.leasedTo(t.holder) && !o.Interrupted {
			r.Lease = nil
		}
		if standing == Latest {
			r.enter(t.event.Request)
			if !o.Rollback && !reversalNeverRan {
				r.begin(t.event)
			}
			r.conclude(t.event, o, time.Now())
		}
		i := r.indexOf(t.event.ID)
		if i < 0 {
			return ErrSuperseded
		}
		r.Requests[i].Reply = o.Reply
		r.Requests[i].Answered = time.Now()
		return nil
	})
}
