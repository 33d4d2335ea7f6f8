package sandbox_test

import (
	"io"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

func TestS3HoldsWritesToTheirConditionsAndListsInPages(t *testing.T) {
	a, ctx, bucket := sandbox.New(sandbox.Options{PageSize: 2}), t.Context(), new("bucket")
	client := s3.NewFromConfig(a.Config("us-east-1", "role"), func(o *s3.Options) { o.UsePathStyle = true })
	put := func(key, body string, ifMatch, ifNoneMatch *string) error {
		_, err := client.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: &key, Body: strings.NewReader(body), IfMatch: ifMatch, IfNoneMatch: ifNoneMatch})
		return err
	}
	assert.ErrorContains(t, put("a b", "1", nil, nil), "NoSuchBucket")
	a.PutBucket(*bucket)
	assert.ErrorContains(t, put("a b", "1", new("x"), nil), "NoSuchKey")
	require.NoError(t, put("a b", "1", nil, new("*")))
	assert.ErrorContains(t, put("a b", "2", nil, new("*")), "PreconditionFailed")
	head, err := client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: bucket, Key: new("a b")})
	require.NoError(t, err)
	assert.Equal(t, `"c4ca4238a0b923820dcc509a6f75849b"`, *head.ETag)
	require.NoError(t, put("a b", "2", head.ETag, nil))
	assert.ErrorContains(t, put("a b", "3", head.ETag, nil), "PreconditionFailed")
	got, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: bucket, Key: new("a b")})
	require.NoError(t, err)
	body, _ := io.ReadAll(got.Body)
	assert.Equal(t, "2", string(body))

	for _, key := range []string{"b", "c", "d"} {
		a.PutObject("bucket/"+key, nil)
	}
	_, err = client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: bucket, Key: new("c")})
	require.NoError(t, err)
	var keys []string
	for pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: bucket}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		require.NoError(t, err)
		for _, o := range page.Contents {
			keys = append(keys, *o.Key)
		}
	}
	assert.Equal(t, []string{"a b", "b", "d"}, keys)
	assert.Equal(t, "s3:PutObject", a.TakeCalls()[0].Action)
}
