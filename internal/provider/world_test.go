package provider_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/plan"

	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// thing is the properties of a type that does what each test tells it to.
type thing struct {
	Name   string
	DryRun bool
	Keep   int
}

type world struct {
	*scenario.World
	r      *scenario.Resource
	put    func(context.Context, *plan.Request, thing) error
	data   map[string]string
	broken error

	mu        sync.Mutex
	deleted   []string
	deleteErr error
}

func (w *world) definition() provider.Definition[thing] {
	return provider.Definition[thing]{
		Name: "Custom::Thing",
		Decode: func(o *props.Object) (t thing) {
			t.Name = o.Require("Name").Trimmed()
			o.Get("Options").Object(func(o *props.Object) {
				t.DryRun = o.Get("DryRun").Bool()
				t.Keep = o.Get("Keep").Int(1, 9)
			})
			return t
		},
		ID: func(_ *plan.Request, t thing) string { return "thing/" + t.Name },
		Target: func(id string) string {
			if name, ok := strings.CutPrefix(id, "thing/"); ok {
				return strings.ToLower(name)
			}
			return ""
		},
		Put: func(_ awsenv.Env, req *plan.Request, want, _ thing) plan.Job {
			return plan.NewJob(oneStep{
				apply:  func(ctx context.Context) error { return w.put(ctx, req, want) },
				result: plan.Result{ID: "thing/" + want.Name, Attributes: w.data},
			})
		},
		Delete: func(_ awsenv.Env, _ *plan.Request, id string, _ thing) plan.Job {
			return plan.NewJob(oneStep{apply: func(context.Context) error { return w.delete(id) }})
		},
	}
}

func (w *world) delete(id string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.deleted = append(w.deleted, id)
	return w.deleteErr
}

// oneStep is a Reconciler that reads nothing, and always plans the same step.
type oneStep struct {
	apply  func(context.Context) error
	result plan.Result
}

type nothing struct{}

func (oneStep) Read(context.Context) (nothing, error) { return nothing{}, nil }

func (oneStep) Plan(nothing) (p plan.Plan[nothing]) {
	p.Add(plan.Step[nothing]{Changes: []plan.Change{plan.Secret("thing", "access", plan.Widens, plan.Revokes)}})
	return p
}

func (s oneStep) Apply(ctx context.Context, _ nothing) error { return s.apply(ctx) }

func (s oneStep) Finish(_ context.Context, err error) (plan.Result, error) { return s.result, err }

func run(t *testing.T, test func(*world)) {
	t.Helper()
	scenario.Run(t, sandbox.Options{RetryPause: time.Minute}, func(sw *scenario.World) {
		w := &world{World: sw, r: sw.Resource("Custom::Thing", "app")}
		w.fail(nil)
		w.Deploy(scenario.Region, rehearse.FunctionName(""), sandbox.Function{
			Timeout: 15 * time.Minute, OnFailure: rehearse.FunctionName("responder"),
			Handler: func(ctx context.Context, payload []byte) ([]byte, error) {
				env := w.Env("", scenario.Region)
				env.Broken = w.broken
				return provider.New(env, w.definition()).Invoke(ctx, payload)
			},
		})
		test(w)
	})
}

func (w *world) fail(err error) {
	w.put = func(context.Context, *plan.Request, thing) error { return err }
}

func (w *world) invoke(v any) []byte {
	return scenario.Must(w.Invoke(w.T.Context(), scenario.Region, rehearse.FunctionName(""), scenario.Payload(v)))
}
