package sandbox

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// ReplyAction names the PUT to a reply URL among the recorded calls.
const ReplyAction = "reply:Put"

const (
	replyBucket   = "cloudformation-custom-resource-response-"
	replyLifetime = 2 * time.Hour
)

// mailbox is the object behind one presigned reply URL.
type mailbox struct {
	expires time.Time
	bodies  [][]byte
	arrived chan struct{}
}

// ReplyURL presigns a URL for one request, as CloudFormation does.
func (a *Account) ReplyURL(region, stackID, logicalID, requestID string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	key := strings.ReplaceAll(url.QueryEscape(stackID+"|"+logicalID+"|"+requestID), "%2F", "/")
	uri := fmt.Sprintf("/%s%s/%s?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Date=%s&X-Amz-SignedHeaders=host&X-Amz-Expires=%.0f&X-Amz-Signature=5ec2e7%058x",
		replyBucket, strings.ReplaceAll(region, "-", ""), key, now.UTC().Format("20060102T150405Z"), replyLifetime.Seconds(), a.next())
	a.replies[uri] = &mailbox{expires: now.Add(replyLifetime), arrived: make(chan struct{})}
	return a.endpoint + uri
}

func (a *Account) mailbox(address string) *mailbox {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.replies[strings.TrimPrefix(address, a.endpoint)]
}

// AwaitReply returns the first body that is PUT to a URL from ReplyURL.
func (a *Account) AwaitReply(ctx context.Context, address string) ([]byte, error) {
	select {
	case <-a.mailbox(address).arrived:
		return a.Replies(address)[0], nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Replies returns every body that has been PUT to a URL from ReplyURL.
func (a *Account) Replies(address string) [][]byte {
	box := a.mailbox(address)
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(box.bodies)
}

// PutInput is the Input of a ReplyAction.
type PutInput struct {
	uri, contentType string
	chunked          bool
	Body             []byte
}

// replies is S3 as a presigned PUT meets it.
type replies struct{}

func init() { services["reply"] = replies{} }

func (replies) decode(r *http.Request, body []byte) (operation, any, *Error) {
	if r.Method != http.MethodPut {
		return operation{}, nil, badSignature()
	}
	return op((*call).putReply), &PutInput{r.URL.RequestURI(), r.Header.Get("Content-Type"), r.ContentLength != int64(len(body)), body}, nil
}

func (replies) encode(string, any) response   { return newResponse(http.StatusOK, "text/plain", nil) }
func (replies) encodeError(e *Error) response { return query{}.encodeError(e) }

func badSignature() *Error {
	return refuse(http.StatusForbidden, "SignatureDoesNotMatch", "The request signature we calculated does not match the signature you provided.")
}

func (c *call) putReply(in *PutInput) (*struct{}, error) {
	box := c.replies[in.uri]
	switch {
	case box == nil || in.contentType != "":
		return nil, badSignature()
	case in.chunked:
		return nil, refuse(http.StatusNotImplemented, "NotImplemented", "Transfer-Encoding is not implemented.")
	case c.now.After(box.expires):
		return nil, refuse(http.StatusForbidden, "AccessDenied", "Request has expired")
	}
	if box.bodies = append(box.bodies, in.Body); len(box.bodies) == 1 {
		close(box.arrived)
	}
	return &struct{}{}, nil
}
