// Package iamapi is the thin IAM client that the other IAM packages share.
package iamapi

import (
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/plan"
)

// IAM's error codes.
const (
	NoSuchEntity   = "NoSuchEntity"
	AlreadyExists  = "EntityAlreadyExists"
	LimitExceeded  = "LimitExceeded"
	DeleteConflict = "DeleteConflict"
)

// Client works on the IAM of the account that a request runs in.
type Client struct {
	API             *iam.Client
	Request         *plan.Request
	defaultBoundary string
	lag             time.Duration
}

// New returns a client for one request. If it changes access, the request's reply waits for IAM to propagate.
func New(env awsenv.Env, req *plan.Request) *Client {
	wait := &propagation{request: req, lag: env.Lag()}
	return &Client{
		API:             iam.NewFromConfig(env.AWS, iam.WithAPIOptions(wait.install)),
		Request:         req,
		defaultBoundary: env.Getenv("PERMISSIONS_BOUNDARY"),
		lag:             env.Lag(),
	}
}

// Optional is nil for the empty string, which IAM tells from an absent member.
func Optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// Wrap adds what was being done to an error, if there is one.
func Wrap(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err)
}
