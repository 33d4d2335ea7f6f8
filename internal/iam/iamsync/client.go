// Package iamsync brings IAM roles, managed policies and attachments in line
// with a declaration.
//
// IAM is global, has no conditional writes, and serves reads from replicas that
// lag. What makes concurrent changes safe here is one assumption: a read that
// shows a write to a role or policy also shows the earlier writes to it. So a
// writer announces itself, reads until it sees its own announcement, and then
// knows of everyone who announced before.
package iamsync

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/plan"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/stackhand/stackhand/internal/base/retry"
)

// IAM's error codes.
const (
	noSuchEntity   = "NoSuchEntity"
	alreadyExists  = "EntityAlreadyExists"
	limitExceeded  = "LimitExceeded"
	deleteConflict = "DeleteConflict"
)

// Client works on the IAM of the account that a request runs in.
type Client struct {
	api             *iam.Client
	req             *plan.Request
	ssm             *ssm.Client // for undo records
	defaultBoundary string
	lag             time.Duration
}

// New returns a client for one request.
func New(env awsenv.Env, req *plan.Request) *Client {
	return &Client{
		api: iam.NewFromConfig(env.AWS), ssm: ssm.NewFromConfig(env.AWS), req: req,
		defaultBoundary: env.Getenv("PERMISSIONS_BOUNDARY"), lag: env.Lag(),
	}
}

// doubt is for what a read seems to show but a stale replica would show as well:
// that something is missing, differs or is in the way. Such a finding is looked
// at again until it goes away, or has stood for longer than reads lag.
type doubt struct {
	lag   time.Duration
	since time.Time
}

func (c *Client) newDoubt() *doubt { return &doubt{lag: c.lag} }

func (d *doubt) lasts() bool {
	if d.since.IsZero() {
		d.since = time.Now()
	}
	return time.Since(d.since) < d.lag
}

// of marks a finding for another look while the doubt lasts.
func (d *doubt) of(finding error) error {
	if finding != nil && d.lasts() {
		return retry.Again(finding)
	}
	return finding
}

// gone is for a clean-up that finds nothing to do, which is success if it stays so.
func (d *doubt) gone() error {
	if d.lasts() {
		return retry.Again(errNotVisible)
	}
	return nil
}

// missing is of for the errors that say that something does not exist.
func (d *doubt) missing(err error) error {
	if awserr.Says(err, "MalformedPolicyDocument", "Invalid principal") {
		if d.lasts(); time.Since(d.since) < retry.NewPrincipal(d.lag) {
			return retry.Again(err)
		}
	}
	// What IAM does not know yet has no path and no boundary, so a policy that asks for those denies it.
	if awserr.HasCode(err, noSuchEntity) || awserr.Denied(err) {
		return d.of(err)
	}
	return err
}

// patiently makes a call about something that may be too new for IAM to know.
func (c *Client) patiently(ctx context.Context, call func() error) error {
	d := c.newDoubt()
	return retry.Until(ctx, func() error { return d.missing(call()) })
}

// ARNOfPolicy is where a policy of this path and name would be.
func ARNOfPolicy(req *plan.Request, path, name string) string {
	return fmt.Sprintf("arn:%s:iam::%s:policy%s%s", req.Partition, req.Account, path, name)
}

// boundaryARN resolves a boundary given by ARN or by name. Empty stands for the
// function's default, if it has one.
func (c *Client) boundaryARN(given string) string {
	if given == "" {
		given = c.defaultBoundary
	}
	if given == "" || strings.HasPrefix(given, "arn:") {
		return given
	}
	return ARNOfPolicy(c.req, "/", strings.TrimPrefix(given, "/"))
}

var errNotVisible = errors.New("waiting for IAM to show a change that it has accepted")

// optional is nil for the empty string, which IAM tells from an absent member.
func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// wrap adds what was being done to an error, if there is one.
func wrap(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err)
}
