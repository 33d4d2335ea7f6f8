// Package reply is the bucket behind CloudFormation's presigned reply URLs. It
// is as particular about a PUT as S3 is.
package reply

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/policy"
	"github.com/stackhand/stackhand/internal/sim/sandbox/wire"
)

const (
	bucketPrefix = "/cloudformation-custom-resource-response-"
	urlLifetime  = 2 * time.Hour
)

// Service holds the replies of all Regions.
type Service struct {
	mailboxes map[string]*Mailbox // by path and query
}

// Mailbox is the object behind one presigned URL.
type Mailbox struct {
	Bodies  [][]byte      // all that have been PUT
	Arrived chan struct{} // closed by the first
	expires time.Time
}

// PutInput is the input of a PUT to a reply URL.
type PutInput struct {
	Body []byte

	uri         string
	contentType string
	chunked     bool
}

// New returns a service that has presigned nothing.
func New() *Service {
	return &Service{mailboxes: map[string]*Mailbox{}}
}

// Serves reports whether a request is for a reply URL.
func Serves(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, bucketPrefix)
}

// Protocol lists the operations.
func (s *Service) Protocol() wire.Protocol {
	return protocol{put: wire.Op(s.put)}
}

// Needs is empty, since the URL carries its own permission.
func (*Service) Needs(*core.Request, core.Call) []policy.Need { return nil }

// Presign opens a mailbox for one request, and returns its path and query.
func (s *Service) Presign(req *core.Request, stackID, logicalID, requestID string) string {
	bucket := bucketPrefix + strings.ReplaceAll(req.Region, "-", "")
	key := strings.ReplaceAll(url.QueryEscape(stackID+"|"+logicalID+"|"+requestID), "%2F", "/")
	query := []string{
		"X-Amz-Algorithm=AWS4-HMAC-SHA256",
		"X-Amz-Date=" + req.Now.UTC().Format("20060102T150405Z"),
		"X-Amz-SignedHeaders=host",
		fmt.Sprintf("X-Amz-Expires=%.0f", urlLifetime.Seconds()),
		fmt.Sprintf("X-Amz-Signature=5ec2e7%058x", req.NextSerial()),
	}
	uri := bucket + "/" + key + "?" + strings.Join(query, "&")
	s.mailboxes[uri] = &Mailbox{Arrived: make(chan struct{}), expires: req.Now.Add(urlLifetime)}
	return uri
}

// Mailbox finds what Presign opened.
func (s *Service) Mailbox(uri string) *Mailbox {
	return s.mailboxes[uri]
}

func (s *Service) put(req *core.Request, in *PutInput) (*struct{}, error) {
	mailbox := s.mailboxes[in.uri]
	switch {
	case mailbox == nil || in.contentType != "":
		return nil, badSignature()
	case in.chunked:
		return nil, core.Refuse(http.StatusNotImplemented, "NotImplemented", "Transfer-Encoding is not implemented.")
	case req.Now.After(mailbox.expires):
		return nil, core.Refuse(http.StatusForbidden, "AccessDenied", "Request has expired")
	}
	mailbox.Bodies = append(mailbox.Bodies, in.Body)
	if len(mailbox.Bodies) == 1 {
		close(mailbox.Arrived)
	}
	return &struct{}{}, nil
}

func badSignature() error {
	return core.Refuse(http.StatusForbidden, "SignatureDoesNotMatch",
		"The request signature we calculated does not match the signature you provided.")
}

type protocol struct {
	put wire.Operation
}

func (p protocol) Decode(r *http.Request, body []byte) (wire.Operation, any, error) {
	if r.Method != http.MethodPut {
		return wire.Operation{}, nil, badSignature()
	}
	return p.put, &PutInput{
		Body:        body,
		uri:         r.URL.RequestURI(),
		contentType: r.Header.Get("Content-Type"),
		chunked:     r.ContentLength != int64(len(body)),
	}, nil
}

func (protocol) Encode(string, any) wire.Response {
	return wire.NewResponse(http.StatusOK, "text/plain", nil)
}

func (protocol) EncodeError(e *core.Error) wire.Response {
	return wire.Query{}.EncodeError(e)
}
