package record

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/ownership"
)

// ErrGaveWay is why a repair stops when its record has moved on.
var ErrGaveWay = errors.New("a request or another repair for this resource has arrived, so this repair gave way")

// repairCallLimit bounds a repair's call about the record, well within a lease.
const repairCallLimit = 8 * time.Second

// Repair is a drift repair's hold on a record. It uses the lease and nothing else: it takes no
// place among the requests, and the undo log stays that of the last one. It is safe for concurrent use.
type Repair struct {
	turn *Turn
	// latest is the id of the latest request when the drift was found.
	latest string
}

// NewRepair prepares to repair what was found by a record that Read returned.
func (s Store) NewRepair(read Stored) *Repair {
	turn := &Turn{
		store:   s,
		owner:   read.Owner(),
		event:   Event{CallLimit: repairCallLimit},
		holder:  rand.Text(),
		lock:    make(chan struct{}, 1),
		current: read,
	}
	return &Repair{turn: turn, latest: read.Latest().ID}
}

// Owner is the resource that the record is of.
func (r *Record) Owner() ownership.Owner {
	return ownership.Owner{StackID: r.StackID, LogicalID: r.LogicalID}
}

// Latest is the latest request. It is zero if the record is empty.
func (r *Record) Latest() Request {
	if len(r.Requests) == 0 {
		return Request{}
	}
	return r.Requests[len(r.Requests)-1]
}

// Hold takes or renews the lease. It never waits: with ErrGaveWay the repair must stop.
func (p *Repair) Hold(ctx context.Context) error {
	err := p.turn.update(ctx, func(r *Record) error {
		leasedToAnother := r.Running(time.Now()) && !r.leasedTo(p.turn.holder)
		if leasedToAnother || r.Latest().ID != p.latest {
			return ErrGaveWay
		}
		p.turn.extendLease(r)
		return nil
	})
	return retry.Final(err)
}

// LetGo gives the lease up, so that a waiting request starts at once.
func (p *Repair) LetGo(ctx context.Context) error {
	return p.turn.Yield(ctx)
}
