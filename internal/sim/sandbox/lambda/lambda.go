// Package lambda is the sandbox's Lambda. It runs Go handlers in this process,
// with Lambda's timeouts, retries and on-failure destinations.
package lambda

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/policy"
)

const (
	asyncPayloadLimit = 1 << 20
	asyncAttempts     = 3
	// maxDepth is where Lambda's recursive-loop detection ends a chain of invocations.
	maxDepth = 16
)

// Function is a Lambda function.
type Function struct {
	Handler   func(ctx context.Context, payload []byte) ([]byte, error)
	Timeout   time.Duration
	Role      string // its execution role's name
	OnFailure string // name of the destination for events that Lambda gives up on
}

// Service is Lambda in all Regions.
type Service struct {
	account   *core.Account
	enforcer  *policy.Enforcer
	closed    <-chan struct{}
	functions map[string]Function // by ARN
	queued    sync.WaitGroup      // the asynchronous invocations that have not ended
}

// New returns a service with no functions. Its invocations end when closed is closed.
func New(account *core.Account, enforcer *policy.Enforcer, closed <-chan struct{}) *Service {
	return &Service{account: account, enforcer: enforcer, closed: closed, functions: map[string]Function{}}
}

// Needs lists the permissions that a call takes.
func (s *Service) Needs(req *core.Request, call core.Call) []policy.Need {
	return []policy.Need{{Action: call.Action, Resource: s.functionARN(req.Region, call.Member("FunctionName"))}}
}

// Deploy installs a function and returns its ARN.
func (s *Service) Deploy(region, name string, f Function) string {
	functionARN := s.functionARN(region, name)
	s.functions[functionARN] = f
	return functionARN
}

func (s *Service) functionARN(region, name string) string {
	return s.account.ARN("lambda", region, "function:"+name)
}

// invocation is an event on its way to a function.
type invocation struct {
	function Function
	arn      string
	region   string
	payload  []byte
	depth    int // how many invocations led to this one
}

// prepare finds a function by name or ARN, and authorizes its role to write its log.
func (s *Service) prepare(region, nameOrARN string, payload []byte, depth int) (invocation, error) {
	name := strings.TrimPrefix(nameOrARN, s.functionARN(region, ""))
	functionARN := s.functionARN(region, name)
	f, deployed := s.functions[functionARN]
	if !deployed {
		return invocation{}, core.Refuse(http.StatusNotFound, "ResourceNotFoundException", "Function not found: %s", name)
	}
	// Lambda would run it all the same, and silently lose its log.
	logStream := s.account.ARN("logs", region, "log-group:/aws/lambda/"+name+":log-stream:stream")
	for _, action := range []string{"logs:CreateLogStream", "logs:PutLogEvents"} {
		if !s.enforcer.Authorize(f.Role, policy.Need{Action: action, Resource: logStream}) {
			return invocation{}, core.Invalid("the role of %s lacks %s", name, action)
		}
	}
	return invocation{function: f, arn: functionARN, region: region, payload: payload, depth: depth}, nil
}

// Invoke runs a function once and returns its result. The account is unlocked while it runs.
func (s *Service) Invoke(ctx context.Context, region, name string, payload []byte) ([]byte, error) {
	inv, err := s.prepare(region, name, payload, 0)
	if err != nil {
		return nil, err
	}
	return s.runUnlocked(ctx, inv)
}

// runUnlocked releases the lock while the function runs, since it calls the account too.
func (s *Service) runUnlocked(ctx context.Context, inv invocation) ([]byte, error) {
	s.account.Unlock()
	defer s.account.Lock()
	return s.run(ctx, inv)
}

// InvokeAsync queues an event. Lambda tries it three times, and then tells the
// function's on-failure destination.
func (s *Service) InvokeAsync(region, name string, payload []byte) error {
	return s.enqueue(region, name, payload, 0)
}

// Wait returns when no asynchronous invocation is running or waiting to. The account must not be locked.
func (s *Service) Wait() { s.queued.Wait() }

func (s *Service) enqueue(region, name string, payload []byte, depth int) error {
	inv, err := s.prepare(region, name, payload, depth)
	if err != nil {
		return err
	}
	if len(payload) > asyncPayloadLimit {
		return core.Refuse(http.StatusRequestEntityTooLarge, "RequestEntityTooLargeException",
			"Request must be smaller than %d bytes", asyncPayloadLimit)
	}
	s.queued.Go(func() { s.runWithRetries(inv) })
	return nil
}

// runWithRetries runs in the background, without the lock.
func (s *Service) runWithRetries(inv invocation) {
	if inv.depth >= maxDepth {
		s.reportFailure(inv, 0, errors.New("recursive invocation detected"))
		return
	}
	var err error
	for attempt := range asyncAttempts {
		select {
		case <-time.After(time.Duration(attempt) * s.account.Options.RetryPause):
		case <-s.closed:
			return
		}
		_, err = s.run(context.Background(), inv)
		if err == nil || s.isClosed() {
			return
		}
	}
	s.reportFailure(inv, asyncAttempts, err)
}

func (s *Service) isClosed() bool {
	select {
	case <-s.closed:
		return true
	default:
		return false
	}
}

// reportFailure takes the lock, and tells the on-failure destination if the function's role may invoke it.
func (s *Service) reportFailure(inv invocation, attempts int, cause error) {
	destination := inv.function.OnFailure
	if destination == "" {
		return
	}
	s.account.Lock()
	defer s.account.Unlock()
	need := policy.Need{Action: "lambda:InvokeFunction", Resource: s.functionARN(inv.region, destination)}
	if s.enforcer.Authorize(inv.function.Role, need) {
		// Lambda has nobody to tell that this failed too.
		_ = s.InvokeAsync(inv.region, destination, failureRecord(inv, attempts, cause))
	}
}

func failureRecord(inv invocation, attempts int, cause error) []byte {
	const format = `{"version":"1.0",` +
		`"requestContext":{"functionArn":%q,"condition":"RetriesExhausted","approximateInvokeCount":%d},` +
		`"requestPayload":%s,` +
		`"responseContext":{"statusCode":200,"functionError":"Unhandled"},` +
		`"responsePayload":%s}`
	return fmt.Appendf(nil, format, inv.arn, attempts, inv.payload, errorPayload(cause))
}

func errorPayload(cause error) []byte {
	message, _ := json.Marshal(cause.Error())
	return fmt.Appendf(nil, `{"errorMessage":%s}`, message)
}
