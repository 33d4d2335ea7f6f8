// Package s3 reads a template from an S3 bucket.
package s3

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/bucket"
	"github.com/stackhand/stackhand/internal/source/fetch"
)

// Spec is a folder of a bucket. Its JSON is stored and digested.
type Spec struct {
	Bucket string `json:"bucket"`
	Prefix string `json:"prefix,omitempty"`
}

// Source is a template in a bucket. Its revision is the object's ETag.
type Source struct {
	cfg         aws.Config
	bucket, key string
}

// Open returns the source of the template at path. It makes no call.
func Open(env awsenv.Env, spec Spec, path string) *Source {
	key := strings.TrimPrefix(strings.Trim(spec.Prefix, "/")+"/"+path, "/")
	return &Source{cfg: env.AWS, bucket: spec.Bucket, key: key}
}

// Resolve names the present revision, without downloading it.
func (s *Source) Resolve(ctx context.Context) (revision string, err error) {
	err = s.callInBucketRegion(func(client *s3.Client) error {
		out, err := client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.bucket, Key: &s.key})
		if err != nil {
			return err
		}
		revision = etagRevision(out.ETag)
		return nil
	})
	return revision, s.explain(err)
}

// Fetch downloads the template as it is now.
func (s *Source) Fetch(ctx context.Context) (template []byte, revision string, err error) {
	err = s.callInBucketRegion(func(client *s3.Client) error {
		out, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.bucket, Key: &s.key},
			func(o *s3.Options) { o.DisableLogOutputChecksumValidationSkipped = true })
		if err != nil {
			return err
		}
		defer out.Body.Close()
		revision = etagRevision(out.ETag)
		template, err = fetch.ReadTemplate(ctx, out.Body)
		return err
	})
	return template, revision, s.explain(err)
}

func etagRevision(etag *string) string { return "etag:" + strings.Trim(aws.ToString(etag), `"`) }

// callInBucketRegion repeats a call if S3 says that the bucket is in another Region, and stays in that Region.
func (s *Source) callInBucketRegion(call func(*s3.Client) error) error {
	err := call(bucket.NewClient(s.cfg))
	region := bucketRegion(err)
	if region == "" || region == s.cfg.Region {
		return err
	}
	s.cfg.Region = region
	return call(bucket.NewClient(s.cfg))
}

// bucketRegion is the Region that S3 names in an error's response, if any.
func bucketRegion(err error) string {
	failure, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || failure.Response == nil || failure.Response.Response == nil {
		return ""
	}
	return failure.Response.Header.Get("X-Amz-Bucket-Region")
}

// explain adds the object's address to an error and, where it can, what to do.
func (s *Source) explain(err error) error {
	if err == nil {
		return nil
	}
	advice := ""
	if answer, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		switch answer.HTTPStatusCode() {
		case http.StatusNotFound:
			advice = "there is no such object; upload it, or correct Bucket, Prefix or TemplatePath: "
		case http.StatusForbidden:
			advice = "access was denied; check that the object exists and that s3:GetObject is allowed on it: "
		}
	}
	return fmt.Errorf("reading s3://%s/%s: %s%w", s.bucket, s.key, advice, err)
}
