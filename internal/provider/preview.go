package provider

import (
	"context"

	"github.com/stackhand/stackhand/internal/plan"
)

// Preview says what a request would change, and why it would fail. It takes the
// request's own path, but writes nothing and sends no reply.
func (p *Provider) Preview(ctx context.Context, e Event) plan.Summary {
	var whole plan.Summary
	preview := func(ctx context.Context, job plan.Job) (plan.Result, error) {
		part := job.Preview(ctx)
		whole.Changes = append(whole.Changes, part.Changes...)
		whole.Warnings = append(whole.Warnings, part.Warnings...)
		return plan.Result{}, part.Err
	}
	_, whole.Err = p.dispatch(ctx, call{env: p.env, event: e, req: e.request(), run: preview})
	return whole
}
