package retry

import (
	"time"

	"github.com/stackhand/stackhand/internal/base/awserr"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	sdkretry "github.com/aws/aws-sdk-go-v2/aws/retry"
)

const (
	// outageAttempts bounds the tries of a call that gets no answer, or a 5xx.
	outageAttempts = 8
	callCeiling    = 5 * time.Second
)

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
	case awserr.HasCode(err, "LimitExceededException"): // a quota, though the SDK takes it for throttling
		return aws.FalseTernary
	case contended(err):
		return aws.TrueTernary
	}
	return aws.UnknownTernary
}

func contended(err error) bool {
	return awserr.HasCode(err, "TooManyUpdates", "ConcurrentModification") ||
		sdkretry.IsErrorThrottles(sdkretry.DefaultThrottles).IsErrorThrottle(err).Bool()
}

// AgainOn marks the errors that mean a read was stale or a rival was quicker.
func AgainOn(err error, codes ...string) error {
	if awserr.HasCode(err, codes...) {
		return Again(err)
	}
	return err
}
