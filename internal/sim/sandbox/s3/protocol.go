package s3

import (
	"bytes"
	"encoding/xml"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/wire"
)

// Protocol is S3's own, with the bucket in the path.
func (s *Service) Protocol() wire.Protocol {
	return protocol{service: s}
}

type protocol struct {
	service *Service
}

func (p protocol) List() []wire.Operation {
	return []wire.Operation{
		wire.Op(p.service.listObjects),
		wire.Op(p.service.getObject),
		wire.Op(p.service.headObject),
		wire.Op(p.service.deleteObject),
		wire.Op(p.service.putObject),
	}
}

func (p protocol) Decode(r *http.Request, body []byte) (wire.Operation, any, error) {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	query := r.URL.Query()
	query.Del("x-id")
	ifMatch := core.NilIfZero(r.Header.Get("If-Match"))
	isListing := key == "" && query.Get("list-type") == "2" && !query.Has("delimiter")
	isObject := key != "" && len(query) == 0
	switch {
	case isListing && r.Method == http.MethodGet:
		return wire.Op(p.service.listObjects), listInput(bucket, query), nil
	case isObject && r.Method == http.MethodGet:
		return wire.Op(p.service.getObject), &sdk.GetObjectInput{Bucket: &bucket, Key: &key, IfMatch: ifMatch}, nil
	case isObject && r.Method == http.MethodHead:
		return wire.Op(p.service.headObject), &sdk.HeadObjectInput{Bucket: &bucket, Key: &key, IfMatch: ifMatch}, nil
	case isObject && r.Method == http.MethodDelete:
		input := &sdk.DeleteObjectInput{Bucket: &bucket, Key: &key, IfMatch: ifMatch}
		return wire.Op(p.service.deleteObject), input, nil
	case isObject && r.Method == http.MethodPut && r.Header.Get("X-Amz-Trailer") == "":
		return wire.Op(p.service.putObject), putInput(bucket, key, r.Header, body), nil
	}
	return wire.Operation{}, nil, wire.UnknownOperation(r.Method + " " + r.URL.RequestURI())
}

func listInput(bucket string, query url.Values) *sdk.ListObjectsV2Input {
	asked, _ := strconv.ParseInt(query.Get("max-keys"), 10, 32)
	return &sdk.ListObjectsV2Input{
		Bucket:            &bucket,
		Prefix:            core.NilIfZero(query.Get("prefix")),
		MaxKeys:           core.NilIfZero(int32(asked)),
		StartAfter:        core.NilIfZero(query.Get("start-after")),
		ContinuationToken: core.NilIfZero(query.Get("continuation-token")),
	}
}

func putInput(bucket, key string, header http.Header, body []byte) *sdk.PutObjectInput {
	return &sdk.PutObjectInput{
		Bucket:               &bucket,
		Key:                  &key,
		Tagging:              core.NilIfZero(header.Get("X-Amz-Tagging")),
		IfMatch:              core.NilIfZero(header.Get("If-Match")),
		IfNoneMatch:          core.NilIfZero(header.Get("If-None-Match")),
		Body:                 bytes.NewReader(body),
		ContentLength:        new(int64(len(body))),
		ContentType:          core.NilIfZero(header.Get("Content-Type")),
		ServerSideEncryption: types.ServerSideEncryption(header.Get("X-Amz-Server-Side-Encryption")),
	}
}

type listResult struct {
	XMLName               xml.Name `xml:"ListBucketResult"`
	IsTruncated           *bool
	KeyCount              int
	NextContinuationToken *string
	Contents              []types.Object
}

func (protocol) Encode(_ string, output any) wire.Response {
	switch out := output.(type) {
	case *sdk.GetObjectOutput:
		body, _ := io.ReadAll(out.Body)
		return objectResponse(body, out.ETag, out.LastModified)
	case *sdk.HeadObjectOutput:
		response := objectResponse(nil, out.ETag, out.LastModified)
		response.Header.Set("Content-Length", strconv.FormatInt(*out.ContentLength, 10))
		return response
	case *sdk.PutObjectOutput:
		return objectResponse(nil, out.ETag, nil)
	case *sdk.ListObjectsV2Output:
		body, _ := xml.Marshal(listResult{
			IsTruncated:           out.IsTruncated,
			KeyCount:              len(out.Contents),
			NextContinuationToken: out.NextContinuationToken,
			Contents:              out.Contents,
		})
		return wire.NewResponse(http.StatusOK, "application/xml", body)
	}
	return wire.Response{Status: http.StatusNoContent, Header: http.Header{}}
}

func objectResponse(body []byte, etag *string, modified *time.Time) wire.Response {
	response := wire.NewResponse(http.StatusOK, "binary/octet-stream", body)
	response.Header.Set("ETag", *etag)
	if modified != nil {
		response.Header.Set("Last-Modified", modified.UTC().Format(http.TimeFormat))
	}
	return response
}

type errorResult struct {
	XMLName xml.Name `xml:"Error"`
	Code    string
	Message string
}

func (protocol) EncodeError(e *core.Error) wire.Response {
	body, _ := xml.Marshal(errorResult{Code: e.Code, Message: e.Message})
	response := wire.NewResponse(e.Status, "application/xml", body)
	if region, redirected := strings.CutPrefix(e.Message, redirectMessage); redirected {
		response.Header.Set("X-Amz-Bucket-Region", region)
	}
	return response
}
