package provider

import (
	"context"
	"encoding/json"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/record"
)

// Preview says what a request would change, and why it would fail. It takes the
// request's own path, but writes nothing and sends no reply.
func (p *Provider) Preview(ctx context.Context, e Event) plan.Summary {
	var whole plan.Summary
	preview := func(ctx context.Context, _ record.Target, job plan.Job) (plan.Result, error) {
		part := job.Preview(ctx)
		whole.Changes = append(whole.Changes, part.Changes...)
		whole.Warnings = append(whole.Warnings, part.Warnings...)
		return plan.Result{}, part.Err
	}
	c := call{env: p.env, event: e, req: e.request(), memory: p.recall(ctx, e), run: preview}
	if c.memory.event.ID != "" {
		c.memory.orient(c.req, c.memory.askStatus(ctx, c.req))
	}
	_, whole.Err = p.dispatch(ctx, c)
	return whole
}

// Forecast is the preview of a request that a deployment is yet to send.
type Forecast struct {
	plan.Summary
	// Target is the canonical name of what the request is about, and PhysicalID the id that
	// its properties lead to. Both are empty for a type that holds nothing.
	Target, PhysicalID string
	// Replaces says that an Update leads to another target, so that the old physical id gets a Delete.
	Replaces bool
}

// Forecast previews a request of a deployment that goes forward, whatever its stack is doing now.
// The event needs no request id and no reply URL.
func (p *Provider) Forecast(ctx context.Context, e Event, stackIsNew bool) Forecast {
	e.RequestID = "forecast"
	e.ResponseURL = "forecast" // an event without one would go without its record
	c := call{env: p.env, event: e, req: e.request(), memory: p.recall(ctx, e)}
	c.req.Direction = plan.Forward
	c.req.StackIsNew = stackIsNew

	var f Forecast
	first := true // any later job releases what an earlier request left behind, and cannot fail this one
	c.run = func(ctx context.Context, target record.Target, job plan.Job) (plan.Result, error) {
		part := job.Preview(ctx)
		f.Changes = append(f.Changes, part.Changes...)
		f.Warnings = append(f.Warnings, part.Warnings...)
		if first {
			f.Holds = part.Holds
			f.Target = target.ID
			f.PhysicalID = target.PhysicalID
			f.Replaces = e.RequestType == plan.Update && target.ID != "" && !c.req.InPlace
		}
		first = false
		return plan.Result{}, part.Err
	}
	_, f.Err = p.dispatch(ctx, c)
	return f
}

// Declares reports whether a record's declaration has just these properties, secrets included.
func Declares(stackID string, properties json.RawMessage, recorded *record.Declaration) bool {
	return Event{StackID: stackID}.digest(properties) == recorded.Digest
}
