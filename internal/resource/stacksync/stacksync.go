// Package stacksync is Custom::StackSync: a stack kept in step with a template in
// Git, S3 or an OCI registry.
package stacksync

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/plan"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/provider"
)

// Type has a physical id that names the stack.
var Type = provider.Definition[Properties]{
	Name: "Custom::StackSync", Decode: decode, Put: put, Delete: release, ID: physicalID, Target: ids.Target,
}

const ids provider.IDPrefix = "stackhand:v1:stack/"

func physicalID(_ *plan.Request, p Properties) string { return ids.Of(p.StackName) }

// request runs work with a stack to itself, and waits its turn for that.
func request(ctx context.Context, env awsenv.Env, name string, work func(*syncer) error) error {
	if err := retry.Until(ctx, func() error { return withStack(ctx, env, name, false, work) }); err != nil {
		return fmt.Errorf("stack %s: %w", name, err)
	}
	return nil
}

func put(ctx context.Context, env awsenv.Env, req *plan.Request, want, old Properties) (plan.Result, error) {
	logs.Conceal(ctx, slices.Concat(want.secrets(), old.secrets())...)
	if parent := req.Owner.StackName(); want.StackName == parent || slices.Contains(want.WaitFor, parent) {
		return plan.Result{}, fmt.Errorf("%s is the stack that this resource is in, and would be waited for without end", parent)
	}
	result := plan.Result{ID: physicalID(req, want)}
	err := request(ctx, env, want.StackName, func(s *syncer) (err error) {
		s.adopt = want.Adopt
		result.Attributes, err = s.put(ctx, req, want.Declaration)
		return err
	})
	return result, err
}

func release(ctx context.Context, env awsenv.Env, req *plan.Request, id string, last Properties) error {
	logs.Conceal(ctx, last.secrets()...)
	return request(ctx, env, ids.Target(id), func(s *syncer) error { return s.leave(ctx, req.Owner.ID(), last) })
}
