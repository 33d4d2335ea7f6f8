package s3

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

const (
	maxKeyLength = 1024
	maxKeys      = 1000

	// redirectMessage is followed by the bucket's Region.
	redirectMessage = "The bucket must be addressed using the endpoint of "
)

var (
	errNoSuchKey    = core.Refuse(http.StatusNotFound, "NoSuchKey", "The specified key does not exist.")
	errPrecondition = core.Refuse(http.StatusPreconditionFailed, "PreconditionFailed",
		"At least one of the pre-conditions you specified did not hold")
)

type object struct {
	body     []byte
	modified time.Time
	tags     map[string]string
}

func (o object) etag() *string { return new(fmt.Sprintf(`"%x"`, md5.Sum(o.body))) }

func (o object) matches(etag string) bool {
	return etag == "*" || strings.Trim(etag, `"`) == strings.Trim(*o.etag(), `"`)
}

func (s *Service) checkBucket(req *core.Request, name string) error {
	region, exists := s.buckets[name]
	if !exists {
		return core.Refuse(http.StatusNotFound, "NoSuchBucket", "The specified bucket does not exist")
	}
	if region != "" && region != req.Region {
		return core.Refuse(http.StatusMovedPermanently, "PermanentRedirect", "%s%s", redirectMessage, region)
	}
	return nil
}

// find returns an object that exists and meets the If-Match condition, if there is one.
func (s *Service) find(req *core.Request, bucket, key string, ifMatch *string) (object, error) {
	if err := s.checkBucket(req, bucket); err != nil {
		return object{}, err
	}
	o, found := s.objects[bucket+"/"+key]
	if !found {
		return object{}, errNoSuchKey
	}
	if ifMatch != nil && !o.matches(*ifMatch) {
		return object{}, errPrecondition
	}
	return o, nil
}

// checkWrite is like find, but only If-Match needs the object to exist.
func (s *Service) checkWrite(req *core.Request, bucket, key string, ifMatch *string) error {
	if ifMatch == nil {
		return s.checkBucket(req, bucket)
	}
	_, err := s.find(req, bucket, key, ifMatch)
	return err
}

func (s *Service) getObject(req *core.Request, in *sdk.GetObjectInput) (*sdk.GetObjectOutput, error) {
	o, err := s.find(req, *in.Bucket, *in.Key, in.IfMatch)
	if err != nil {
		return nil, err
	}
	body := io.NopCloser(bytes.NewReader(o.body))
	return &sdk.GetObjectOutput{Body: body, ETag: o.etag(), LastModified: &o.modified}, nil
}

func (s *Service) headObject(req *core.Request, in *sdk.HeadObjectInput) (*sdk.HeadObjectOutput, error) {
	o, err := s.find(req, *in.Bucket, *in.Key, in.IfMatch)
	if err != nil {
		// An answer to HEAD has no body, so the caller learns only the status.
		refusal := *core.AsError(err)
		refusal.Code = strings.ReplaceAll(http.StatusText(refusal.Status), " ", "")
		return nil, &refusal
	}
	return &sdk.HeadObjectOutput{ContentLength: new(int64(len(o.body))), ETag: o.etag(), LastModified: &o.modified}, nil
}

func (s *Service) putObject(req *core.Request, in *sdk.PutObjectInput) (*sdk.PutObjectOutput, error) {
	if len(*in.Key) > maxKeyLength {
		return nil, core.BadRequest("KeyTooLongError", "Your key is too long")
	}
	onlyIfAbsent := in.IfNoneMatch != nil
	if onlyIfAbsent && (*in.IfNoneMatch != "*" || in.IfMatch != nil) {
		return nil, core.Refuse(http.StatusNotImplemented, "NotImplemented",
			"A header you provided implies functionality that is not implemented")
	}
	tags, err := parseTags(aws.ToString(in.Tagging))
	if err != nil {
		return nil, err
	}
	if err := s.checkWrite(req, *in.Bucket, *in.Key, in.IfMatch); err != nil {
		return nil, err
	}
	objectPath := *in.Bucket + "/" + *in.Key
	if _, exists := s.objects[objectPath]; exists && onlyIfAbsent {
		return nil, errPrecondition
	}
	o := object{body: make([]byte, *in.ContentLength), modified: req.Now, tags: tags}
	_, _ = in.Body.(io.ReaderAt).ReadAt(o.body, 0) // leaves the recorded input unread
	s.objects[objectPath] = o
	return &sdk.PutObjectOutput{ETag: o.etag()}, nil
}

func (s *Service) deleteObject(req *core.Request, in *sdk.DeleteObjectInput) (*sdk.DeleteObjectOutput, error) {
	if err := s.checkWrite(req, *in.Bucket, *in.Key, in.IfMatch); err != nil {
		return nil, err
	}
	delete(s.objects, *in.Bucket+"/"+*in.Key)
	return &sdk.DeleteObjectOutput{}, nil
}

func (s *Service) listObjects(req *core.Request, in *sdk.ListObjectsV2Input) (*sdk.ListObjectsV2Output, error) {
	if err := s.checkBucket(req, *in.Bucket); err != nil {
		return nil, err
	}
	// The token is a key and not an offset, so that a write between pages skips nothing.
	after := max(aws.ToString(in.StartAfter), aws.ToString(in.ContinuationToken))
	keys := s.keysAfter(*in.Bucket, aws.ToString(in.Prefix), after)
	asked := core.NilIfZero(min(aws.ToInt32(in.MaxKeys), maxKeys))
	page, more, err := core.Page(req, keys, nil, asked, core.PageSizes{Default: maxKeys, Max: maxKeys})
	if err != nil {
		return nil, err
	}
	out := &sdk.ListObjectsV2Output{IsTruncated: new(more != nil)}
	for _, key := range page {
		o := s.objects[*in.Bucket+"/"+key]
		out.Contents = append(out.Contents, types.Object{
			Key:          &key,
			ETag:         o.etag(),
			Size:         new(int64(len(o.body))),
			LastModified: new(o.modified.UTC()),
		})
	}
	if more != nil {
		out.NextContinuationToken = &page[len(page)-1]
	}
	return out, nil
}

func (s *Service) keysAfter(bucket, prefix, after string) []string {
	var keys []string
	for objectPath := range s.objects {
		key, inBucket := strings.CutPrefix(objectPath, bucket+"/")
		if inBucket && key > after && strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
