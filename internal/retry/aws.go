package retry

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	sdkretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
)

const (
	// outageAttempts bounds the tries of a call that gets no answer, or a 5xx.
	outageAttempts = 8
	callCeiling    = 5 * time.Second
)

// HasCode reports whether err is an AWS error with one of the codes.
func HasCode(err error, codes ...string) bool {
	api, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, api.ErrorCode())
}

// Says reports whether err has the code and mentions the fragment. It is for
// the cases that AWS tells apart by their text alone.
func Says(err error, code, fragment string) bool {
	api, ok := errors.AsType[smithy.APIError](err)
	return ok && api.ErrorCode() == code && strings.Contains(api.ErrorMessage(), fragment)
}

// Ignore returns err unless it has one of the codes.
func Ignore(err error, codes ...string) error {
	if HasCode(err, codes...) {
		return nil
	}
	return err
}

// Denied reports whether AWS refused a call for want of permission.
func Denied(err error) bool { return HasCode(err, "AccessDenied", "AccessDeniedException") }

// NewRetryer returns the SDK's retryer, tuned for a provider that many stacks
// call at once: contention is retried until the context ends, an outage a
// bounded number of times.
func NewRetryer() aws.Retryer {
	return sdkretry.NewStandard(func(o *sdkretry.StandardOptions) {
		o.MaxAttempts = 1 << 30
		o.RateLimiter = ratelimit.None
		o.Retryables = append([]sdkretry.IsErrorRetryable{sdkretry.IsErrorRetryableFunc(passes)}, o.Retryables...)
		o.Backoff = sdkretry.BackoffDelayerFunc(func(attempt int, err error) (time.Duration, error) {
			if attempt >= outageAttempts && !contended(err) {
				return 0, err
			}
			return Delay(attempt, callCeiling), nil
		})
	})
}

func passes(err error) aws.Ternary {
	switch {
	case HasCode(err, "LimitExceededException"): // a quota, though the SDK takes it for throttling
		return aws.FalseTernary
	case contended(err):
		return aws.TrueTernary
	}
	return aws.UnknownTernary
}

func contended(err error) bool {
	return HasCode(err, "TooManyUpdates", "ConcurrentModification") ||
		sdkretry.IsErrorThrottles(sdkretry.DefaultThrottles).IsErrorThrottle(err).Bool()
}

// AgainOn marks the errors that mean a read was stale or a rival was quicker.
func AgainOn(err error, codes ...string) error {
	if HasCode(err, codes...) {
		return Again(err)
	}
	return err
}
