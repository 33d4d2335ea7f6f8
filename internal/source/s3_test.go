package source

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/source/fetch"
)

func TestS3(t *testing.T) {
	w := newWorld(t)
	s := Spec{S3: &S3{Bucket: "bucket", Prefix: "stacks/"}}
	_ = w.refuses(s, "s3://bucket/stacks/template.yaml: there is no such object")

	w.PutObject("bucket/stacks/template.yaml", []byte("1"))
	w.TakeCalls()
	w.gives(s, "1", "etag:c4ca4238a0b923820dcc509a6f75849b")
	calls := w.TakeCalls()
	require.Len(t, calls, 2)
	assert.Equal(t, "s3:HeadObject", calls[0].Action)

	w.PutBucketIn("eu-west-1", "bucket")
	w.gives(s, "1", "etag:c4ca4238a0b923820dcc509a6f75849b")

	w.PutObject("bucket/stacks/template.yaml", make([]byte, fetch.TemplateLimit+1))
	_ = w.refuses(s, "larger than the limit of 1 MB")

	w.Intercept(func(c sandbox.Call) sandbox.Fault { return sandbox.Fault{Refuse: sandbox.Denied(c)} })
	_ = w.refuses(s, "s3:GetObject is allowed")
	_ = w.refuses(Spec{Git: &Git{URL: "http://127.0.0.1:1/a", SecretARN: someSecret}}, "SourceSecretArns")
}
