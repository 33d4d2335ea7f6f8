package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
)

// Function is a Lambda function.
type Function struct {
	Handler   func(ctx context.Context, payload []byte) ([]byte, error)
	Timeout   time.Duration
	Role      string // its execution role's name
	OnFailure string // name of the destination for events that Lambda gives up on
}

const (
	asyncPayloadLimit = 1 << 20
	asyncAttempts     = 3
	longestChain      = 16 // Lambda's recursive-loop detection
)

// Deploy installs a function and returns its ARN.
func (a *Account) Deploy(region, name string, f Function) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.region(region).functions[name] = f
	return a.ARN("lambda", region, "function:"+name)
}

// process is one invocation, which dies when it is stopped or out of time.
type process struct {
	cancel  context.CancelFunc
	stopped atomic.Bool
	chain   int // invocations that led to this one
}

type processKey struct{}

func processOf(ctx context.Context) *process {
	p, _ := ctx.Value(processKey{}).(*process)
	return p
}

func (p *process) dead() bool { return p != nil && p.stopped.Load() }

func (p *process) kill() {
	if p != nil {
		p.stopped.Store(true)
		p.cancel()
	}
}

// function looks up a name or an ARN. The account must be locked.
func (a *Account) function(region, name string) (string, Function, error) {
	arn := a.ARN("lambda", region, "function:")
	name = strings.TrimPrefix(name, arn)
	f, deployed := a.region(region).functions[name]
	if !deployed {
		return "", f, refuse(http.StatusNotFound, "ResourceNotFoundException", "Function not found: %s", name)
	}
	// Lambda would run it all the same, and its log would be lost without a word.
	for _, action := range []string{"logs:CreateLogStream", "logs:PutLogEvents"} {
		if !a.enforced[f.Role].permits(Need{Action: action, Resource: a.ARN("logs", region, "log-group:/aws/lambda/"+name+":log-stream:stream")}) {
			return "", f, invalid("the role of %s lacks %s", name, action)
		}
	}
	return arn + name, f, nil
}

// Invoke runs a function once and returns its result.
func (a *Account) Invoke(ctx context.Context, region, name string, payload []byte) ([]byte, error) {
	a.mu.Lock()
	_, f, err := a.function(region, name)
	a.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return a.run(ctx, f, payload, 0)
}

func (a *Account) run(ctx context.Context, f Function, payload []byte, chain int) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, f.Timeout)
	p := &process{cancel: cancel, chain: chain}
	defer p.kill() // Lambda freezes whatever the handler left running
	ctx = context.WithValue(ctx, processKey{}, p)

	var result []byte
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = f.Handler(ctx, payload)
		done <- err
	}()
	select {
	case err := <-done:
		if !p.dead() {
			return result, err
		}
	case <-a.closed:
	case <-ctx.Done():
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, fmt.Errorf("task timed out after %.2f seconds", f.Timeout.Seconds())
	}
	return nil, errors.New("runtime exited with error: signal: killed")
}

// InvokeAsync queues an event as CloudFormation does. Lambda tries it three
// times, and then tells the function's on-failure destination.
func (a *Account) InvokeAsync(region, name string, payload []byte) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.enqueue(region, name, payload, 0)
}

func (a *Account) enqueue(region, name string, payload []byte, chain int) error {
	arn, f, err := a.function(region, name)
	if err != nil {
		return err
	}
	if len(payload) > asyncPayloadLimit {
		return refuse(http.StatusRequestEntityTooLarge, "RequestEntityTooLargeException", "Request must be smaller than %d bytes", asyncPayloadLimit)
	}
	a.invocations.Go(func() {
		attempts, err := 0, errors.New("recursive invocation detected")
		for ; err != nil && attempts < asyncAttempts && chain < longestChain; attempts++ {
			select {
			case <-time.After(time.Duration(attempts) * a.opts.RetryPause):
			case <-a.closed:
				return
			}
			_, err = a.run(context.Background(), f, payload, chain)
		}
		destination := Need{Action: "lambda:InvokeFunction", Resource: a.ARN("lambda", region, "function:"+f.OnFailure)}
		if err != nil && f.OnFailure != "" && a.Permits(f.Role, destination) {
			_ = a.InvokeAsync(region, f.OnFailure, failureRecord(arn, payload, attempts, err))
		}
	})
	return nil
}

func failureRecord(arn string, payload []byte, attempts int, cause error) []byte {
	message, _ := json.Marshal(cause.Error())
	return fmt.Appendf(nil, `{"version":"1.0","requestContext":{"functionArn":%q,"condition":"RetriesExhausted","approximateInvokeCount":%d},`+
		`"requestPayload":%s,"responseContext":{"statusCode":200,"functionError":"Unhandled"},"responsePayload":{"errorMessage":%s}}`,
		arn, attempts, payload, message)
}

// Idle returns when no asynchronous invocation is running or waiting to.
func (a *Account) Idle() { a.invocations.Wait() }

// lambdaAPI serves Invoke.
type lambdaAPI struct{ jsonRPC }

func init() { services["lambda"] = lambdaAPI{} }

func (lambdaAPI) decode(r *http.Request, body []byte) (operation, any, *Error) {
	name, ok := strings.CutSuffix(strings.TrimPrefix(r.URL.Path, "/2015-03-31/functions/"), "/invocations")
	kind := types.InvocationType(r.Header.Get("X-Amz-Invocation-Type"))
	if !ok || r.Method != http.MethodPost {
		return operation{}, nil, unknownOperation(r.Method + " " + r.URL.Path)
	}
	chain := 0
	if caller := processOf(r.Context()); caller != nil {
		chain = caller.chain + 1
	}
	invoke := op(func(c *call, in *lambda.InvokeInput) (*lambda.InvokeOutput, error) {
		if kind == types.InvocationTypeEvent {
			return &lambda.InvokeOutput{StatusCode: http.StatusAccepted}, c.enqueue(c.in.name, name, in.Payload, chain)
		}
		return c.invokeAndWait(name, in.Payload, chain)
	})
	invoke.name = "InvokeFunction" // as IAM knows it
	return invoke, &lambda.InvokeInput{FunctionName: &name, InvocationType: kind, Payload: body}, nil
}

func (c *call) invokeAndWait(name string, payload []byte, chain int) (*lambda.InvokeOutput, error) {
	_, f, err := c.function(c.in.name, name)
	if err != nil {
		return nil, err
	}
	c.mu.Unlock()
	defer c.mu.Lock()
	out := &lambda.InvokeOutput{StatusCode: http.StatusOK}
	if out.Payload, err = c.run(context.Background(), f, payload, chain); err != nil {
		message, _ := json.Marshal(err.Error())
		out.FunctionError, out.Payload = new("Unhandled"), fmt.Appendf(nil, `{"errorMessage":%s}`, message)
	}
	return out, nil
}

func (lambdaAPI) encode(_ string, output any) response {
	out := output.(*lambda.InvokeOutput)
	answer := newResponse(int(out.StatusCode), "application/json", out.Payload)
	if out.FunctionError != nil {
		answer.header.Set("X-Amz-Function-Error", *out.FunctionError)
	}
	return answer
}
