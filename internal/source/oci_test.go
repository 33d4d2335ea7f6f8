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
	w := newWorld(t)
	r := sourcetest.NewRegistry(t)
	digests := map[string]string{}
	for _, tag := range []string{"1.9.0", "1.10.0_build", "2.0.0", "latest"} {
		digests[tag] = r.Push(tag, files{"./template.yaml": tag})
	}
	at := func(spec Oci) Spec {
		spec.URL = r.URL()
		return Spec{Oci: &spec}
	}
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
	w := newWorld(t)
	registry := sourcetest.NewRegistry(t)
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

// requireBasicAuth lets only one user through to next.
func requireBasicAuth(user, password string, next http.Handler) http.HandlerFunc {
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
	w := newWorld(t)
	r := sourcetest.NewRegistry(t)
	digest := r.Push("latest", template("a"))
	url := "oci://" + serve(t, requireBasicAuth("me", "hunter2", r)) + "/stacks"
	with := func(secret string) Spec { return Spec{Oci: &Oci{URL: url, SecretARN: w.secret(secret)}} }
	w.gives(with(`{"username":"me","password":"hunter2"}`), "a", "latest@"+digest)
	_ = w.refuses(with(`{"username":"me","password":"wrong"}`), "refused the secret's credentials")
	_ = w.refuses(Spec{Oci: &Oci{URL: url}}, "it needs credentials")
}
