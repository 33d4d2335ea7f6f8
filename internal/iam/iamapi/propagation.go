package iamapi

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/stackhand/stackhand/internal/plan"
)

// accessWrites are the operations that change who may assume a role, or what it may do.
var accessWrites = []string{
	"CreateRole", "UpdateAssumeRolePolicy",
	"PutRolePermissionsBoundary", "DeleteRolePermissionsBoundary",
	"CreatePolicy", "CreatePolicyVersion", "SetDefaultPolicyVersion",
	"AttachRolePolicy", "DetachRolePolicy",
}

// propagation holds back the reply of a request that has changed access, until a lag
// after its last write. Other services refuse a role that IAM already shows, so there
// is nothing to poll. It watches the client's calls, so that no caller can forget it.
type propagation struct {
	request       *plan.Request
	lag           time.Duration
	changedAccess atomic.Bool
}

// install puts it inside the SDK's retries, since an attempt whose answer was lost may have been applied.
func (p *propagation) install(stack *middleware.Stack) error {
	return stack.Finalize.Add(middleware.FinalizeMiddlewareFunc("AwaitPropagation", p.watch), middleware.After)
}

func (p *propagation) watch(
	ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
) (middleware.FinalizeOutput, middleware.Metadata, error) {
	out, metadata, err := next.HandleFinalize(ctx, in)
	operation := awsmiddleware.GetOperationName(ctx)
	if isRead(operation) || wasRefused(err) {
		return out, metadata, err
	}
	if slices.Contains(accessWrites, operation) {
		p.changedAccess.Store(true)
	}
	if p.changedAccess.Load() {
		p.request.HoldReply(time.Now().Add(p.lag))
	}
	return out, metadata, err
}

func isRead(operation string) bool {
	return strings.HasPrefix(operation, "Get") || strings.HasPrefix(operation, "List")
}

// wasRefused reports whether an error proves that a call changed nothing.
func wasRefused(err error) bool {
	var response *smithyhttp.ResponseError
	if !errors.As(err, &response) {
		return false
	}
	status := response.HTTPStatusCode()
	return status >= http.StatusBadRequest && status < http.StatusInternalServerError
}

// AwaitNewRole holds back the reply of a request that relies on a role which
// someone else made less than a lag ago. For an older role it does nothing.
func (c *Client) AwaitNewRole(created time.Time) {
	if created.After(time.Now()) { // the two clocks disagree
		created = time.Now()
	}
	c.Request.HoldReply(created.Add(c.lag))
}
