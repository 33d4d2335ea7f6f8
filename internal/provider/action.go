package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/props"
)

// Action serves the events {"Action": name, ...} that come from a schedule or
// a person rather than from CloudFormation.
type Action struct {
	name string
	run  func(context.Context, *Provider, json.RawMessage) ([]byte, error)
}

// NewAction describes an action whose event decodes into P and whose result is R.
func NewAction[P, R any](
	name string,
	decode func(*props.Object) P,
	run func(context.Context, awsenv.Env, P) (R, error),
) Action {
	serve := func(ctx context.Context, provider *Provider, payload json.RawMessage) ([]byte, error) {
		p, faults := props.Decode(payload, func(o *props.Object) P {
			o.Get("Action")
			return decode(o)
		})
		if len(faults) > 0 {
			return nil, faults
		}
		result, err := run(ctx, provider.env, p)
		if err != nil {
			return nil, err
		}
		return json.Marshal(result)
	}
	return Action{name: name, run: serve}
}

// Serves implements Part.
func (a Action) Serves() string { return a.name }

func (a Action) join(p *Provider) { p.actions[a.name] = a }

func (p *Provider) act(ctx context.Context, name string, payload []byte) (result []byte, err error) {
	action, known := p.actions[name]
	if !known {
		served := slices.Sorted(maps.Keys(p.actions))
		return nil, fmt.Errorf("this function has no action %s; it has %q", props.Quote(name), served)
	}
	if end, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, stopAhead(time.Now(), end))
		defer cancel()
	}
	err = together.Guard(ctx, func() (err error) {
		if p.env.Broken != nil {
			return p.env.Broken
		}
		result, err = action.run(ctx, p, payload)
		return err
	})
	if err != nil {
		err = errors.New(logs.Scrub(ctx, awserr.Explain(err)))
		logs.From(ctx).Error("action failed", "error", err)
	}
	return result, err
}
