package stacksync

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/stackhand/stackhand/internal/base/pages"
	"github.com/stackhand/stackhand/internal/base/retry"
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
	return Store{source.S3Client(env.AWS), bucket}, nil
}

// record is a State, and how it stands in the store.
type record struct {
	State
	store Store
	name  string

	etag   string // empty if there is no object
	raw    []byte // as it was read, with any fields of later releases
	known  []byte // State, as it was last read or written
	holder string
	// scheduled syncs yield to requests, and leave waiting for other stacks to the next tick.
	scheduled bool
}

func (s Store) read(ctx context.Context, name string) (*record, error) {
	r := &record{State: State{Format: 1}, store: s, name: name, holder: rand.Text()}
	out, err := s.api.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.bucket, Key: r.key()})
	if err == nil {
		defer out.Body.Close()
		if r.raw, err = io.ReadAll(out.Body); err == nil {
			r.etag, err = *out.ETag, json.Unmarshal(r.raw, &r.State)
		}
	}
	if awserr.Ignore(err, "NoSuchKey") != nil {
		return nil, fmt.Errorf("read s3://%s/%s: %w", s.bucket, *r.key(), err)
	}
	r.known = r.encode()
	return r, nil
}

// readAll reads every stack's state. One that cannot be read does not hide the others.
func (s Store) readAll(ctx context.Context) ([]*record, error) {
	objects, err := pages.All(ctx, s3.NewListObjectsV2Paginator(s.api, &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: new(statePrefix)}),
		func(page *s3.ListObjectsV2Output) []types.Object { return page.Contents })
	if err != nil {
		return nil, fmt.Errorf("list the synced stacks in %s: %w", s.bucket, err)
	}
	records, faults := make([]*record, len(objects)), make([]error, len(objects))
	err = together.Each(ctx, 16, objects, func(i int, o types.Object) error {
		records[i], faults[i] = s.read(ctx, strings.TrimSuffix(strings.TrimPrefix(*o.Key, statePrefix), ".json"))
		return nil
	})
	return slices.DeleteFunc(records, func(r *record) bool { return r == nil || r.etag == "" }), errors.Join(append(faults, err)...)
}

// Statuses reports every synced stack, by name.
func (s Store) Statuses(ctx context.Context) ([]Status, error) {
	records, err := s.readAll(ctx)
	statuses := []Status{}
	for _, r := range records {
		statuses = append(statuses, r.status(r.name))
	}
	return statuses, err
}

func (r *record) key() *string { return new(statePrefix + r.name + ".json") }

func (r *record) encode() []byte {
	raw, _ := json.Marshal(r.State) // it always encodes
	return raw
}

// errTaken means that another sync has the stack. It comes marked by retry.Again.
var errTaken = errors.New("waiting for another sync of this stack to end")

// save writes the state if it has changed, unless someone else has written since it was read.
func (r *record) save(ctx context.Context) error {
	next := r.encode()
	if bytes.Equal(next, r.known) {
		return nil
	}
	body := stored.Carry(r.raw, r.known, next)
	in := &s3.PutObjectInput{Bucket: &r.store.bucket, Key: r.key(), Body: bytes.NewReader(body), ContentType: new("application/json")}
	if in.IfMatch = &r.etag; r.etag == "" {
		in.IfMatch, in.IfNoneMatch = nil, new("*")
	}
	out, err := r.store.api.PutObject(ctx, in)
	if awserr.HasCode(err, "PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey") {
		// The SDK resends a write whose answer was lost, and that one is refused.
		now, err := r.store.read(ctx, r.name)
		if err != nil || !bytes.Equal(now.raw, body) {
			return cmp.Or(err, retry.Again(errTaken))
		}
		out = &s3.PutObjectOutput{ETag: &now.etag}
	} else if err != nil {
		return fmt.Errorf("write s3://%s/%s: %w", r.store.bucket, *r.key(), err)
	}
	r.etag, r.raw, r.known = *out.ETag, body, next
	return nil
}

// hold saves the state, and keeps other syncs off the stack for at least d. The
// lease only spares them the trouble: one that goes on regardless fails to save.
func (r *record) hold(ctx context.Context, d time.Duration) error {
	if r.Holder != r.holder || time.Until(r.HeldUntil) < d {
		r.Holder, r.HeldUntil, r.Yields = r.holder, time.Now().Add(d+30*time.Second), r.scheduled
	}
	return r.save(ctx)
}

// release saves the state and lets go, even when time has run out.
func (r *record) release(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	r.Holder, r.HeldUntil, r.Yields = "", time.Time{}, false
	return r.save(ctx)
}

// remove deletes the state, which must be held.
func (r *record) remove(ctx context.Context) error {
	if _, err := r.store.api.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &r.store.bucket, Key: r.key()}); err != nil {
		return fmt.Errorf("delete s3://%s/%s: %w", r.store.bucket, *r.key(), err)
	}
	r.State, r.etag, r.raw = State{}, "", nil
	r.known = r.encode()
	return nil
}

// putTemplate stores a template under its digest, and returns the URL that CloudFormation reads it from.
func (s Store) putTemplate(ctx context.Context, template []byte) (string, error) {
	key := "templates/" + stored.HexDigest(string(template), 16)
	if _, err := s.api.PutObject(ctx, &s3.PutObjectInput{Bucket: &s.bucket, Key: &key, Body: bytes.NewReader(template)}); err != nil {
		return "", fmt.Errorf("upload the template to %s: %w", s.bucket, err)
	}
	endpoint, err := s3.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, s3.EndpointParameters{Bucket: &s.bucket, Region: new(s.api.Options().Region)})
	return endpoint.URI.JoinPath(key).String(), err
}
