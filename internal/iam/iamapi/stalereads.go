package iamapi

import (
	"context"
	"errors"
	"time"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/retry"
)

// StaleReadWindow is for what a read seems to show but a stale replica would show as well:
// that something is missing, differs or is in the way. Such a finding is looked
// at again until it goes away, or has stood for longer than reads lag.
type StaleReadWindow struct {
	lag   time.Duration
	since time.Time
}

// NewStaleReadWindow returns a window that starts when it is first asked.
func (c *Client) NewStaleReadWindow() *StaleReadWindow { return &StaleReadWindow{lag: c.lag} }

// Open reports whether a read may still be stale. The first call starts the window.
func (d *StaleReadWindow) Open() bool {
	if d.since.IsZero() {
		d.since = time.Now()
	}
	return time.Since(d.since) < d.lag
}

// Retry marks a finding for another look while the window is open.
func (d *StaleReadWindow) Retry(finding error) error {
	if finding != nil && d.Open() {
		return retry.Again(finding)
	}
	return finding
}

// ConfirmGone is for a clean-up that finds nothing to do, which is success if it stays so.
func (d *StaleReadWindow) ConfirmGone() error {
	if d.Open() {
		return retry.Again(ErrNotVisible)
	}
	return nil
}

// retryIfMissing is Retry for the errors that say that something does not exist.
func (d *StaleReadWindow) retryIfMissing(err error) error {
	if awserr.Says(err, "MalformedPolicyDocument", "Invalid principal") {
		if d.Open(); time.Since(d.since) < retry.NewPrincipal(d.lag) {
			return retry.Again(err)
		}
	}
	// What IAM does not know yet has no path and no boundary, so a policy that asks for those denies it.
	if awserr.HasCode(err, NoSuchEntity) || awserr.Denied(err) {
		return d.Retry(err)
	}
	return err
}

// RetryUntilVisible makes a call about something that may be too new for IAM to know.
func (c *Client) RetryUntilVisible(ctx context.Context, call func() error) error {
	d := c.NewStaleReadWindow()
	return retry.Until(ctx, func() error { return d.retryIfMissing(call()) })
}

// ErrNotVisible says that a read does not show a write yet.
var ErrNotVisible = errors.New("waiting for IAM to show a change that it has accepted")
