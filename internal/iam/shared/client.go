// Package shared brings IAM roles, managed policies and attachments in line
// with a declaration.
//
// IAM is global, has no conditional writes, and serves reads from replicas that
// lag. What makes concurrent changes safe here is one assumption: a read that
// shows a write to a role or policy also shows the earlier writes to it. So a
// writer announces itself, reads until it sees its own announcement, and then
// knows of everyone who announced before.
package shared

import (
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/plan"
)

// Client works on shared roles and policies for one request.
type Client struct {
	*iamapi.Client
	req *plan.Request
	ssm *ssm.Client // for undo records
}

// New returns a client for one request.
func New(env awsenv.Env, req *plan.Request) *Client {
	return &Client{Client: iamapi.New(env, req), req: req, ssm: ssm.NewFromConfig(env.AWS)}
}
