package source

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/sourcetest"
)

type files = map[string]string

func template(text string) files { return files{"template.yaml": text} }

type world struct {
	*sandbox.Account
	t   *testing.T
	env awsenv.Env
}

func newWorld(t *testing.T) *world {
	a := sandbox.New(sandbox.Options{})
	return &world{Account: a, t: t, env: awsenv.Env{AWS: a.Config("us-east-1", "stacksync")}}
}

// secret stores a secret in a Region other than the function's, and returns its ARN.
func (w *world) secret(value string) string { return w.PutSecret("eu-west-1", "source", value) }

func (w *world) open(s Spec) (Source, error) {
	if s.Path == "" {
		s.Path = "template.yaml"
	}
	return Open(w.t.Context(), w.env, s)
}

func (w *world) read(s Spec) (text, revision string, err error) {
	opened, err := w.open(s)
	if err != nil {
		return "", "", err
	}
	resolved, err := opened.Resolve(w.t.Context())
	if err != nil {
		return "", "", err
	}
	fetched, revision, err := opened.Fetch(w.t.Context())
	if err != nil {
		return "", "", err
	}
	defer fetched.Close()
	require.Equal(w.t, resolved, revision)
	got, err := fetched.Read(w.t.Context(), cmp.Or(s.Path, "template.yaml"))
	return string(got), revision, err
}

func (w *world) gives(s Spec, text, revision string) {
	w.t.Helper()
	gotText, gotRevision, err := w.read(s)
	require.NoError(w.t, err)
	require.Equal(w.t, text, gotText)
	require.Equal(w.t, revision, gotRevision)
}

func (w *world) refuses(s Spec, reason string) error {
	w.t.Helper()
	_, _, err := w.read(s)
	require.ErrorContains(w.t, err, reason)
	return err
}

func serve(t *testing.T, handle http.HandlerFunc) (address string) {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// handlerTransport is a transport that hands every request to a handler.
type handlerTransport http.HandlerFunc

func (c handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	if r.Body == nil {
		r.Body = http.NoBody
	}
	recorder := httptest.NewRecorder()
	c(recorder, r)
	answer := recorder.Result()
	answer.Request = r
	return answer, nil
}

func incompressible(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

// eachTree runs check on a Git repository and on an OCI artifact that hold the files.
func eachTree(t *testing.T, content files, check func(*world, Spec)) {
	t.Run("git", func(t *testing.T) {
		g := sourcetest.NewGit(t)
		g.Commit(content)
		check(newWorld(t), Spec{Git: &Git{URL: g.HTTP()}})
	})
	t.Run("oci", func(t *testing.T) {
		r := sourcetest.NewRegistry(t)
		r.Push("latest", content)
		check(newWorld(t), Spec{Oci: &Oci{URL: r.URL()}})
	})
}
