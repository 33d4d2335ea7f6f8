// Package rehearse plays CloudFormation's part: it sends a template's custom
// resources their requests, in the sandbox, in the order that a stack would.
package rehearse

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/record"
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

	log      functionLog
	stalls   stallWatch
	recorder atomic.Pointer[plan.Recorder] // see recordPlans

	stacks sync.Map // each *Stack from NewStack, by its id

	seeding         sync.Mutex
	standInClusters map[string]bool // by Region and name
	standInObjects  map[string]bool // by path
	syncedStacks    map[string]bool // those that a rehearsed resource makes, which need no stand-in
	standInStacks   map[string]bool // by Region and name
	syncedOutputs   map[string]bool // those that a rehearsed ParametersFrom reads

	seedingRoles sync.Mutex
	standInRoles map[string][]string // the principals that each trusts, by entityKey

	mu        sync.Mutex
	installed map[string]bool
	serial    int
}

// Handler is a function's code.
type Handler = catalog.HandlerFunc

// NewWorld returns a world on a new account.
func NewWorld(opts sandbox.Options) *World {
	w := &World{
		Account: sandbox.New(opts),
		Log:     io.Discard,
		Timeout: 15 * time.Minute,
		Variables: map[string]string{
			"AWS_LAMBDA_LOG_STREAM_NAME": "sandbox",
			awsenv.LagVariable:           (5 * opts.Lag).String(),
		},
		standInClusters: map[string]bool{},
		standInObjects:  map[string]bool{},
		standInRoles:    map[string][]string{},
		syncedStacks:    map[string]bool{},
		standInStacks:   map[string]bool{},
		syncedOutputs:   map[string]bool{},
		installed:       map[string]bool{},
	}
	w.log.world = w
	return w
}

// brief is how long AWS's slow work takes in a quick world.
const brief = 100 * time.Millisecond

// NewQuickWorld returns a world for the real clock, in which AWS's slow work is asynchronous but brief, and a wait
// that cannot end fails. Its clusters start with auth, and its account is the one that auth seems to be from.
func NewQuickWorld(region string, auth awsauth.File) *World {
	return NewQuickWorldIn("", region, auth)
}

// NewQuickWorldIn is NewQuickWorld in a given account, unless that is empty.
func NewQuickWorldIn(account, region string, auth awsauth.File) *World {
	if account == "" {
		_, account = auth.LikelyAccount()
	}
	w := NewWorld(sandbox.Options{
		Partition:      sandbox.PartitionOf(region),
		AccountID:      account,
		Registration:   brief,
		ClusterUpdate:  brief,
		StackOperation: brief,
	})
	w.AWSAuth = auth
	w.stalls.enabled.Store(true)
	return w
}

// FunctionName is a function's name under the default Prefix.
func FunctionName(function string) string { return "stackhand-" + function }

// RoleName is the name of a function's role under the default Prefix.
func RoleName(function, region string) string { return FunctionName(function) + "-" + region }

// functionName is a function's name under the world's Prefix.
func (w *World) functionName(function string) string {
	return cmp.Or(w.Parameters["Prefix"], "stackhand") + "-" + function
}

func (w *World) roleName(function, region string) string {
	return w.functionName(function) + "-" + region
}

// RecordBucket is the bucket of the records in a Region of the sandbox.
func RecordBucket(region string) string { return "stackhand-records-" + region }

// FunctionRole is the ARN of a function's role.
func (w *World) FunctionRole(function, region string) string {
	return w.ARN("iam", "", "role/"+w.roleName(function, region))
}

// Env is the environment that a function has in a Region.
func (w *World) Env(function, region string) awsenv.Env {
	cfg := w.Config(region, w.roleName(function, region))
	cfg.Retryer = retry.NewRetryer
	return awsenv.Env{
		AWS:       cfg,
		Log:       &w.log,
		Transport: w.ClusterTransport(),
		Getenv:    func(name string) string { return w.VariablesOf(function, region)[name] },
	}
}

// VariablesOf are the variables that a function has in a Region.
func (w *World) VariablesOf(function, region string) map[string]string {
	variables := map[string]string{
		"AWS_LAMBDA_FUNCTION_NAME": w.functionName(function),
		stacksync.BucketVariable:   SyncBucket(region),
		record.BucketVariable:      RecordBucket(region),
		"PERMISSIONS_BOUNDARY":     w.Parameters["PermissionsBoundaryName"],
	}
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
	w.PutBucket(RecordBucket(region))
	policies, err := w.Policies(region)
	if err != nil {
		panic(err) // the template is built in, and tested
	}
	for role, policy := range policies {
		w.Enforce(role, policy)
	}
	w.deployFunction(region, catalog.Responder, "")
	for _, f := range catalog.Functions {
		w.deployFunction(region, f.Name, w.functionName(catalog.Responder))
	}
}

func (w *World) deployFunction(region, name, onFailure string) {
	handler := catalog.Handler(name, w.Env(name, region))
	if w.Handler != nil {
		handler = w.Handler(name, region)
	}
	w.Deploy(region, w.functionName(name), sandbox.Function{
		Handler:   w.observed(region, handler),
		Timeout:   w.Timeout,
		Role:      w.roleName(name, region),
		OnFailure: onFailure,
	})
}

func (w *World) uuid() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.serial++
	return fmt.Sprintf("%08x-0000-4000-8000-000000000000", w.serial)
}
