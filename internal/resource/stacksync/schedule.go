package stacksync

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/provider"
)

// Sync syncs the stack that it names, or else every stack that is due.
var Sync = provider.NewAction("Sync", decodeSyncEvent, runSync)

// syncLimit is how long a scheduled sync or a rollback waits for its stack. The next tick goes on from there.
const syncLimit = 10 * time.Minute

// concurrency bounds the syncs that run together. The default leaves room within the
// ten invocations that Lambda allows a new account.
func concurrency(env awsenv.Env) int {
	if n, err := strconv.Atoi(env.Getenv("SYNC_CONCURRENCY")); err == nil && n > 0 {
		return n
	}
	return 6
}

type syncEvent struct {
	Action    string
	StackName string
	// IfDue is set by a tick, since an earlier one may have got there first.
	IfDue bool
	// Approve is the revision that may make the destructive changes for which it was refused.
	Approve string `json:",omitempty"`
}

// Report is the result of Sync: the stacks that it synced.
type Report struct{ Stacks []Status }

func decodeSyncEvent(o *props.Object) syncEvent {
	event := syncEvent{
		StackName: o.Get("StackName").Match(props.StackName),
		IfDue:     o.Get("IfDue").Bool(),
		Approve:   o.Get("Approve").Trimmed(),
	}
	if event.Approve != "" && (!o.Get("StackName").IsSet() || event.IfDue) {
		o.Get("Approve").Failf("is for one stack, now: give StackName, and no IfDue")
	}
	return event
}

func runSync(ctx context.Context, env awsenv.Env, event syncEvent) (Report, error) {
	if event.StackName == "" {
		return tick(ctx, env)
	}
	ctx, cancel := context.WithTimeout(ctx, syncLimit)
	defer cancel()
	s := &scheduledSync{syncer: newSyncer(env, event.StackName), event: event}
	s.scheduled = true

	_, err := plan.NewJob(s).Run(ctx)
	if errors.Is(err, errTaken) {
		busy := Status{StackName: event.StackName, State: "Syncing", Reason: "another sync of this stack is running"}
		return Report{Stacks: []Status{busy}}, nil
	}
	if err != nil {
		return Report{}, err
	}
	return Report{Stacks: []Status{s.record.status(event.StackName, time.Now())}}, nil
}

// scheduledSync reconciles the Sync action for one stack.
type scheduledSync struct {
	*syncer
	event syncEvent
}

func (s *scheduledSync) Read(ctx context.Context) (facts, error) { return s.read(ctx, s.Plan) }

func (s *scheduledSync) Plan(f facts) plan.Plan[action] { return planScheduled(f, s.event) }

func (s *scheduledSync) Apply(ctx context.Context, a action) error { return s.apply(ctx, a) }

// Finish fails only if no outcome can be recorded. A sync that fails is a result.
func (s *scheduledSync) Finish(ctx context.Context, err error) (plan.Result, error) {
	neverBegan := errors.Is(err, errTaken) || errors.Is(err, errNotSynced) || errors.Is(err, plan.ErrPreview)
	if neverBegan || s.record == nil {
		return plan.Result{}, err
	}
	if errors.Is(err, errNotApproved) {
		return plan.Result{}, errors.Join(err, s.close(ctx))
	}
	if err != nil && ctx.Err() == nil {
		logs.From(ctx).Error("sync failed", "stack", s.name, "error", awserr.Explain(err))
	}
	return plan.Result{}, s.close(ctx)
}

// tick gives each stack that is due an invocation of its own.
func tick(ctx context.Context, env awsenv.Env) (Report, error) {
	store, err := NewStore(env, env.Getenv(BucketVariable))
	if err != nil {
		return Report{}, err
	}
	records, unread := store.readAll(ctx)
	start := time.Now()
	due, slots := dueStacks(records, concurrency(env), start)

	reports := make([]Report, len(due))
	faults := make([]error, len(due))
	err = together.Each(ctx, max(slots, 1), due, func(i int, name string) error {
		if time.Since(start) <= tickPeriod { // after that the next tick has begun, and takes over
			reports[i], faults[i] = invokeSync(ctx, env, name)
		}
		return nil
	})
	whole := Report{Stacks: []Status{}}
	for _, report := range reports {
		whole.Stacks = append(whole.Stacks, report.Stacks...)
	}
	return whole, errors.Join(append(faults, unread, err)...)
}

// dueStacks names the stacks to sync, the longest overdue first, and says how many
// may run together. Syncs of earlier ticks count against the bound.
func dueStacks(records []*record, bound int, now time.Time) (names []string, slots int) {
	slots = bound
	var due []*record
	for _, r := range records {
		if r.held(now) {
			slots--
		}
		if r.due(now) {
			due = append(due, r)
		}
	}
	if slots <= 0 {
		return nil, 0
	}
	slices.SortStableFunc(due, func(a, b *record) int { return a.Checked.Compare(b.Checked) })
	for _, r := range due {
		names = append(names, r.name)
	}
	return names, slots
}

func invokeSync(ctx context.Context, env awsenv.Env, name string) (Report, error) {
	payload, _ := json.Marshal(syncEvent{Action: "Sync", StackName: name, IfDue: true}) // it always encodes
	result, err := env.CallSelf(ctx, payload)
	if err != nil {
		return Report{}, err
	}
	var report Report
	err = json.Unmarshal(result, &report)
	return report, err
}
