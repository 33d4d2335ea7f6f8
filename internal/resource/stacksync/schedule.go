package stacksync

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/provider"
)

// Sync syncs the stack that it names, or else every stack that is due.
var Sync = provider.NewAction("Sync", decodeOrder, runOrder)

// patience is how long a sync waits for its stack. The next tick goes on from there.
const patience = 10 * time.Minute

// atOnce bounds the syncs that run together. The default leaves room within the
// ten invocations that Lambda allows a new account.
func atOnce(env awsenv.Env) int {
	if n, err := strconv.Atoi(env.Getenv("SYNC_CONCURRENCY")); err == nil && n > 0 {
		return n
	}
	return 6
}

type order struct {
	Action    string
	StackName string
	// IfDue is set by a tick, since an earlier one may have got there first.
	IfDue bool
}

// Report is the result of Sync: the stacks that it synced.
type Report struct{ Stacks []Status }

func decodeOrder(o *props.Object) order {
	return order{StackName: o.Get("StackName").Match(props.StackName), IfDue: o.Get("IfDue").Bool()}
}

func runOrder(ctx context.Context, env awsenv.Env, o order) (Report, error) {
	if o.StackName == "" {
		return tick(ctx, env)
	}
	status, err := syncOne(ctx, env, o)
	return Report{[]Status{status}}, err
}

// syncOne fails only if it cannot record an outcome. A sync that fails is a result.
func syncOne(ctx context.Context, env awsenv.Env, o order) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	status := Status{StackName: o.StackName, State: "Syncing"}
	err := withStack(ctx, env, o.StackName, true, func(s *syncer) error {
		d := s.inForce()
		if d == nil && !o.IfDue {
			return fmt.Errorf("no Custom::StackSync keeps a stack named %s", o.StackName)
		}
		if d != nil && (!o.IfDue || s.due(time.Now())) {
			s.forced = !o.IfDue
			if err := s.sync(ctx, *d); errors.Is(err, errTaken) {
				return err
			} else if err != nil && ctx.Err() == nil {
				logs.From(ctx).Error("sync failed", "stack", s.name, "error", awserr.Explain(err))
			}
		}
		status = s.status(s.name)
		return nil
	})
	if errors.Is(err, errTaken) {
		return Status{StackName: o.StackName, State: "Syncing", Reason: "another sync of this stack is running"}, nil
	}
	return status, err
}

// tick gives each stack that is due an invocation of its own, the longest overdue
// first. Syncs of earlier ticks count against the bound.
func tick(ctx context.Context, env awsenv.Env) (Report, error) {
	store, err := NewStore(env, env.Getenv(BucketVariable))
	if err != nil {
		return Report{}, err
	}
	records, unread := store.readAll(ctx)
	now, free := time.Now(), atOnce(env)
	for _, r := range records {
		if r.held(now) {
			free--
		}
	}
	due := slices.DeleteFunc(records, func(r *record) bool { return !r.due(now) || free <= 0 })
	slices.SortStableFunc(due, func(a, b *record) int { return a.Checked.Compare(b.Checked) })

	statuses, faults := make([]Status, len(due)), make([]error, len(due))
	err = together.Each(ctx, max(free, 1), due, func(i int, r *record) error {
		if time.Since(now) > tickPeriod { // the next tick has begun, and takes over
			return nil
		}
		var report Report
		payload, _ := json.Marshal(order{"Sync", r.name, true}) // strings always encode
		result, err := env.CallSelf(ctx, payload)
		if faults[i] = cmp.Or(err, json.Unmarshal(result, &report)); len(report.Stacks) == 1 {
			statuses[i] = report.Stacks[0]
		}
		return nil
	})
	statuses = slices.DeleteFunc(statuses, func(s Status) bool { return s.StackName == "" })
	return Report{statuses}, errors.Join(append(faults, unread, err)...)
}
