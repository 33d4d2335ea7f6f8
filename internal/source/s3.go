package source

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awsenv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

type s3Source struct {
	cfg         aws.Config
	bucket, key string
}

func openS3(env awsenv.Env, s S3, path string) *s3Source {
	return &s3Source{env.AWS, s.Bucket, strings.TrimPrefix(strings.Trim(s.Prefix, "/")+"/"+path, "/")}
}

func etagRevision(etag *string) string { return "etag:" + strings.Trim(aws.ToString(etag), `"`) }

func (s *s3Source) Resolve(ctx context.Context) (revision string, err error) {
	err = s.call(func(client *s3.Client) error {
		out, err := client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.bucket, Key: &s.key})
		if err == nil {
			revision = etagRevision(out.ETag)
		}
		return err
	})
	return revision, err
}

func (s *s3Source) Fetch(ctx context.Context) (template []byte, revision string, err error) {
	err = s.call(func(client *s3.Client) error {
		out, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.bucket, Key: &s.key},
			func(o *s3.Options) { o.DisableLogOutputChecksumValidationSkipped = true })
		if err != nil {
			return err
		}
		defer out.Body.Close()
		revision = etagRevision(out.ETag)
		template, err = readTemplate(ctx, out.Body)
		return err
	})
	return template, revision, err
}

// call follows S3 to the bucket's Region, and explains what fails.
func (s *s3Source) call(try func(*s3.Client) error) error {
	err := try(S3Client(s.cfg))
	if answer, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && answer.Response != nil && answer.Response.Response != nil {
		if region := answer.Response.Header.Get("X-Amz-Bucket-Region"); region != "" && region != s.cfg.Region {
			s.cfg.Region = region
			err = try(S3Client(s.cfg))
		}
	}
	if err == nil {
		return nil
	}
	advice := ""
	if answer, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		switch answer.HTTPStatusCode() {
		case http.StatusNotFound:
			advice = "there is no such object; upload it, or correct Bucket, Prefix or TemplatePath: "
		case http.StatusForbidden:
			advice = "access was denied; check that the object exists and that the function has s3:GetObject on it: "
		}
	}
	return fmt.Errorf("reading s3://%s/%s: %s%w", s.bucket, s.key, advice, err)
}
