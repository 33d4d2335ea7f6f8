package s3

import (
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/policy"
)

// Needs lists the permissions that a call takes.
func (s *Service) Needs(req *core.Request, call core.Call) []policy.Need {
	bucket := call.Member("Bucket")
	objectPath := bucket + "/" + call.Member("Key")
	switch call.Input.(type) {
	case *sdk.GetObjectInput, *sdk.HeadObjectInput:
		return s.ReadNeeds(req, objectPath)
	case *sdk.ListObjectsV2Input:
		return []policy.Need{need(req, "s3:ListBucket", bucket)}
	}
	needs := []policy.Need{need(req, call.Action, objectPath)}
	if call.Member("Tagging") != "" {
		needs = append(needs, need(req, "s3:PutObjectTagging", objectPath))
	}
	if call.Member("IfMatch") != "" {
		needs = append(needs, need(req, "s3:GetObject", objectPath))
	}
	return needs
}

// ReadNeeds lists what it takes to read an object. Only a caller that may list
// the bucket is told that one is missing.
func (s *Service) ReadNeeds(req *core.Request, objectPath string) []policy.Need {
	bucket, _, _ := strings.Cut(objectPath, "/")
	_, found := s.objects[objectPath]
	if !found && s.checkBucket(req, bucket) == nil {
		return s.ReadAndListNeeds(req, objectPath)
	}
	return s.getNeeds(req, bucket, objectPath)
}

// ReadAndListNeeds lists what it takes to read an object and to list its bucket.
func (s *Service) ReadAndListNeeds(req *core.Request, objectPath string) []policy.Need {
	bucket, _, _ := strings.Cut(objectPath, "/")
	return append(s.getNeeds(req, bucket, objectPath), need(req, "s3:ListBucket", bucket))
}

func (s *Service) getNeeds(req *core.Request, bucket, objectPath string) []policy.Need {
	return append(s.keys.Needs(req, bucket, "s3", "kms:Decrypt"), need(req, "s3:GetObject", objectPath))
}

func need(req *core.Request, action, bucketOrObject string) policy.Need {
	return policy.Need{Action: action, Resource: "arn:" + req.Options.Partition + ":s3:::" + bucketOrObject}
}
