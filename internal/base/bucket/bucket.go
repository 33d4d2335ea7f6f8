// Package bucket keeps small documents in S3. Its reads are consistent and its
// writes can be conditional, which makes it a sound lock where SSM is not.
package bucket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/pages"
)

// NewClient returns a client that also works with an endpoint that has no bucket host names.
func NewClient(cfg aws.Config) *s3.Client {
	return s3.NewFromConfig(cfg, func(o *s3.Options) { o.UsePathStyle = o.BaseEndpoint != nil })
}

// Bucket is one bucket of Stackhand's own.
type Bucket struct {
	API  *s3.Client
	Name string
}

// New returns the named bucket.
func New(cfg aws.Config, name string) Bucket {
	return Bucket{API: NewClient(cfg), Name: name}
}

// Object is a JSON document in a bucket.
type Object struct {
	Key  string
	Body []byte
	// ETag is that of the object as it was read. It is empty if there was none.
	ETag string
	// Tagging is the tags to write, as key=value.
	Tagging string
}

// URL names an object in messages.
func (b Bucket) URL(key string) string { return "s3://" + b.Name + "/" + key }

// Get reads an object. One that is missing comes back with only its key.
func (b Bucket) Get(ctx context.Context, key string) (Object, error) {
	out, err := b.API.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.Name, Key: &key})
	if awserr.HasCode(err, "NoSuchKey") {
		return Object{Key: key}, nil
	}
	if err != nil {
		return Object{}, fmt.Errorf("read %s: %w", b.URL(key), err)
	}
	defer out.Body.Close()
	body, err := io.ReadAll(out.Body)
	if err != nil {
		return Object{}, fmt.Errorf("read %s: %w", b.URL(key), err)
	}
	return Object{Key: key, Body: body, ETag: aws.ToString(out.ETag)}, nil
}

// ErrChanged means that someone else has written an object since it was read.
var ErrChanged = errors.New("it was changed meanwhile")

// Put writes an object unless it has changed since it was read, and returns it as
// it now is. With ErrChanged, that is what the other writer left.
func (b Bucket) Put(ctx context.Context, o Object) (Object, error) {
	in := &s3.PutObjectInput{
		Bucket:      &b.Name,
		Key:         &o.Key,
		Body:        bytes.NewReader(o.Body),
		ContentType: new("application/json"),
	}
	if o.ETag == "" {
		in.IfNoneMatch = new("*")
	} else {
		in.IfMatch = &o.ETag
	}
	if o.Tagging != "" {
		in.Tagging = &o.Tagging
	}
	out, err := b.API.PutObject(ctx, in)
	if err == nil {
		o.ETag = aws.ToString(out.ETag)
		return o, nil
	}
	if !awserr.HasCode(err, "PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey") {
		return Object{}, fmt.Errorf("write %s: %w", b.URL(o.Key), err)
	}

	// The SDK resends a write whose answer was lost, and that one is refused.
	now, err := b.Get(ctx, o.Key)
	if err != nil || bytes.Equal(now.Body, o.Body) {
		return now, err
	}
	return now, ErrChanged
}

// Keys lists the keys that begin with a prefix, in order.
func (b Bucket) Keys(ctx context.Context, prefix string) ([]string, error) {
	paginator := s3.NewListObjectsV2Paginator(b.API, &s3.ListObjectsV2Input{Bucket: &b.Name, Prefix: &prefix})
	objects, err := pages.All(ctx, paginator, func(page *s3.ListObjectsV2Output) []types.Object { return page.Contents })
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", b.URL(prefix), err)
	}
	keys := make([]string, len(objects))
	for i, o := range objects {
		keys[i] = aws.ToString(o.Key)
	}
	return keys, nil
}
