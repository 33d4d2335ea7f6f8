// Package rehearse plays CloudFormation's part: it sends a template's custom
// resources their requests, in the sandbox, in the order that a stack would.
package rehearse

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"sync"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/plan"

	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/resource/catalog"
	"github.com/stackhand/stackhand/internal/resource/stacksync"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// DefaultRegion is where things happen unless another is asked for.
const DefaultRegion = "us-east-1"

// World is a sandbox account with Stackhand installed in every Region. Its
// fields take effect in a Region when that is first used.
type World struct {
	*sandbox.Account
	Log       io.Writer
	Timeout   time.Duration     // of each function
	Variables map[string]string // of each function
	// Parameters are those of the provider's template, whose policies are enforced.
	Parameters map[string]string
	// Handler, if set, supplies each function's code in place of this process's own.
	Handler func(function, region string) Handler
	// Observe, if set, is told what each job of a function did, with the event that it served.
	Observe func(provider.Event, plan.Summary)
	// SyncedTemplate, if set, is what every stand-in source holds.
	SyncedTemplate []byte
	// AWSAuth and ClusterMode are what a stand-in cluster starts with.
	AWSAuth     awsauth.File
	ClusterMode cluster.Mode

	furnishing sync.Mutex
	standIns   []string // the clusters, objects and stacks that are known to need no other

	mu        sync.Mutex
	installed map[string]bool
	serial    int
}

// Handler is a function's code.
type Handler = func(context.Context, []byte) ([]byte, error)

// NewWorld returns a world on a new account.
func NewWorld(opts sandbox.Options) *World {
	return &World{
		Account: sandbox.New(opts), Log: io.Discard, Timeout: 15 * time.Minute,
		Variables: map[string]string{"AWS_LAMBDA_LOG_STREAM_NAME": "sandbox", awsenv.LagVariable: (5 * opts.Lag).String()}, installed: map[string]bool{},
	}
}

// FunctionName is a function's name under the default Prefix.
func FunctionName(function string) string { return "stackhand-" + function }

// RoleName is the name of a function's role under the default Prefix.
func RoleName(function, region string) string { return FunctionName(function) + "-" + region }

// Env is the environment that a function has in a Region.
func (w *World) Env(function, region string) awsenv.Env {
	cfg := w.Config(region, RoleName(function, region))
	cfg.Retryer = retry.NewRetryer
	return awsenv.Env{AWS: cfg, Log: w.Log, Transport: w.ClusterTransport(), Getenv: func(name string) string { return w.VariablesOf(function, region)[name] }}
}

// VariablesOf are the variables that a function has in a Region.
func (w *World) VariablesOf(function, region string) map[string]string {
	variables := map[string]string{"AWS_LAMBDA_FUNCTION_NAME": FunctionName(function), stacksync.BucketVariable: SyncBucket(region), "PERMISSIONS_BOUNDARY": w.Parameters["PermissionsBoundaryName"]}
	maps.Copy(variables, w.Variables)
	return variables
}

// Install deploys the functions in a Region, unless they are there.
func (w *World) Install(region string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.installed[region] {
		return
	}
	w.installed[region] = true
	policies, err := w.Policies(region)
	if err != nil {
		panic(err) // the template is built in, and tested
	}
	for role, policy := range policies {
		w.Enforce(role, policy)
	}
	deploy := func(name, onFailure string) {
		handler := catalog.Handler(name, w.Env(name, region))
		if w.Handler != nil {
			handler = w.Handler(name, region)
		}
		w.Deploy(region, FunctionName(name), sandbox.Function{Handler: w.observed(handler), Timeout: w.Timeout, Role: RoleName(name, region), OnFailure: onFailure})
	}
	deploy(catalog.Responder, "")
	for _, f := range catalog.Functions {
		deploy(f.Name, FunctionName(catalog.Responder))
	}
}

// observed has a function's jobs report to Observe.
func (w *World) observed(handler Handler) Handler {
	return func(ctx context.Context, payload []byte) ([]byte, error) {
		ctx = plan.WithObserver(ctx, func(done plan.Summary) {
			if w.Observe != nil {
				e, _ := provider.ParseEvent(payload) // an action has no request
				w.Observe(e, done)
			}
		})
		return handler(ctx, payload)
	}
}

func (w *World) uuid() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.serial++
	return fmt.Sprintf("%08x-0000-4000-8000-000000000000", w.serial)
}

// Send queues a request for the function that its ServiceToken names.
func (w *World) Send(region string, e provider.Event) error {
	w.Install(region)
	payload, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return w.InvokeAsync(region, e.ServiceToken, payload)
}

// Deliver sends a request and waits for the reply, for as long as CloudFormation would.
func (w *World) Deliver(ctx context.Context, region string, e provider.Event) (provider.Reply, error) {
	if err := w.Send(region, e); err != nil {
		return provider.Reply{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, e.ServiceTimeout())
	defer cancel()
	body, err := w.AwaitReply(ctx, e.ResponseURL)
	if err != nil {
		return provider.Reply{}, fmt.Errorf("CloudFormation did not receive a response from your Custom Resource: %w", err)
	}
	return CheckReply(e, body)
}

// CheckReply decodes a reply, and refuses what CloudFormation would.
func CheckReply(e provider.Event, body []byte) (provider.Reply, error) {
	var r provider.Reply
	err := json.Unmarshal(body, &r)
	switch {
	case err != nil:
	case len(body) > 4096:
		err = errors.New("the response object is too long")
	case r.PhysicalResourceID == "" || len(r.PhysicalResourceID) > 1024:
		err = errors.New("invalid PhysicalResourceId")
	case r.Status != provider.Success && (r.Status != provider.Failed || r.Reason == ""):
		err = errors.New("the response must be SUCCESS, or FAILED with a Reason")
	case r.StackID != e.StackID || r.RequestID != e.RequestID || r.LogicalResourceID != e.LogicalResourceID:
		err = errors.New("the response is for another request")
	case r.PhysicalResourceID != e.PhysicalResourceID && (e.RequestType == plan.Delete || e.RequestType == plan.Update && r.Status == provider.Failed):
		err = errors.New("the response changed the PhysicalResourceId where it must not")
	}
	return r, err
}
