package stacksync

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/pages"
	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/source"
)

// BucketVariable names the bucket for state and for large templates.
const BucketVariable = "TEMPLATE_BUCKET"

// BucketParameter is the SSM parameter in which the provider's template gives that bucket's name.
func BucketParameter(prefix string) string { return "/stackhand/installs/" + prefix + "/sync-bucket" }

const statePrefix = "state/"

// Store keeps each stack's State in an object. S3 reads are consistent and its
// writes can be conditional, which makes it a sound lock where SSM is not.
type Store struct {
	api    *s3.Client
	bucket string
}

// NewStore returns the store in a bucket.
func NewStore(env awsenv.Env, bucket string) (Store, error) {
	if bucket == "" {
		return Store{}, fmt.Errorf("the function's variable %s is not set", BucketVariable)
	}
	return Store{api: source.S3Client(env.AWS), bucket: bucket}, nil
}

// read returns a stack's record, which is empty if nothing is stored.
func (s Store) read(ctx context.Context, name string) (*record, error) {
	r := &record{State: State{Format: 1}, store: s, name: name, holder: rand.Text()}
	if err := s.download(ctx, r); awserr.Ignore(err, "NoSuchKey") != nil {
		return nil, fmt.Errorf("read s3://%s/%s: %w", s.bucket, *r.key(), err)
	}
	r.known = r.encode()
	return r, nil
}

func (s Store) download(ctx context.Context, into *record) error {
	out, err := s.api.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.bucket, Key: into.key()})
	if err != nil {
		return err
	}
	defer out.Body.Close()
	into.etag = *out.ETag
	into.raw, err = io.ReadAll(out.Body)
	if err != nil {
		return err
	}
	return json.Unmarshal(into.raw, &into.State)
}

// readAll reads every stack's state. One that cannot be read does not hide the others.
func (s Store) readAll(ctx context.Context) ([]*record, error) {
	listing := s3.NewListObjectsV2Paginator(s.api, &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: new(statePrefix)})
	objects, err := pages.All(ctx, listing, func(page *s3.ListObjectsV2Output) []types.Object { return page.Contents })
	if err != nil {
		return nil, fmt.Errorf("list the synced stacks in %s: %w", s.bucket, err)
	}
	records := make([]*record, len(objects))
	faults := make([]error, len(objects))
	err = together.Each(ctx, 16, objects, func(i int, o types.Object) error {
		name := strings.TrimSuffix(strings.TrimPrefix(*o.Key, statePrefix), ".json")
		records[i], faults[i] = s.read(ctx, name)
		return nil
	})
	records = slices.DeleteFunc(records, func(r *record) bool { return r == nil || r.etag == "" })
	return records, errors.Join(append(faults, err)...)
}

// Statuses reports every synced stack, by name.
func (s Store) Statuses(ctx context.Context) ([]Status, error) {
	records, err := s.readAll(ctx)
	statuses := []Status{}
	for _, r := range records {
		statuses = append(statuses, r.status(r.name, time.Now()))
	}
	return statuses, err
}

// putTemplate stores a template under its digest, and returns the URL that CloudFormation reads it from.
func (s Store) putTemplate(ctx context.Context, template []byte) (string, error) {
	key := "templates/" + stored.HexDigest(string(template), 16)
	_, err := s.api.PutObject(ctx, &s3.PutObjectInput{Bucket: &s.bucket, Key: &key, Body: bytes.NewReader(template)})
	if err != nil {
		return "", fmt.Errorf("upload the template to %s: %w", s.bucket, err)
	}
	where := s3.EndpointParameters{Bucket: &s.bucket, Region: new(s.api.Options().Region)}
	endpoint, err := s3.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, where)
	if err != nil {
		return "", err
	}
	return endpoint.URI.JoinPath(key).String(), nil
}
