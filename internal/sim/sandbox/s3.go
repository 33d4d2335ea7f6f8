package sandbox

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// object is an object or, at "bucket/", the bucket itself.
type object struct {
	body     []byte
	modified time.Time
	region   string // of a bucket; without one it answers in every Region
}

func (o object) etag() *string { return new(fmt.Sprintf(`"%x"`, md5.Sum(o.body))) }

func (o object) matches(etag string) bool {
	return etag == "*" || strings.Trim(etag, `"`) == strings.Trim(*o.etag(), `"`)
}

// PutBucket makes a bucket that answers in every Region.
func (a *Account) PutBucket(name string) { a.PutBucketIn("", name) }

// PutBucketIn makes a bucket that redirects the callers in other Regions.
func (a *Account) PutBucketIn(region, name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.objects[name+"/"] = object{region: region}
}

// PutObject stores an object at bucket/key, and makes the bucket if need be.
func (a *Account) PutObject(path string, body []byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	bucket, _, _ := strings.Cut(path, "/")
	a.objects[bucket+"/"] = object{region: a.objects[bucket+"/"].region}
	a.objects[path] = object{body: body, modified: time.Now()}
}

// Object returns the object at bucket/key.
func (a *Account) Object(path string) ([]byte, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	o, found := a.objects[path]
	return o.body, found
}

// HasObject reports whether there is an object at bucket/key.
func (a *Account) HasObject(path string) bool {
	_, found := a.Object(path)
	return found
}

var (
	errNoSuchKey    = refuse(http.StatusNotFound, "NoSuchKey", "The specified key does not exist.")
	errPrecondition = refuse(http.StatusPreconditionFailed, "PreconditionFailed", "At least one of the pre-conditions you specified did not hold")
)

const bucketIsIn = "The bucket must be addressed using the endpoint of "

func (c *call) checkBucket(name *string) *Error {
	switch bucket, found := c.objects[*name+"/"]; {
	case !found:
		return refuse(http.StatusNotFound, "NoSuchBucket", "The specified bucket does not exist")
	case bucket.region != "" && bucket.region != c.in.name:
		return refuse(http.StatusMovedPermanently, "PermanentRedirect", "%s%s", bucketIsIn, bucket.region)
	}
	return nil
}

func (c *call) matchingObject(bucket, key, ifMatch *string) (object, *Error) {
	o, found := c.objects[*bucket+"/"+*key]
	switch refusal := c.checkBucket(bucket); {
	case refusal != nil:
		return o, refusal
	case !found:
		return o, errNoSuchKey
	case ifMatch != nil && !o.matches(*ifMatch):
		return o, errPrecondition
	}
	return o, nil
}

func (c *call) getObject(in *s3.GetObjectInput) (*s3.GetObjectOutput, error) {
	o, refusal := c.matchingObject(in.Bucket, in.Key, in.IfMatch)
	if refusal != nil {
		return nil, refusal
	}
	return &s3.GetObjectOutput{Body: io.NopCloser(bytes.NewReader(o.body)), ETag: o.etag(), LastModified: &o.modified}, nil
}

func (c *call) headObject(in *s3.HeadObjectInput) (*s3.HeadObjectOutput, error) {
	o, refusal := c.matchingObject(in.Bucket, in.Key, in.IfMatch)
	if refusal != nil {
		// An answer to HEAD has no body, so the caller learns only the status.
		return nil, &Error{refusal.Status, strings.ReplaceAll(http.StatusText(refusal.Status), " ", ""), refusal.Message}
	}
	return &s3.HeadObjectOutput{ContentLength: new(int64(len(o.body))), ETag: o.etag(), LastModified: &o.modified}, nil
}

func (c *call) putObject(in *s3.PutObjectInput) (*s3.PutObjectOutput, error) {
	_, refusal := c.matchingObject(in.Bucket, in.Key, in.IfMatch)
	switch {
	case len(*in.Key) > 1024:
		return nil, refuse(http.StatusBadRequest, "KeyTooLongError", "Your key is too long")
	case in.IfNoneMatch != nil && (*in.IfNoneMatch != "*" || in.IfMatch != nil):
		return nil, refuse(http.StatusNotImplemented, "NotImplemented", "A header you provided implies functionality that is not implemented")
	case refusal == nil && in.IfNoneMatch != nil:
		return nil, errPrecondition
	case refusal != nil && (refusal != errNoSuchKey || in.IfMatch != nil):
		return nil, refusal
	}
	o := object{body: make([]byte, *in.ContentLength), modified: c.now}
	_, _ = in.Body.(io.ReaderAt).ReadAt(o.body, 0) // leaves the recorded input unread
	c.objects[*in.Bucket+"/"+*in.Key] = o
	return &s3.PutObjectOutput{ETag: o.etag()}, nil
}

func (c *call) deleteObject(in *s3.DeleteObjectInput) (*s3.DeleteObjectOutput, error) {
	if _, refusal := c.matchingObject(in.Bucket, in.Key, in.IfMatch); refusal != nil && (refusal != errNoSuchKey || in.IfMatch != nil) {
		return nil, refusal
	}
	delete(c.objects, *in.Bucket+"/"+*in.Key)
	return &s3.DeleteObjectOutput{}, nil
}

func (c *call) listObjects(in *s3.ListObjectsV2Input) (*s3.ListObjectsV2Output, error) {
	if refusal := c.checkBucket(in.Bucket); refusal != nil {
		return nil, refusal
	}
	// The token is a key and not an offset, so that a write between pages skips nothing.
	after := max(val(in.StartAfter), val(in.ContinuationToken))
	var keys []string
	for path := range maps.Keys(c.objects) {
		if key, inside := strings.CutPrefix(path, *in.Bucket+"/"); inside && key > after && strings.HasPrefix(key, val(in.Prefix)) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	keys, more, err := page(c, keys, nil, opt(min(val(in.MaxKeys), 1000)), 1000, 1000)
	out := &s3.ListObjectsV2Output{IsTruncated: new(more != nil)}
	for _, key := range keys {
		o := c.objects[*in.Bucket+"/"+key]
		out.Contents = append(out.Contents, types.Object{Key: &key, ETag: o.etag(), Size: new(int64(len(o.body))), LastModified: new(o.modified.UTC())})
	}
	if more != nil {
		out.NextContinuationToken = &keys[len(keys)-1]
	}
	return out, err
}
