package awserr

import (
	"strings"
	"testing"

	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/assert"
)

func TestADenialNamesTheActionAsAPolicyDoes(t *testing.T) {
	for operation, action := range map[string]string{
		"ListObjectsV2": "s3:ListBucket",
		"ListBuckets":   "s3:ListAllMyBuckets",
		"HeadObject":    "s3:GetObject",
		"PutObject":     "s3:PutObject",
	} {
		denied := &smithy.GenericAPIError{Code: "AccessDenied", Message: "Access Denied"}
		text := Explain(&smithy.OperationError{ServiceID: "S3", OperationName: operation, Err: denied})
		assert.True(t, strings.HasSuffix(text, "policies allow "+action), text)
	}
}
