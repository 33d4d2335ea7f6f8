package source

import (
	"bytes"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/testkit/sourcetest"
)

func TestOciChoosesItsArtifact(t *testing.T) {
	w, r := newWorld(t), sourcetest.NewRegistry(t)
	digests := map[string]string{}
	for _, tag := range []string{"1.9.0", "1.10.0_build", "2.0.0", "latest"} {
		digests[tag] = r.Push(tag, files{"./template.yaml": tag})
	}
	at := func(o Oci) Spec { o.URL = r.URL(); return Spec{Oci: &o} }
	s, err := w.open(at(Oci{Semver: "1.x"}))
	require.NoError(t, err)
	_, err = s.Resolve(t.Context())
	require.NoError(t, err)
	assert.Zero(t, r.Downloads())

	w.gives(at(Oci{}), "latest", "latest@"+digests["latest"])
	assert.Equal(t, 1, r.Downloads())
	w.gives(at(Oci{Tag: "1.9.0"}), "1.9.0", "1.9.0@"+digests["1.9.0"])
	w.gives(at(Oci{Semver: "1.x"}), "1.10.0_build", "1.10.0_build@"+digests["1.10.0_build"])
	w.gives(at(Oci{Digest: digests["2.0.0"]}), "2.0.0", digests["2.0.0"])
	_ = w.refuses(at(Oci{Tag: "gone"}), "the registry does not have it")
}

func TestOciRefusesWhatWasTamperedWith(t *testing.T) {
	w, registry := newWorld(t), sourcetest.NewRegistry(t)
	registry.Push("latest", template("a"))
	for _, part := range []string{"/blobs/", "/manifests/"} {
		address := serve(t, func(out http.ResponseWriter, r *http.Request) {
			honest := httptest.NewRecorder()
			registry.ServeHTTP(honest, r)
			body := bytes.Clone(honest.Body.Bytes())
			if r.Method == http.MethodGet && strings.Contains(r.URL.Path, part) {
				body[5]++ // in a layer, the time in gzip's header, which gzip does not check
			}
			maps.Copy(out.Header(), honest.Header())
			_, _ = out.Write(body)
		})
		_ = w.refuses(Spec{Oci: &Oci{URL: "oci://" + address + "/stacks"}}, "does not match its digest")
	}
}

// guarded lets only one user through to next.
func guarded(user, password string, next http.Handler) http.HandlerFunc {
	return func(out http.ResponseWriter, r *http.Request) {
		if u, p, _ := r.BasicAuth(); u == user && p == password {
			next.ServeHTTP(out, r)
			return
		}
		out.Header().Set("Www-Authenticate", `Basic realm="test"`)
		out.WriteHeader(http.StatusUnauthorized)
	}
}

func TestOciSignsIn(t *testing.T) {
	w, r := newWorld(t), sourcetest.NewRegistry(t)
	digest, url := r.Push("latest", template("a")), "oci://"+serve(t, guarded("me", "hunter2", r))+"/stacks"
	w.gives(Spec{Oci: &Oci{URL: url, SecretARN: w.secret(`{"username":"me","password":"hunter2"}`)}}, "a", "latest@"+digest)
	_ = w.refuses(Spec{Oci: &Oci{URL: url, SecretARN: w.secret(`{"username":"me","password":"wrong"}`)}}, "refused the secret's credentials")
	_ = w.refuses(Spec{Oci: &Oci{URL: url}}, "it needs credentials")
}
