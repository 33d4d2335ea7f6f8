package provider

import (
	"context"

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
