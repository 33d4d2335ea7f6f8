package source

import (
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awscredentials "github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/sourcetest"
)

func TestECRIsReachedWithTheTokenOfItsRegion(t *testing.T) {
	w, r := newWorld(t), sourcetest.NewRegistry(t)
	digest := r.Push("latest", template("a"))
	w.env.Transport = carrier(guarded("AWS", sandbox.ECRPassword("eu-west-1"), r))
	w.gives(Spec{Oci: &Oci{URL: "oci://111122223333.dkr.ecr.eu-west-1.amazonaws.com/stacks"}}, "a", "latest@"+digest)
	_ = w.refuses(Spec{Oci: &Oci{URL: "oci://111122223333.dkr.ecr.eu-west-1.amazonaws.com.test/stacks"}}, "it needs credentials")
}

func TestCodeCommitGetsASignedPassword(t *testing.T) {
	address := &url.URL{Scheme: "https", Host: "git-codecommit.eu-west-1.amazonaws.com", Path: "/v1/repos/stacks"}
	ctx := logs.Start(t.Context(), io.Discard, slog.LevelInfo)
	var c credentials
	cfg := aws.Config{Credentials: awscredentials.NewStaticCredentialsProvider("key", "secret", "token")}
	require.NoError(t, c.fromCodeCommit(ctx, cfg, address, time.Unix(1_700_000_000, 0)))
	assert.Equal(t, "key%token", c.Username)
	assert.Equal(t, "20231114T221320Zc4a3a316b1e63867fa8ea81991655a828b624dba7230b8cbfa8556f0cdac7850", c.Password)
	assert.Equal(t, "****", logs.Scrub(ctx, c.Password))

	w := newWorld(t)
	w.env.Transport = carrier(func(out http.ResponseWriter, _ *http.Request) { out.WriteHeader(http.StatusForbidden) })
	_ = w.refuses(Spec{Git: &Git{URL: address.String()}}, "needs codecommit:GitPull")
	_ = w.refuses(Spec{Git: &Git{URL: "https://" + address.Host + ".test/a"}}, "it needs credentials")
}
