package sandbox

import (
	"bytes"
	"encoding/xml"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

func init() { services["s3"] = restS3{} }

// restS3 is the protocol of S3, with the bucket in the path.
type restS3 struct{}

func (restS3) decode(r *http.Request, body []byte) (operation, any, *Error) {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	query, ifMatch := r.URL.Query(), opt(r.Header.Get("If-Match"))
	query.Del("x-id")
	switch {
	case key == "" && r.Method == http.MethodGet && query.Get("list-type") == "2" && !query.Has("delimiter"):
		most, _ := strconv.ParseInt(query.Get("max-keys"), 10, 32)
		return op((*call).listObjects), &s3.ListObjectsV2Input{
			Bucket: &bucket, Prefix: opt(query.Get("prefix")), MaxKeys: opt(int32(most)),
			StartAfter: opt(query.Get("start-after")), ContinuationToken: opt(query.Get("continuation-token")),
		}, nil
	case key == "" || len(query) > 0:
	case r.Method == http.MethodGet:
		return op((*call).getObject), &s3.GetObjectInput{Bucket: &bucket, Key: &key, IfMatch: ifMatch}, nil
	case r.Method == http.MethodHead:
		return op((*call).headObject), &s3.HeadObjectInput{Bucket: &bucket, Key: &key, IfMatch: ifMatch}, nil
	case r.Method == http.MethodDelete:
		return op((*call).deleteObject), &s3.DeleteObjectInput{Bucket: &bucket, Key: &key, IfMatch: ifMatch}, nil
	case r.Method == http.MethodPut && r.Header.Get("X-Amz-Trailer") == "":
		return op((*call).putObject), &s3.PutObjectInput{
			Bucket: &bucket, Key: &key, IfMatch: ifMatch, IfNoneMatch: opt(r.Header.Get("If-None-Match")),
			Body: bytes.NewReader(body), ContentLength: new(int64(len(body))), ContentType: opt(r.Header.Get("Content-Type")),
			ServerSideEncryption: types.ServerSideEncryption(r.Header.Get("X-Amz-Server-Side-Encryption")),
		}, nil
	}
	return operation{}, nil, unknownOperation(r.Method + " " + r.URL.RequestURI())
}

func (restS3) encode(_ string, output any) response {
	switch out := output.(type) {
	case *s3.GetObjectOutput:
		body, _ := io.ReadAll(out.Body)
		return objectResponse(body, out.ETag, out.LastModified)
	case *s3.HeadObjectOutput:
		answer := objectResponse(nil, out.ETag, out.LastModified)
		answer.header.Set("Content-Length", strconv.FormatInt(*out.ContentLength, 10))
		return answer
	case *s3.PutObjectOutput:
		return objectResponse(nil, out.ETag, nil)
	case *s3.ListObjectsV2Output:
		body, _ := xml.Marshal(struct {
			XMLName               xml.Name `xml:"ListBucketResult"`
			IsTruncated           *bool
			KeyCount              int
			NextContinuationToken *string
			Contents              []types.Object
		}{IsTruncated: out.IsTruncated, KeyCount: len(out.Contents), NextContinuationToken: out.NextContinuationToken, Contents: out.Contents})
		return newResponse(http.StatusOK, "application/xml", body)
	}
	return response{status: http.StatusNoContent, header: http.Header{}}
}

func objectResponse(body []byte, etag *string, modified *time.Time) response {
	answer := newResponse(http.StatusOK, "binary/octet-stream", body)
	answer.header.Set("ETag", *etag)
	if modified != nil {
		answer.header.Set("Last-Modified", modified.UTC().Format(http.TimeFormat))
	}
	return answer
}

func (restS3) encodeError(e *Error) response {
	body, _ := xml.Marshal(struct {
		XMLName       xml.Name `xml:"Error"`
		Code, Message string
	}{Code: e.Code, Message: e.Message})
	answer := newResponse(e.Status, "application/xml", body)
	if region, moved := strings.CutPrefix(e.Message, bucketIsIn); moved {
		answer.header.Set("X-Amz-Bucket-Region", region)
	}
	return answer
}
