// Package s3 is the sandbox's S3, with conditional writes and buckets that keep to a Region.
package s3

import (
	"regexp"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/kms"
)

// Service is S3 in all Regions.
type Service struct {
	keys *kms.Keys
	// buckets has each bucket's Region. A bucket without one answers in every Region.
	buckets map[string]string
	objects map[string]object // by bucket/key
}

// New returns a service with no buckets.
func New(keys *kms.Keys) *Service {
	return &Service{keys: keys, buckets: map[string]string{}, objects: map[string]object{}}
}

// Describe adds the objects that hold sync state to a state.
func (s *Service) Describe(state core.State) {
	for objectPath := range s.objects {
		if strings.Contains(objectPath, "/state/") {
			state.Add("object "+objectPath, core.Traits{})
		}
	}
}

// PutBucket makes a bucket. With a Region, it redirects the callers in other Regions.
func (s *Service) PutBucket(region, name string) {
	s.buckets[name] = region
}

// Put stores an object at bucket/key, and makes the bucket if need be.
func (s *Service) Put(objectPath string, body []byte) {
	bucket, _, _ := strings.Cut(objectPath, "/")
	if _, exists := s.buckets[bucket]; !exists {
		s.PutBucket("", bucket)
	}
	s.objects[objectPath] = object{body: body, modified: time.Now()}
}

// Object returns the object at bucket/key. With an empty key it reports whether the bucket exists.
func (s *Service) Object(objectPath string) ([]byte, bool) {
	if bucket, key, hasSlash := strings.Cut(objectPath, "/"); hasSlash && key == "" {
		_, exists := s.buckets[bucket]
		return nil, exists
	}
	o, found := s.objects[objectPath]
	return o.body, found
}

var (
	pathStyleAddress = regexp.MustCompile(`^(?:s3://|https://s3[\w.-]*\.amazonaws\.com(?:\.cn)?/)(.+)$`)
	hostStyleAddress = regexp.MustCompile(`^https://([^/]+)\.s3[\w.-]*\.amazonaws\.com(?:\.cn)?(/.+)$`)
)

// ObjectPath is the bucket/key of an s3:// or https:// address, or empty.
func ObjectPath(address string) string {
	if match := pathStyleAddress.FindStringSubmatch(address); match != nil {
		return match[1]
	}
	if match := hostStyleAddress.FindStringSubmatch(address); match != nil {
		return match[1] + match[2]
	}
	return ""
}
