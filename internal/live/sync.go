package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/cfn/stack"
	"github.com/stackhand/stackhand/internal/resource/stacksync"
)

// syncPoll is the pause between two looks at a sync that is running.
const syncPoll = 2 * time.Second

// SyncRequest is one stack to sync now.
type SyncRequest struct {
	StackName string
	// Approve, if set, is a revision that was refused for its destructive changes, or the start of it.
	Approve string
	// Progress is told each time that the sync is seen to have moved on.
	Progress func(SyncProgress)
}

// SyncProgress is how a running sync stands.
type SyncProgress struct {
	Revision string
	// StackStatus is CloudFormation's, while it is changing the stack and if the user may describe that.
	StackStatus string
}

// syncEvent is the function's Sync action.
type syncEvent struct {
	Action    string
	StackName string
	Approve   string `json:",omitempty"`
	IfDue     bool   `json:",omitempty"`
}

// Sync has the function sync a stack, and returns the stack's status when that has ended.
func (i Install) Sync(ctx context.Context, req SyncRequest) (stacksync.Status, error) {
	store, err := i.syncStore(ctx)
	if err != nil {
		return stacksync.Status{}, err
	}
	status, err := store.Status(ctx, req.StackName)
	if err != nil {
		return status, err
	}
	event := syncEvent{Action: "Sync", StackName: req.StackName}
	if req.Approve != "" {
		event.Approve, err = status.RevisionToApprove(req.Approve)
		if err != nil {
			return status, err
		}
	}

	ctx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	err = together.Do(ctx,
		func() (err error) {
			defer stopWatching()
			status, err = i.followSync(ctx, event)
			return err
		},
		func() error {
			i.watchSync(ctx, store, req)
			return nil
		},
	)
	return status, err
}

// followSync invokes the function until the sync has ended. One invocation does not see it
// through if another sync has the stack, or if CloudFormation takes longer than it can wait.
func (i Install) followSync(ctx context.Context, event syncEvent) (stacksync.Status, error) {
	for {
		status, err := i.invokeSync(ctx, event)
		if err != nil || status.State != "Syncing" {
			return status, err
		}
		if !status.Busy() {
			// It has begun. If the schedule sees it fail meanwhile, asking again must not deploy it again.
			event = syncEvent{Action: event.Action, StackName: event.StackName, IfDue: true}
		}
		select {
		case <-ctx.Done():
			return status, ctx.Err()
		case <-time.After(syncPoll):
		}
	}
}

func (i Install) invokeSync(ctx context.Context, event syncEvent) (stacksync.Status, error) {
	function := i.Prefix + "-stacksync"
	payload, _ := json.Marshal(event) // it always encodes
	result, err := i.Env.CallFunction(ctx, function, payload)
	if failure, failed := errors.AsType[awsenv.FunctionError](err); failed {
		return stacksync.Status{}, fmt.Errorf("%s: %s", function, failure.Message())
	}
	if err != nil {
		return stacksync.Status{}, err
	}
	var report stacksync.Report
	if err := json.Unmarshal(result, &report); err != nil {
		return stacksync.Status{}, fmt.Errorf("read the result of %s: %w", function, err)
	}
	if len(report.Stacks) != 1 {
		return stacksync.Status{}, fmt.Errorf("%s reported %d stacks, not one", function, len(report.Stacks))
	}
	return report.Stacks[0], nil
}

// watchSync reports progress until ctx ends. A read that fails costs only a line of it.
func (i Install) watchSync(ctx context.Context, store stacksync.Store, req SyncRequest) {
	stacks := stack.New(i.Env)
	var last SyncProgress
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(syncPoll):
		}
		status, err := store.Status(ctx, req.StackName)
		if err != nil || status.State != "Syncing" {
			continue
		}
		described, _ := stacks.Describe(ctx, req.StackName)
		now := SyncProgress{Revision: status.LastAttemptedRevision}
		if stack.Busy(described.Status) { // any other status may be that of the last deployment
			now.StackStatus = string(described.Status)
		}
		if now != last && ctx.Err() == nil {
			req.Progress(now)
			last = now
		}
	}
}
