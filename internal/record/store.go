package record

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/stackhand/stackhand/internal/base/bucket"
	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/ownership"
)

// BucketVariable names the install's bucket of records.
const BucketVariable = "RECORD_BUCKET"

// BucketParameter is the SSM parameter in which the provider's template gives that bucket's name.
func BucketParameter(prefix string) string { return "/stackhand/installs/" + prefix + "/record-bucket" }

// ExpiryTag is on each tombstone. The bucket's lifecycle rule deletes those after a day.
const ExpiryTag = "stackhand-tombstone=true"

// Store is one function's records. A function can write only its own, since
// whoever can write a record can have it repaired into existence.
type Store struct {
	bucket   bucket.Bucket
	function string
}

// NewStore returns a function's records in the named bucket.
func NewStore(cfg aws.Config, bucketName, function string) Store {
	return Store{bucket: bucket.New(cfg, bucketName), function: function}
}

// Key is where an owner's record is: under the function and the stack's name, so that both can be listed.
func (s Store) Key(owner ownership.Owner) string {
	name := url.PathEscape(stored.Clip(owner.LogicalID)) + "-" + stored.HexDigest(owner.StackID+"|"+owner.LogicalID, 12)
	return s.stackPrefix(owner.StackName()) + name + ".json"
}

func (s Store) stackPrefix(stackName string) string {
	return s.function + "/" + url.PathEscape(stackName) + "/"
}

// Location names the function's records, as a policy would.
func (s Store) Location() string { return s.bucket.URL(s.function + "/*") }

// ErrDamaged is the error for a record that cannot be decoded, or cannot be true.
var ErrDamaged = errors.New("is damaged")

// Stored is a record, and how it stands in the bucket.
type Stored struct {
	Record
	object   bucket.Object
	original stored.Original
}

// Read returns the record under a key, which is empty if there is none. With
// ErrDamaged it is empty too, and saving it replaces the damaged one.
func (s Store) Read(ctx context.Context, key string) (Stored, error) {
	object, err := s.bucket.Get(ctx, key)
	if err != nil {
		return Stored{}, err
	}
	return s.decode(object)
}

func (s Store) decode(object bucket.Object) (Stored, error) {
	empty := Stored{object: bucket.Object{Key: object.Key, ETag: object.ETag}}
	if object.ETag == "" {
		return empty, nil
	}
	r := empty
	err := r.original.Decode(object.Body, &r.Record)
	if err == nil {
		err = s.check(&r.Record, object.Key, time.Now())
	}
	if err != nil {
		detail := strings.TrimPrefix(err.Error(), "json: ")
		return empty, fmt.Errorf("the record %s %w: %s", s.bucket.URL(object.Key), ErrDamaged, detail)
	}
	return r, nil
}

// MaxSkew is how far ahead of the function's clock a time may be. S3 allows a signature as much.
const MaxSkew = 15 * time.Minute

// check finds what is valid JSON and still no use. A time in the future would hold up every request until then.
func (s Store) check(r *Record, key string, now time.Time) error {
	signedLater := func(req Request) bool { return req.Signed.After(now.Add(MaxSkew)) }
	switch {
	case r.Format < 1 || r.StackID == "" || len(r.Requests) == 0:
		return errors.New("it lacks its format, its stack or its requests")
	case s.Key(ownership.Owner{StackID: r.StackID, LogicalID: r.LogicalID}) != key:
		return errors.New("it is another resource's")
	case slices.ContainsFunc(r.Requests, signedLater):
		return errors.New("it has a request from the future")
	case r.Running(now.Add(2 * LeaseLength)):
		return errors.New("its lease is longer than any that is given")
	}
	return nil
}

// save writes a record, and returns the bucket's object as it now is. With
// bucket.ErrChanged, that is what another writer left.
func (s Store) save(ctx context.Context, r Stored) (bucket.Object, error) {
	body, err := r.original.Encode(r.Record)
	if err != nil {
		return bucket.Object{}, err
	}
	object := bucket.Object{Key: r.object.Key, ETag: r.object.ETag, Body: body}
	if r.Expires() {
		object.Tagging = ExpiryTag
	}
	return s.bucket.Put(ctx, object)
}
