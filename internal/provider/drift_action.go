package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/props"
)

// DriftAction is the name of the action that checks for drift.
const DriftAction = "CheckDrift"

// CheckDrift compares every record of the function with the account.
var CheckDrift = NewDriftAction(
	func(*props.Object) struct{} { return struct{}{} },
	func(ctx context.Context, _ awsenv.Env, check DriftCheck, _ struct{}) (DriftReport, error) {
		return check.RunWithMetric(ctx)
	},
)

// DriftEvent is the event of CheckDrift.
type DriftEvent struct {
	Action string
	Repair bool
	// StackName, if set, leaves out the records of other stacks.
	StackName string `json:",omitempty"`
	// Paged says that the caller goes on from the result's Next. Otherwise the function invokes itself.
	Paged bool `json:",omitempty"`
	// After is the key of the last record that has been checked, and Hops counts the invocations so far.
	After string `json:",omitempty"`
	Hops  int    `json:",omitempty"`
}

func decodeDriftEvent(o *props.Object) DriftEvent {
	return DriftEvent{
		Action:    o.Get("Action").Text(),
		Repair:    o.Get("Repair").Bool(),
		StackName: o.Get("StackName").Trimmed(),
		Paged:     o.Get("Paged").Bool(),
		After:     o.Get("After").Text(),
		Hops:      o.Get("Hops").Int(0, mostHops),
	}
}

// NewDriftAction describes a CheckDrift whose event has further members, which decode into P.
func NewDriftAction[P any](
	decode func(*props.Object) P,
	run func(context.Context, awsenv.Env, DriftCheck, P) (DriftReport, error),
) Action {
	serve := func(ctx context.Context, p *Provider, payload json.RawMessage) ([]byte, error) {
		var event DriftEvent
		further, faults := props.Decode(payload, func(o *props.Object) P {
			o.Get("Function").Enum(p.functionName()) // it is how stackhand invoke picks one of the three
			event = decodeDriftEvent(o)
			return decode(o)
		})
		if len(faults) > 0 {
			return nil, faults
		}
		check := DriftCheck{Provider: p, Repair: event.Repair, StackName: event.StackName, After: event.After}
		report, err := run(ctx, p.env, check, further)
		if err != nil {
			return nil, err
		}
		if report.Next != "" && !event.Paged {
			if err := p.continueCheck(ctx, payload, report.Next, event.Hops+1); err != nil {
				return nil, fmt.Errorf("the records after %s were not checked: %w", report.Next, err)
			}
		}
		return json.Marshal(report)
	}
	return Action{name: DriftAction, run: serve}
}

// continueCheck sends the function the same event, for the records that remain.
func (p *Provider) continueCheck(ctx context.Context, payload json.RawMessage, after string, hops int) error {
	if hops > mostHops {
		return fmt.Errorf("%d invocations were not enough. Give the function a longer timeout", hops)
	}
	var members map[string]json.RawMessage
	_ = json.Unmarshal(payload, &members) // it has been decoded once
	members["After"], _ = json.Marshal(after)
	members["Hops"], _ = json.Marshal(hops)
	next, _ := json.Marshal(members)

	// The time for the work may be over, and the invocation has a margin after it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if err := p.env.InvokeSelf(ctx, next); err != nil {
		return err
	}
	logs.From(ctx).Info("going on in a new invocation", "after", after)
	return nil
}
