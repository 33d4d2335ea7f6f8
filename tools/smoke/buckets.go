package smoke

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/stackhand/stackhand/internal/base/pages"
	"github.com/stackhand/stackhand/internal/source"
)

// makeBucket makes the bucket for the code and for the template that is synced from S3.
func (r *run) makeBucket(ctx context.Context, name string) error {
	r.deleteLater("the buckets "+r.prefix+"-*", r.deleteBuckets)
	fmt.Fprintln(r.log, "create the bucket", name)
	client := source.S3Client(r.env.AWS)
	in := &s3.CreateBucketInput{Bucket: &name}
	if region := r.env.AWS.Region; region != "us-east-1" { // S3 refuses that one as a LocationConstraint
		in.CreateBucketConfiguration = &types.CreateBucketConfiguration{
			LocationConstraint: types.BucketLocationConstraint(region),
		}
	}
	if _, err := client.CreateBucket(ctx, in); err != nil {
		return fmt.Errorf("create the bucket %s: %w", name, err)
	}
	template := &s3.PutObjectInput{Bucket: &name, Key: new("queues/template.yaml"), Body: strings.NewReader(queues)}
	if _, err := client.PutObject(ctx, template); err != nil {
		return fmt.Errorf("create the bucket %s: %w", name, err)
	}
	return nil
}

// deleteBuckets also finds the buckets that the provider retains, since
// CloudFormation names them after the stack.
func (r *run) deleteBuckets(ctx context.Context) error {
	client := source.S3Client(r.env.AWS)
	paginator := s3.NewListBucketsPaginator(client, &s3.ListBucketsInput{Prefix: new(r.prefix + "-")})
	buckets, err := pages.All(ctx, paginator, func(page *s3.ListBucketsOutput) []types.Bucket { return page.Buckets })
	if err != nil {
		return err
	}
	for _, bucket := range buckets {
		if !strings.HasPrefix(*bucket.Name, r.prefix+"-") { // not every S3 applies the filter
			continue
		}
		if err := deleteBucket(ctx, client, bucket.Name); err != nil {
			return fmt.Errorf("%s: %w", *bucket.Name, err)
		}
	}
	return nil
}

func deleteBucket(ctx context.Context, client *s3.Client, name *string) error {
	objects, err := pages.All(ctx, s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: name}),
		func(page *s3.ListObjectsV2Output) []types.Object { return page.Contents })
	if err != nil {
		return err
	}
	for _, object := range objects {
		if _, err := client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: name, Key: object.Key}); err != nil {
			return err
		}
	}
	_, err = client.DeleteBucket(ctx, &s3.DeleteBucketInput{Bucket: name})
	return err
}
