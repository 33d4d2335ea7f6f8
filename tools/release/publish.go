package release

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/source"
	"github.com/stackhand/stackhand/tools/flatten"
)

var (
	bucketPrefix = regexp.MustCompile(`^` + flatten.BucketPattern + `$`)
	regionName   = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)
)

// Buckets are the code buckets, one in each Region.
type Buckets struct {
	Prefix  string
	Regions []string
}

// Check fails if the buckets cannot exist.
func (b Buckets) Check() error {
	if b.Prefix == "" || len(b.Regions) == 0 {
		return errors.New("say where to publish: " +
			"make publish BUCKET_PREFIX=acme-stackhand REGIONS=us-east-1,eu-west-1")
	}
	if !bucketPrefix.MatchString(b.Prefix) {
		return fmt.Errorf("BUCKET_PREFIX %q cannot begin a bucket's name: "+
			"use up to 47 lower-case letters, digits and hyphens", b.Prefix)
	}
	for _, region := range b.Regions {
		if !regionName.MatchString(region) {
			return fmt.Errorf("%q in REGIONS is not a Region: write it like eu-west-1", region)
		}
	}
	return nil
}

// In names a Region's bucket.
func (b Buckets) In(region string) string { return b.Prefix + "-" + region }

// Publish uploads what each bucket lacks, and returns the template's URL in the first Region.
func (r Release) Publish(ctx context.Context, cfg aws.Config, to Buckets, log io.Writer) (string, error) {
	if err := to.Check(); err != nil {
		return "", err
	}
	var zips []Object
	for _, f := range r.Functions {
		zips = append(zips, f.Object)
	}
	// No template is there to deploy until every Region has its code.
	if err := to.uploadEverywhere(ctx, cfg, zips, log); err != nil {
		return "", err
	}
	if err := to.uploadEverywhere(ctx, cfg, []Object{r.Template}, log); err != nil {
		return "", err
	}
	region := to.Regions[0]
	bucket := s3.EndpointParameters{Region: &region, Bucket: new(to.In(region))}
	endpoint, err := s3.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, bucket)
	if err != nil {
		return "", fmt.Errorf("cannot find S3's address in %s: %w", region, err)
	}
	return endpoint.URI.String() + "/" + r.Template.Key, nil
}

func (b Buckets) uploadEverywhere(ctx context.Context, cfg aws.Config, objects []Object, log io.Writer) error {
	for _, region := range b.Regions {
		cfg.Region = region
		client := source.S3Client(cfg)
		for _, o := range objects {
			if err := uploadIfMissing(ctx, client, b.In(region), o, log); err != nil {
				return err
			}
		}
	}
	return nil
}

func uploadIfMissing(ctx context.Context, client *s3.Client, bucket string, o Object, log io.Writer) error {
	outcome := "present"
	_, err := client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &bucket, Key: &o.Key})
	if awserr.HasCode(err, "NotFound", "NoSuchBucket") {
		outcome = "uploaded"
		_, err = client.PutObject(ctx, &s3.PutObjectInput{Bucket: &bucket, Key: &o.Key, Body: bytes.NewReader(o.Body)})
	}
	region := client.Options().Region
	switch {
	case awserr.HasCode(err, "NoSuchBucket"):
		return fmt.Errorf("the bucket %s does not exist: deploy templates/stacksets/code-bucket.yaml in %s",
			bucket, region)
	case err != nil:
		return fmt.Errorf("cannot publish s3://%s/%s: %w. Check that the bucket is in %s, "+
			"and that you have s3:ListBucket, s3:GetObject and s3:PutObject on it",
			bucket, o.Key, err, region)
	}
	fmt.Fprintf(log, "%-8s s3://%s/%s\n", outcome, bucket, o.Key)
	return nil
}
