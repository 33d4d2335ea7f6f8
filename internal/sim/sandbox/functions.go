package sandbox

import (
	"context"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/sim/sandbox/lambda"
	"github.com/stackhand/stackhand/internal/sim/sandbox/reply"
)

// Function is a Lambda function.
type Function = lambda.Function

// Deploy installs a function and returns its ARN.
func (a *Account) Deploy(region, name string, f Function) string {
	a.core.Lock()
	defer a.core.Unlock()
	return a.lambda.Deploy(region, name, f)
}

// Invoke runs a function once and returns its result.
func (a *Account) Invoke(ctx context.Context, region, name string, payload []byte) ([]byte, error) {
	a.core.Lock()
	defer a.core.Unlock()
	return a.lambda.Invoke(ctx, region, name, payload)
}

// InvokeAsync queues an event as CloudFormation does. Lambda tries it three
// times, and then tells the function's on-failure destination.
func (a *Account) InvokeAsync(region, name string, payload []byte) error {
	a.core.Lock()
	defer a.core.Unlock()
	return a.lambda.InvokeAsync(region, name, payload)
}

// Idle returns when no asynchronous invocation is running or waiting to.
func (a *Account) Idle() { a.lambda.Wait() }

// ReplyURL presigns a URL for one request, as CloudFormation does.
func (a *Account) ReplyURL(region, stackID, logicalID, requestID string) string {
	a.core.Lock()
	defer a.core.Unlock()
	return a.endpoint + a.replies.Presign(a.adminRequest(region), stackID, logicalID, requestID)
}

// AwaitReply returns the first body that is PUT to a URL from ReplyURL.
func (a *Account) AwaitReply(ctx context.Context, address string) ([]byte, error) {
	select {
	case <-a.mailbox(address).Arrived:
		return a.Replies(address)[0], nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Replies returns every body that has been PUT to a URL from ReplyURL.
func (a *Account) Replies(address string) [][]byte {
	mailbox := a.mailbox(address)
	a.core.Lock()
	defer a.core.Unlock()
	return slices.Clone(mailbox.Bodies)
}

func (a *Account) mailbox(address string) *reply.Mailbox {
	a.core.Lock()
	defer a.core.Unlock()
	return a.replies.Mailbox(strings.TrimPrefix(address, a.endpoint))
}
