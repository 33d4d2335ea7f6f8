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

func newS3Client(account *sandbox.Account) *s3.Client {
	return s3.NewFromConfig(account.Config("us-east-1", "role"), func(o *s3.Options) { o.UsePathStyle = true })
}

func TestS3HoldsWritesToTheirConditions(t *testing.T) {
	account := sandbox.New(sandbox.Options{})
	client := newS3Client(account)
	bucket := new("bucket")
	key := new("a b")
	put := func(body string, conditions s3.PutObjectInput) error {
		return errorOf(client.PutObject(t.Context(), &s3.PutObjectInput{
			Bucket:      bucket,
			Key:         key,
			Body:        strings.NewReader(body),
			IfMatch:     conditions.IfMatch,
			IfNoneMatch: conditions.IfNoneMatch,
		}))
	}

	assert.False(t, account.HasObject("bucket/"))
	assert.ErrorContains(t, put("1", s3.PutObjectInput{}), "NoSuchBucket")
	account.PutBucket(*bucket)
	assert.True(t, account.HasObject("bucket/"))
	assert.ErrorContains(t, put("1", s3.PutObjectInput{IfMatch: new("x")}), "NoSuchKey")

	ifAbsent := s3.PutObjectInput{IfNoneMatch: new("*")}
	require.NoError(t, put("1", ifAbsent))
	assert.ErrorContains(t, put("2", ifAbsent), "PreconditionFailed")

	head, err := client.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: bucket, Key: key})
	require.NoError(t, err)
	assert.Equal(t, `"c4ca4238a0b923820dcc509a6f75849b"`, *head.ETag)
	ifUnchanged := s3.PutObjectInput{IfMatch: head.ETag}
	require.NoError(t, put("2", ifUnchanged))
	assert.ErrorContains(t, put("3", ifUnchanged), "PreconditionFailed")

	got, err := client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: bucket, Key: key})
	require.NoError(t, err)
	body, err := io.ReadAll(got.Body)
	require.NoError(t, err)
	assert.Equal(t, "2", string(body))
	assert.Equal(t, "s3:PutObject", account.TakeCalls()[0].Action)
}

func TestS3ListsInPages(t *testing.T) {
	account := sandbox.New(sandbox.Options{PageSize: 2})
	client := newS3Client(account)
	bucket := new("bucket")
	for _, key := range []string{"a b", "b", "c", "d"} {
		account.PutObject("bucket/"+key, nil)
	}
	_, err := client.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: bucket, Key: new("c")})
	require.NoError(t, err)

	var keys []string
	pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: bucket})
	for pages.HasMorePages() {
		page, err := pages.NextPage(t.Context())
		require.NoError(t, err)
		assert.LessOrEqual(t, len(page.Contents), 2)
		for _, object := range page.Contents {
			keys = append(keys, *object.Key)
		}
	}
	assert.Equal(t, []string{"a b", "b", "d"}, keys)
}

func TestS3ChecksTagsAndReplacesThemWithEachWrite(t *testing.T) {
	account := sandbox.New(sandbox.Options{})
	account.PutBucket("bucket")
	client := newS3Client(account)
	put := func(tagging string) error {
		in := &s3.PutObjectInput{Bucket: new("bucket"), Key: new("key"), Body: strings.NewReader("1"), Tagging: &tagging}
		return errorOf(client.PutObject(t.Context(), in))
	}

	require.NoError(t, put("a=1&b=two%20words"))
	assert.ErrorContains(t, put("a=1&a=2"), "InvalidArgument")
	assert.ErrorContains(t, put("aws:a=1"), "InvalidTag")
	assert.ErrorContains(t, put("a="+strings.Repeat("x", 257)), "InvalidTag")
	assert.ErrorContains(t, put("a&b&c&d&e&f&g&h&i&j&k"), "BadRequest")
	assert.Equal(t, map[string]string{"a": "1", "b": "two words"}, account.ObjectTags("bucket/key"))

	require.NoError(t, put(""))
	assert.Empty(t, account.ObjectTags("bucket/key"))
}
