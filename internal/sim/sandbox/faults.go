package sandbox

import (
	"net/http"
	"time"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

// Error is an AWS error answer.
type Error = core.Error

// Fault is what goes wrong with a call. The zero Fault lets it through.
type Fault struct {
	Delay  time.Duration // before the call takes effect
	Refuse *Error        // answer with this, and do nothing
	Lose   bool          // do it, then drop the connection
	Stop   bool          // do it, then kill the invocation that called
}

// Denied is the error for a caller that lacks permission.
func Denied(c Call) *Error { return core.Denied(c) }

// Unavailable is a server's temporary error.
func Unavailable() *Error {
	return core.Refuse(http.StatusInternalServerError, "InternalFailure", "We encountered an internal error.")
}

// Intercept asks decide what goes wrong with every later call, before the call
// takes effect. It may use the account, as another writer would. Nil ends the interception.
func (a *Account) Intercept(decide func(Call) Fault) {
	a.core.Lock()
	defer a.core.Unlock()
	a.intercept = decide
}

// Throttle limits an action ("eks:DescribeAccessEntry") or a service ("eks") to so
// many calls a second in each Region, from now on. Zero lifts the limit.
func (a *Account) Throttle(name string, rate float64) {
	a.core.Lock()
	defer a.core.Unlock()
	a.rates = core.With(a.rates, name, rate)
	clear(a.buckets)
}

// tokenBucket holds at most a second's worth of calls.
type tokenBucket struct {
	rate     float64 // tokens a second
	tokens   float64
	filledAt time.Time
}

func (b *tokenBucket) take(now time.Time) bool {
	b.tokens = min(b.rate, b.tokens+now.Sub(b.filledAt).Seconds()*b.rate)
	b.filledAt = now
	if b.tokens < 1 {
		return false
	}
	b.tokens--
	return true
}

// throttle takes a token from the bucket of the call's action, or else of its service.
func (a *Account) throttle(call Call) *Error {
	rates := a.rates
	name := call.Action
	if rates[name] == 0 {
		name = call.Service()
	}
	rate := rates[name]
	if rate == 0 {
		return nil
	}
	isIAM := call.Service() == "iam"
	if !isIAM { // IAM alone is global
		name += " " + call.Region
	}
	if a.buckets[name] == nil {
		a.buckets[name] = &tokenBucket{rate: rate, tokens: rate, filledAt: call.End}
	}
	if a.buckets[name].take(call.End) {
		return nil
	}
	if isIAM {
		return core.BadRequest("Throttling", "Rate exceeded")
	}
	if call.Service() == "eks" {
		return core.Refuse(http.StatusTooManyRequests, "TooManyRequestsException", "Too Many Requests")
	}
	if call.Action == "ssm:PutParameter" && a.core.Random.IntN(2) == 0 {
		return core.BadRequest("TooManyUpdates", "")
	}
	return core.BadRequest("ThrottlingException", "Rate exceeded")
}
