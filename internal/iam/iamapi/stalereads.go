package iamapi

import (
	"context"
	"errors"
	"time"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/retry"
)

// ErrNotVisible says that a read does not show a write yet.
var ErrNotVisible = errors.New("waiting for IAM to show a change that it has accepted")

// Lag is how long a read may be stale.
func (c *Client) Lag() time.Duration { return c.lag }

// RetryUntilVisible makes a call about something that may be too new for IAM to know.
func (c *Client) RetryUntilVisible(ctx context.Context, call func() error) error {
	var firstFailure time.Time
	return retry.Until(ctx, func() error {
		err := call()
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		if time.Since(firstFailure) < c.retryLimit(err) {
			return retry.Again(err)
		}
		return err
	})
}

// retryLimit is how long an error may be due to something being new. For most errors it is zero.
func (c *Client) retryLimit(err error) time.Duration {
	if awserr.Says(err, "MalformedPolicyDocument", "Invalid principal") {
		return retry.NewPrincipal(c.lag)
	}
	// What IAM does not know yet has no path and no boundary, so a policy that asks for those denies it.
	if awserr.HasCode(err, NoSuchEntity) || awserr.Denied(err) {
		return c.lag
	}
	return 0
}
