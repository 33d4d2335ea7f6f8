package provider

import (
	"context"
	"errors"

	"github.com/stackhand/stackhand/internal/plan"
)

// ErrNoPlan is the preview of a type that does not plan yet.
var ErrNoPlan = errors.New("this type has no plan")

type unconverted func(context.Context) (plan.Result, error)

func (u unconverted) Run(ctx context.Context) (plan.Result, error) { return u(ctx) }

func (unconverted) Preview(context.Context) plan.Summary { return plan.Summary{Err: ErrNoPlan} }

func (d Definition[P]) putJob(c call, want, old P) plan.Job {
	if d.PutJob != nil {
		return d.PutJob(c.env, c.req, want, old)
	}
	return unconverted(func(ctx context.Context) (plan.Result, error) { return d.Put(ctx, c.env, c.req, want, old) })
}

func (d Definition[P]) deleteJob(c call, id string, last P) plan.Job {
	if d.DeleteJob != nil {
		return d.DeleteJob(c.env, c.req, id, last)
	}
	return unconverted(func(ctx context.Context) (plan.Result, error) {
		return plan.Result{}, d.Delete(ctx, c.env, c.req, id, last)
	})
}
