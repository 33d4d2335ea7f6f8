package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// call is a request being served. Its methods run with the account locked.
type call struct {
	*Account
	in     *region
	now    time.Time
	caller string
	admin  bool
}

// operation is one API operation, typed as in the SDK.
type operation struct {
	name  string
	input func() any
	run   func(*call, any) (any, error)
}

func op[I, O any](run func(*call, *I) (*O, error)) operation {
	return operation{
		name:  strings.TrimSuffix(reflect.TypeFor[I]().Name(), "Input"),
		input: func() any { return new(I) },
		run:   func(c *call, in any) (any, error) { return run(c, in.(*I)) },
	}
}

// protocol is a way of putting operations on the wire.
type protocol interface {
	// decode finds the request's operation and reads its input.
	decode(r *http.Request, body []byte) (operation, any, *Error)
	encode(operation string, output any) response
	encodeError(*Error) response
}

type response struct {
	status int
	header http.Header
	body   []byte
}

func newResponse(status int, contentType string, body []byte) response {
	return response{status, http.Header{"Content-Type": {contentType}, "Content-Length": {strconv.Itoa(len(body))}}, body}
}

// services maps a signing name to its protocol.
var services = map[string]protocol{}

var errConnectionLost = errors.New("connection reset by peer")

// route picks the service from the request's signature, as AWS's own host names
// are all one address here.
func route(r *http.Request) (key, region, service string) {
	if strings.HasPrefix(r.URL.Path, "/"+replyBucket) {
		return "", "", "reply"
	}
	if rest, isKube := strings.CutPrefix(r.URL.Path, kubePrefix); isKube {
		if u, err := tokenURL(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")); err == nil {
			key, _ = accessKeyOf(u)
		}
		return key, strings.Split(rest, "/")[0], "kubernetes"
	}
	_, credential, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	if scope := strings.Split(credential, "/"); len(scope) > 3 {
		return scope[0], scope[2], scope[3]
	}
	return "", "", ""
}

func (a *Account) answer(r *http.Request) (response, error) {
	process := processOf(r.Context())
	if process.dead() {
		return response{}, context.Canceled
	}
	var body []byte
	if r.Body != nil {
		var err error
		if body, err = io.ReadAll(r.Body); err != nil {
			return response{}, err
		}
	}
	key, regionName, service := route(r)
	wire, served := services[service]
	if !served {
		return newResponse(http.StatusForbidden, "text/plain", []byte("the request is unsigned, or for a service that the sandbox lacks\n")), nil
	}
	operation, input, refusal := wire.decode(r, body)
	if refusal != nil {
		return wire.encodeError(refusal), nil
	}

	record := Call{Action: service + ":" + operation.name, Region: regionName, Input: input, Start: time.Now()}
	var fault Fault
	switch {
	case key == adminKey:
	case isUnobserved(r.Context()):
		return a.performUnobserved(wire, operation, record, key), nil
	default:
		record.Caller, fault = a.admit(key, record)
		a.tellWatcher(r.Context(), record)
	}
	if fault.Delay > 0 {
		select {
		case <-time.After(fault.Delay):
		case <-r.Context().Done():
			return response{}, r.Context().Err()
		}
	}

	answer := a.perform(wire, operation, record, fault.Refuse, key == adminKey)
	if fault.Stop {
		process.kill()
	}
	if fault.Stop || fault.Lose {
		return response{}, errConnectionLost
	}
	return answer, nil
}

// admit identifies the caller and settles what befalls the call.
func (a *Account) admit(key string, record Call) (string, Fault) {
	a.mu.Lock()
	record.Caller = a.principal(key)
	intercept, delay := a.intercept, a.opts.Latency
	if a.opts.Jitter > 0 {
		delay += time.Duration(a.random.Int64N(int64(a.opts.Jitter)))
	}
	if a.unreachable(record) {
		delay = never
	}
	a.mu.Unlock()

	var fault Fault
	if intercept != nil {
		fault = intercept(record)
	}
	fault.Delay += delay
	return record.Caller, fault
}

func (a *Account) principal(key string) string {
	if principal, known := a.callers[key]; known {
		return principal
	}
	return a.ARN("iam", "", "user/admin")
}

func (a *Account) perform(wire protocol, operation operation, record Call, refusal *Error, admin bool) response {
	a.mu.Lock()
	defer a.mu.Unlock()
	record.End = time.Now()
	c := &call{Account: a, in: a.region(record.Region), now: record.End, caller: record.Caller, admin: admin}
	if admin {
		c.caller = a.principal(adminKey)
	} else if refusal == nil {
		refusal = cmp.Or(a.throttle(record), c.authorize(record))
	}

	var output any
	if refusal == nil {
		c.advance()
		var err error
		if output, err = operation.run(c, record.Input); err != nil && !errors.As(err, &refusal) {
			refusal = refuse(http.StatusInternalServerError, "InternalFailure", "%v", err)
		}
	}
	if refusal != nil {
		record.Code = refusal.Code
	}
	if !admin {
		const mostKept = 200_000 // for a sandbox that is left running
		a.calls = append(a.calls[max(0, len(a.calls)-mostKept):], record)
	}
	if refusal != nil {
		return wire.encodeError(refusal)
	}
	return wire.encode(operation.name, output)
}

// advance finishes the Region's asynchronous work that has fallen due.
func (c *call) advance() {
	c.finishRegistrations()
	c.finishClusterUpdates()
	c.finishStackOperations()
}

// RoundTrip serves a request without a network, whatever host it names.
func (a *Account) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	answer, err := a.answer(r)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: answer.status, Header: answer.header, Request: r, ProtoMajor: 1, ProtoMinor: 1,
		Body: io.NopCloser(bytes.NewReader(answer.body)), ContentLength: int64(len(answer.body)),
	}, nil
}

func (a *Account) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, err := a.answer(r)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	for name, values := range answer.header {
		w.Header()[name] = values
	}
	w.WriteHeader(answer.status)
	_, _ = w.Write(answer.body)
}

// Listen serves the account on a TCP address until Close, and returns its URL.
func (a *Account) Listen(ctx context.Context, address string) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return "", err
	}
	a.serve(listener)
	if err := a.listenTLS(ctx, listener.Addr().(*net.TCPAddr).IP); err != nil {
		return "", err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.endpoint = "http://" + listener.Addr().String()
	return a.endpoint, nil
}

func (a *Account) serve(listener net.Listener) {
	server := &http.Server{Handler: a, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.Serve(listener) }()
	go func() {
		<-a.closed
		_ = server.Close()
	}()
}

// page cuts one page out of items. The token is the next page's offset.
func page[T any](c *call, items []T, token *string, asked *int32, standard, most int) ([]T, *string, error) {
	size, start := standard, 0
	if asked != nil {
		size = int(*asked)
	}
	if size < 1 || size > most {
		return nil, nil, invalid("the page size must be from 1 to %d", most)
	}
	if c.opts.PageSize > 0 && !c.admin {
		size = min(size, c.opts.PageSize)
	}
	if token != nil {
		var err error
		if start, err = strconv.Atoi(*token); err != nil || start < 0 {
			return nil, nil, invalid("the page token is invalid")
		}
	}
	if start+size >= len(items) {
		return items[min(start, len(items)):], nil, nil
	}
	return items[start : start+size], new(strconv.Itoa(start + size)), nil
}

func invalid(format string, args ...any) *Error {
	return refuse(http.StatusBadRequest, "ValidationError", format, args...)
}

func unknownOperation(name string) *Error {
	return refuse(http.StatusBadRequest, "InvalidAction", "the sandbox does not serve the operation %q", name)
}

func find(operations []operation, name string) (operation, *Error) {
	for _, o := range operations {
		if o.name == name {
			return o, nil
		}
	}
	return operation{}, unknownOperation(name)
}

// val is the value behind an optional member of an input.
func val[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// opt is an optional member of an output, left out when it is zero.
func opt[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}
