package sandbox

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Call is one request to the account.
type Call struct {
	Action string // such as iam:CreateRole
	Region string
	Caller string // the principal's ARN
	Input  any    // the SDK's input value
	Code   string // of the error, if it failed
	Start  time.Time
	End    time.Time
}

// Writes reports whether the call is of a kind that changes the account.
func (c Call) Writes() bool {
	_, name, _ := strings.Cut(c.Action, ":")
	reads := []string{"Get", "List", "Describe", "BatchDescribe", "Head", "AssumeRole"}
	return c.Action != ReplyAction && !slices.ContainsFunc(reads, func(verb string) bool { return strings.HasPrefix(name, verb) })
}

// Fault is what goes wrong with a call. The zero Fault lets it through.
type Fault struct {
	Delay  time.Duration // before the call takes effect
	Refuse *Error        // answer with this, and do nothing
	Lose   bool          // do it, then drop the connection
	Stop   bool          // do it, then kill the invocation that called
}

// Error is an AWS error answer.
type Error struct {
	Status  int
	Code    string
	Message string
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

func refuse(status int, code, format string, args ...any) *Error {
	return &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Denied is the error for a caller that lacks permission.
func Denied(c Call) *Error {
	code := "AccessDeniedException"
	if service, _, _ := strings.Cut(c.Action, ":"); slices.Contains([]string{"iam", "sts", "cloudformation", "s3"}, service) {
		code = "AccessDenied"
	}
	return refuse(http.StatusForbidden, code, "User: %s is not authorized to perform: %s", c.Caller, c.Action)
}

// Unavailable is a server's passing error.
func Unavailable() *Error {
	return refuse(http.StatusInternalServerError, "InternalFailure", "We encountered an internal error.")
}

// Intercept has decide pass on every later call, before it takes effect. It may
// use the account, as another writer would. Nil ends the interception.
func (a *Account) Intercept(decide func(Call) Fault) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.intercept = decide
}

// TakeCalls returns the calls made since it was last used, as they took effect.
func (a *Account) TakeCalls() []Call {
	a.mu.Lock()
	defer a.mu.Unlock()
	calls := a.calls
	a.calls = nil
	return calls
}

// RoundTrips is the length of the longest chain of calls in which each began
// after the one before had ended. The reply is not counted.
func RoundTrips(calls []Call) int {
	calls = slices.SortedFunc(slices.Values(calls), func(a, b Call) int { return a.End.Compare(b.End) })
	trips, free := 0, time.Time{}
	for _, c := range calls {
		if c.Action != ReplyAction && !c.Start.Before(free) {
			trips, free = trips+1, c.End
		}
	}
	return trips
}

type tokenBucket struct {
	tokens float64
	filled time.Time
}

// throttle takes a token from the call's bucket, which holds a second's worth.
func (a *Account) throttle(c Call) *Error {
	service, _, _ := strings.Cut(c.Action, ":")
	name := c.Action
	if a.opts.Rates[name] == 0 {
		name = service
	}
	rate := a.opts.Rates[name]
	if rate == 0 {
		return nil
	}
	code := "Throttling"
	if service != "iam" { // IAM alone is global
		name, code = name+" "+c.Region, "ThrottlingException"
	}
	b := a.buckets[name]
	if b == nil {
		b = &tokenBucket{tokens: rate, filled: c.End}
		a.buckets[name] = b
	}
	b.tokens, b.filled = min(rate, b.tokens+c.End.Sub(b.filled).Seconds()*rate), c.End
	if b.tokens >= 1 {
		b.tokens--
		return nil
	}
	if c.Action == "ssm:PutParameter" && a.random.IntN(2) == 0 {
		return refuse(http.StatusBadRequest, "TooManyUpdates", "")
	}
	return refuse(http.StatusBadRequest, code, "Rate exceeded")
}

// history keeps the recent states of an eventually consistent service. Writes
// act on the latest. Each read sees the state of some recent moment, so a later
// read may well see an earlier one.
type history[S any] struct{ states []moment[S] }

type moment[S any] struct {
	at    time.Time
	state S
}

func (h *history[S]) latest() (state S) {
	if len(h.states) > 0 {
		state = h.states[len(h.states)-1].state
	}
	return state
}

func (h *history[S]) read(c *call) (state S) {
	if c.admin || c.opts.Lag == 0 {
		return h.latest()
	}
	asOf := c.now.Add(-time.Duration(c.random.Int64N(int64(c.opts.Lag))))
	for _, m := range h.states {
		if !m.at.After(asOf) {
			state = m.state
		}
	}
	return state
}

func (h *history[S]) write(c *call, state S) {
	if c.admin { // what a test sets up has been there for long
		h.states = []moment[S]{{state: state}}
		return
	}
	for len(h.states) > 1 && h.states[1].at.Before(c.now.Add(-c.opts.Lag)) {
		h.states = h.states[1:]
	}
	h.states = append(h.states, moment[S]{c.now, state})
}
