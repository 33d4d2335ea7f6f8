// Package provider speaks CloudFormation's custom-resource protocol: it decodes
// an event, hands it to its type, watches the deadlines, and always replies.
// It knows no resource, and a resource knows nothing of replies.
package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/record"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/props"
)

// Part is something that a function serves: a Type or an Action.
type Part interface {
	// Serves is the name of the resource type or the action.
	Serves() string
	join(*Provider)
}

// Provider is the handler of one Lambda function.
type Provider struct {
	env     awsenv.Env
	types   map[string]Type
	actions map[string]Action
}

// New returns a handler for the given parts.
func New(env awsenv.Env, parts ...Part) *Provider {
	p := &Provider{env: env, types: map[string]Type{}, actions: map[string]Action{}}
	for _, part := range parts {
		part.join(p)
	}
	return p
}

// Invoke implements lambda.Handler. Its result is the reply. It returns an
// error only when the reply could not be delivered, so that Lambda tries again
// and in the end turns to the responder.
func (p *Provider) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	e, err := ParseEvent(payload)
	if name := ActionName(payload); e.RequestType == "" && name != "" {
		return p.act(logs.Start(ctx, p.env.Log, slog.LevelInfo, "action", name), name, payload)
	}

	settings, _ := props.Decode(e.ResourceProperties, readCommon)
	ctx = startLog(ctx, p.env, e, settings.level)
	logs.From(ctx).Info("request", "physicalId", e.PhysicalResourceID, "continued", e.Continued != nil)

	if err != nil {
		return deliver(ctx, p.env, e, failure(ctx, p.env, e, "", err))
	}
	reply, answered := p.answer(ctx, e, settings.timeout)
	if !answered {
		return []byte(`{"Status":"IN_PROGRESS"}`), nil
	}
	return deliver(ctx, p.env, e, reply)
}

// answer serves a request in its turn. It gives no reply if another invocation is to.
func (p *Provider) answer(ctx context.Context, e Event, timeout time.Duration) (reply Reply, answered bool) {
	m := p.recall(ctx, e)
	c := call{env: p.env, event: e, req: e.request(), memory: m, run: m.run}
	m.resumeClaim(c.req) // in case the request is too late to get its turn
	var result plan.Result
	err := m.objection()
	if err == nil {
		result, err = p.run(ctx, c, timeout)
	}
	if errors.Is(err, errHandedOver) || errors.Is(err, record.ErrTakenOver) {
		return Reply{}, false
	}
	if first, found := m.firstReply(); found {
		logs.From(ctx).Info("this request has been answered already, and gets the same reply")
		return first, true
	}
	result, err = m.excuse(ctx, c.req, result, err)
	return m.conclude(ctx, compose(ctx, p.env, e, result, c.req.Progress().Claimed, err)), true
}

func startLog(ctx context.Context, env awsenv.Env, e Event, level slog.Level) context.Context {
	return logs.Start(ctx, env.Log, level, "requestType", e.RequestType, "resourceType", e.ResourceType,
		"stackId", e.StackID, "logicalId", e.LogicalResourceID, "requestId", e.RequestID)
}

func (p *Provider) dispatch(ctx context.Context, c call) (plan.Result, error) {
	t, known := p.types[c.event.ResourceType]
	// A type that holds nothing claims no id, though its Create may have something to undo.
	attempt := c.memory.rolledBack()
	untouched := c.req.PhysicalID == UntouchedID && (attempt == nil || len(attempt.Undo) == 0)
	switch {
	case c.req.Type == plan.Delete && (!known || untouched):
		return plan.Result{ID: c.req.PhysicalID}, nil // its Create made nothing
	case !known:
		served := slices.Sorted(maps.Keys(p.types))
		return plan.Result{}, fmt.Errorf("the ServiceToken names a function that does not serve the type %s; %s",
			props.Quote(c.event.ResourceType), props.Suggest(c.event.ResourceType, served))
	case p.env.Broken != nil:
		return plan.Result{}, fmt.Errorf("the function failed to start: %w", p.env.Broken)
	}
	return t.serve(ctx, c)
}

// ActionName is the Action member of an event, if it has one.
func ActionName(payload []byte) string {
	var event struct{ Action string }
	_ = json.Unmarshal(payload, &event) // whatever is not an action is answered as a request
	return event.Action
}
