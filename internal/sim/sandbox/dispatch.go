package sandbox

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/sim/sandbox/constraint"
	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/kubernetes"
	"github.com/stackhand/stackhand/internal/sim/sandbox/lambda"
	"github.com/stackhand/stackhand/internal/sim/sandbox/reply"
	"github.com/stackhand/stackhand/internal/sim/sandbox/wire"
)

const (
	// forever is how long a call to a private endpoint waits.
	forever = 1000 * time.Hour
	// maxCallsKept bounds the record of a sandbox that is left running.
	maxCallsKept = 200_000
)

var errConnectionLost = errors.New("connection reset by peer")

// route says who sent a request, and to which service.
type route struct {
	accessKey string
	region    string
	service   string
}

// routeOf goes by the request's path or signature, as AWS's own host names are all one address here.
func routeOf(r *http.Request) route {
	if reply.Serves(r) {
		return route{service: "reply"}
	}
	if kubernetes.Serves(r) {
		return route{accessKey: kubernetes.AccessKey(r), region: kubernetes.Region(r), service: "kubernetes"}
	}
	_, credential, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	scope := strings.Split(credential, "/") // key/date/region/service/...
	if len(scope) < 4 {
		return route{}
	}
	return route{accessKey: scope[0], region: scope[2], service: scope[3]}
}

// exchange is a decoded request on its way to an answer.
type exchange struct {
	accessKey string
	protocol  wire.Protocol
	operation wire.Operation
	call      Call
}

// answer serves a request. It returns an error only if the caller gets no answer at all.
func (a *Account) answer(r *http.Request) (wire.Response, error) {
	ctx := r.Context()
	if lambda.Killed(ctx) {
		return wire.Response{}, context.Canceled
	}
	body, err := readBody(r)
	if err != nil {
		return wire.Response{}, err
	}
	to := routeOf(r)
	protocol, served := a.protocols[to.service]
	if !served {
		const message = "the request is unsigned, or for a service that the sandbox lacks\n"
		return wire.NewResponse(http.StatusForbidden, "text/plain", []byte(message)), nil
	}
	operation, input, err := protocol.Decode(r, body)
	if err != nil {
		return protocol.EncodeError(core.AsError(err)), nil
	}

	x := exchange{
		accessKey: to.accessKey,
		protocol:  protocol,
		operation: operation,
		call:      Call{Action: to.service + ":" + operation.Name, Region: to.region, Input: input, Start: time.Now()},
	}
	switch {
	case x.accessKey == core.AdminKey:
		return a.performUnrecorded(x), nil
	case isUnobserved(ctx) && x.call.Writes():
		return protocol.EncodeError(Denied(x.call)), nil
	case isUnobserved(ctx):
		return a.performUnrecorded(x), nil
	}
	return a.performWithFaults(ctx, x)
}

func readBody(r *http.Request) ([]byte, error) {
	if r.Body == nil {
		return nil, nil
	}
	return io.ReadAll(r.Body)
}

// performUnrecorded serves a test's own call: at once, from the latest state, and with no check of permissions.
func (a *Account) performUnrecorded(x exchange) wire.Response {
	a.core.Lock()
	defer a.core.Unlock()
	req := a.adminRequest(x.call.Region)
	req.Caller = a.core.PrincipalOf(x.accessKey)
	output, refusal := a.run(req, x)
	return x.encode(output, refusal)
}

// performWithFaults serves an ordinary call, with its latency and whatever the interceptor decides.
func (a *Account) performWithFaults(ctx context.Context, x exchange) (wire.Response, error) {
	a.core.Lock()
	x.call.Caller = a.core.PrincipalOf(x.accessKey)
	latency := a.drawLatency(x.call)
	intercept := a.intercept
	a.core.Unlock()

	var fault Fault
	if intercept != nil {
		fault = intercept(x.call)
	}
	a.tellWatcher(ctx, x.call)
	if delay := latency + fault.Delay; delay > 0 {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return wire.Response{}, ctx.Err()
		}
	}

	response, refusal := a.performAndRecord(x, fault.Refuse)
	if fault.Stop {
		lambda.Kill(ctx)
	}
	if fault.Stop || fault.Lose {
		return wire.Response{}, errConnectionLost
	}
	if instead := reviewAnswer(ctx, Answer{Call: x.call, Body: response.Body, Refusal: refusal}); instead != nil {
		return x.protocol.EncodeError(instead), nil
	}
	return response, nil
}

func (a *Account) drawLatency(call Call) time.Duration {
	latency := a.core.Options.Latency
	if jitter := a.core.Options.Jitter; jitter > 0 {
		latency += time.Duration(a.core.Random.Int64N(int64(jitter)))
	}
	if a.kubernetes.Unreachable(call) {
		return forever
	}
	return latency
}

// performAndRecord runs the operation, unless there is a refusal already or the call is not admitted.
func (a *Account) performAndRecord(x exchange, refusal *Error) (wire.Response, *Error) {
	a.core.Lock()
	defer a.core.Unlock()
	req := a.newRequest(x.call.Region, x.call.Caller)
	x.call.End = req.Now
	if refusal == nil {
		refusal = a.admit(req, x.call)
	}
	var output any
	if refusal == nil {
		output, refusal = a.run(req, x)
	}
	if refusal != nil {
		x.call.Code = refusal.Code
	}
	a.calls = append(a.calls[max(0, len(a.calls)-maxCallsKept):], x.call)
	return x.encode(output, refusal), refusal
}

// admit throttles and authorizes a call. One that is throttled still counts as a use of its grants.
func (a *Account) admit(req *core.Request, call Call) *Error {
	throttled := a.throttle(call)
	denied := a.authorize(req, call)
	if throttled != nil {
		return throttled
	}
	return denied
}

func (a *Account) run(req *core.Request, x exchange) (any, *Error) {
	a.finishDueWork(req)
	if refusal := constraint.Check(x.call); refusal != nil {
		return nil, refusal
	}
	output, err := x.operation.Run(req, x.call.Input)
	if err != nil {
		return nil, core.AsError(err)
	}
	return output, nil
}

// encode needs the lock, since an output may point into a service's state.
func (x exchange) encode(output any, refusal *Error) wire.Response {
	if refusal != nil {
		return x.protocol.EncodeError(refusal)
	}
	return x.protocol.Encode(x.operation.Name, output)
}
