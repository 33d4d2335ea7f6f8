package git

import (
	"io"
	"log/slog"
	"net/url"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awscredentials "github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/source/fetch"
)

func TestCodeCommitGetsASignedPassword(t *testing.T) {
	address := &url.URL{Scheme: "https", Host: "git-codecommit.eu-west-1.amazonaws.com", Path: "/v1/repos/stacks"}
	ctx := logs.Start(t.Context(), io.Discard, slog.LevelInfo)
	var c fetch.Credentials
	cfg := aws.Config{Credentials: awscredentials.NewStaticCredentialsProvider("key", "secret", "token")}
	require.NoError(t, signInToCodeCommit(ctx, cfg, address, time.Unix(1_700_000_000, 0), &c))
	assert.Equal(t, "key%token", c.Username)
	assert.Equal(t, "20231114T221320Zc4a3a316b1e63867fa8ea81991655a828b624dba7230b8cbfa8556f0cdac7850", c.Password)
	assert.Equal(t, "****", logs.Scrub(ctx, c.Password))
}

func TestAVPCEndpointIsSignedForItsOwnHostAndRegion(t *testing.T) {
	address := &url.URL{Host: "vpce-0a1b-c2d3.git-codecommit.eu-west-1.vpce.amazonaws.com", Path: "/v1/repos/stacks"}
	password := codeCommitPassword("secret", address, time.Unix(1_700_000_000, 0))
	assert.Equal(t, "20231114T221320Z8722e5acdfe59fcc954f809fe37933d44554d76d0078b1652f18342be7336624", password)
}
