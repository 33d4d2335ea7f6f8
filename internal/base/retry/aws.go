package retry

import (
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	sdkretry "github.com/aws/aws-sdk-go-v2/aws/retry"

	"github.com/stackhand/stackhand/internal/base/awserr"
)

const (
	// outageAttempts bounds the tries of a call that gets no answer, or a 5xx.
	outageAttempts = 8
	maxCallDelay   = 5 * time.Second
)

// NewRetryer returns the SDK's retryer, tuned for a provider that many stacks
// call at once: contention is retried until the context ends, an outage a
// bounded number of times.
func NewRetryer() aws.Retryer { return sdkretry.NewStandard(tune) }

// NewPacedRetryer is NewRetryer for thousands of calls. Once it has been throttled it
// slows down all the clients that share it, to the rate that the service accepts.
func NewPacedRetryer() aws.Retryer {
	return sdkretry.NewAdaptiveMode(func(o *sdkretry.AdaptiveModeOptions) {
		o.StandardOptions = append(o.StandardOptions, tune)
	})
}

func tune(o *sdkretry.StandardOptions) {
	o.MaxAttempts = 1 << 30
	o.RateLimiter = ratelimit.None
	// The first rule with an opinion decides, so ours goes before the SDK's.
	ours := []sdkretry.IsErrorRetryable{sdkretry.IsErrorRetryableFunc(isRetryable)}
	o.Retryables = append(ours, o.Retryables...)
	o.Backoff = sdkretry.BackoffDelayerFunc(func(attempt int, err error) (time.Duration, error) {
		if attempt >= outageAttempts && !isContention(err) {
			return 0, err
		}
		return Delay(attempt, maxCallDelay), nil
	})
}

func isRetryable(err error) aws.Ternary {
	switch {
	case awserr.HasCode(err, "LimitExceededException"): // a quota, though the SDK takes it for throttling
		return aws.FalseTernary
	case isContention(err):
		return aws.TrueTernary
	}
	return aws.UnknownTernary
}

// isContention reports whether a call was throttled, or collided with another write.
func isContention(err error) bool {
	return awserr.HasCode(err, "TooManyUpdates", "ConcurrentModification") ||
		sdkretry.IsErrorThrottles(sdkretry.DefaultThrottles).IsErrorThrottle(err).Bool()
}

// AgainOn is Again for an error with one of the codes, such as those of a stale read or a lost race.
func AgainOn(err error, codes ...string) error {
	if awserr.HasCode(err, codes...) {
		return Again(err)
	}
	return err
}
