package source

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/stackhand/stackhand/internal/source/fetch"
	"github.com/stackhand/stackhand/internal/testkit/sourcetest"
)

func TestGitChoosesItsCommit(t *testing.T) {
	w := newWorld(t)
	g := sourcetest.NewGit(t)
	sshURL, secret := g.SSH()
	_ = w.refuses(Spec{Git: &Git{URL: g.HTTP()}}, "no default branch")
	ids := map[string]string{}
	for _, tag := range []string{"v1.9.0", "v1.10.0", "v1.11.0-rc.1", "v2.0.0", "20260101"} {
		ids[tag] = g.Commit(template(tag))
		g.Tag(tag)
	}
	untagged := g.Commit(template("untagged"))
	head := g.Commit(template("head"))

	for url, arn := range map[string]string{g.HTTP(): "", sshURL: w.secret(secret)} {
		at := func(spec Git) Spec {
			spec.URL = url
			spec.SecretARN = arn
			return Spec{Git: &spec}
		}
		w.gives(at(Git{}), "head", "main@sha1:"+head)
		w.gives(at(Git{Branch: "main"}), "head", "main@sha1:"+head)
		w.gives(at(Git{Tag: "v1.9.0"}), "v1.9.0", "v1.9.0@sha1:"+ids["v1.9.0"])
		w.gives(at(Git{Semver: "1.x"}), "v1.10.0", "v1.10.0@sha1:"+ids["v1.10.0"])
		w.gives(at(Git{Semver: "*"}), "v2.0.0", "v2.0.0@sha1:"+ids["v2.0.0"])
		w.gives(at(Git{Commit: untagged}), "untagged", "sha1:"+untagged)
		w.gives(at(Git{Commit: ids["v1.9.0"]}), "v1.9.0", "sha1:"+ids["v1.9.0"])
		_ = w.refuses(at(Git{Branch: "v1.9.0"}), `no branch "v1.9.0"`)
		_ = w.refuses(at(Git{Semver: "3.x"}), "none of its 5 tags")
		_ = w.refuses(at(Git{Commit: strings.Repeat("a", 40)}), "check that the commit is pushed")
	}
}

func TestGitResolvesWithoutFetchingAndFetchesWhatIsLatest(t *testing.T) {
	w := newWorld(t)
	g := sourcetest.NewGit(t)
	g.Commit(template("old"))
	s, err := w.open(Spec{Git: &Git{URL: g.HTTP()}})
	require.NoError(t, err)
	_, err = s.Resolve(t.Context())
	require.NoError(t, err)
	assert.Zero(t, g.Fetches())

	id := g.Commit(template("new"))
	fetched, revision, err := s.Fetch(t.Context())
	require.NoError(t, err)
	defer fetched.Close()
	text, err := fetched.Read(t.Context(), "template.yaml")
	require.NoError(t, err)
	assert.Equal(t, "new main@sha1:"+id, string(text)+" "+revision)
	assert.Equal(t, 1, g.Fetches())
}

func TestGitReadsDeltasAndRefusesWhatIsElsewhere(t *testing.T) {
	w := newWorld(t)
	g := sourcetest.NewGit(t)
	similar := files{}
	for i := range 8 {
		similar[fmt.Sprint(i)] = incompressible(4000 + 100*i)
	}
	id := g.Commit(similar)
	url := g.HTTP()
	for path, text := range similar {
		w.gives(Spec{Git: &Git{URL: url}, Path: path}, text, "main@sha1:"+id)
	}
	g.Commit(files{"vendor": sourcetest.Submodule, "template.yaml": "version https://git-lfs.github.com/spec/v1\n"})
	_ = w.refuses(Spec{Git: &Git{URL: url}, Path: "vendor/a.yaml"}, `"vendor" is a submodule`)
	_ = w.refuses(Spec{Git: &Git{URL: url}}, "Git LFS")
}

func TestGitOverHTTPSChecksTheCertificateAndSignsIn(t *testing.T) {
	w := newWorld(t)
	g := sourcetest.NewGit(t)
	revision := "main@sha1:" + g.Commit(template("a"))
	server := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		switch {
		case password == "quoted-back":
			out.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
			_, _ = io.WriteString(out, "0017ERR bad quoted-back")
		case user+":"+password == "me:hunter2" || r.Header.Get("Authorization") == "Bearer token":
			g.ServeHTTP(out, r)
		default:
			out.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	quoted, err := json.Marshal(string(certificate))
	require.NoError(t, err)
	// In a secret, CA stands for the member that makes the server trusted.
	with := func(secret string) Spec {
		secret = strings.Replace(secret, "CA", `"ca.crt":`+string(quoted), 1)
		return Spec{Git: &Git{URL: server.URL + "/repo.git", SecretARN: w.secret(secret)}}
	}
	w.gives(with(`{CA,"username":"me","password":"hunter2"}`), "a", revision)
	w.gives(with(`{CA,"bearerToken":"token"}`), "a", revision)
	_ = w.refuses(with(`{CA}`), "it needs credentials")
	_ = w.refuses(with(`{CA,"username":"me","password":"wrong"}`), "refused the secret's credentials")
	_ = w.refuses(with(`{CA,"username":"me","password":"quoted-back"}`), "bad ****")
	_ = w.refuses(with(`{"username":"me","password":"hunter2"}`), "certificate")
	assert.NotContains(t, w.refuses(with(`hunter2`), "make it a JSON object").Error(), "hunter2")
}

func TestGitFollowsARedirectButNotWithCredentialsOrToPlainHTTP(t *testing.T) {
	w := newWorld(t)
	g := sourcetest.NewGit(t)
	revision := "main@sha1:" + g.Commit(template("a"))
	movedTo := "https://new.test"
	w.env.Transport = handlerTransport(func(out http.ResponseWriter, r *http.Request) {
		if r.URL.Host == "old.test" {
			http.Redirect(out, r, movedTo+r.URL.RequestURI(), http.StatusMovedPermanently)
			return
		}
		assert.Empty(t, r.Header.Get("Authorization"))
		g.ServeHTTP(out, r)
	})
	s := Spec{Git: &Git{URL: "https://old.test/repo.git", SecretARN: w.secret(`{"bearerToken":"token"}`)}}
	w.gives(s, "a", revision)
	movedTo = "http://new.test"
	_ = w.refuses(s, "plain HTTP")
}

func TestGitOverSSHChecksBothKeys(t *testing.T) {
	w := newWorld(t)
	g := sourcetest.NewGit(t)
	g.Commit(template("a"))
	url, secret := g.SSH()
	_, otherSecret := g.SSH()
	var right, other fetch.Credentials
	require.NoError(t, json.Unmarshal([]byte(secret), &right))
	require.NoError(t, json.Unmarshal([]byte(otherSecret), &other))
	host, _, _ := strings.Cut(right.KnownHosts, " ")
	_, otherKey, _ := strings.Cut(other.KnownHosts, " ")

	for creds, reason := range map[fetch.Credentials]string{
		{Identity: right.Identity, KnownHosts: host + " " + otherKey}: "is not the one that known_hosts has",
		{Identity: right.Identity, KnownHosts: other.KnownHosts}:      "is not the one that known_hosts has",
		{Identity: right.Identity, KnownHosts: "nonsense"}:            "known_hosts cannot be read",
		{Identity: right.Identity}:                                    "SSH needs a secret with",
		{Identity: other.Identity, KnownHosts: right.KnownHosts}:      "refused the secret's identity",
		{Identity: "nonsense", KnownHosts: right.KnownHosts}:          "identity cannot be read",
	} {
		text, _ := json.Marshal(creds)
		_ = w.refuses(Spec{Git: &Git{URL: url, SecretARN: w.secret(string(text))}}, reason)
	}
	_ = w.refuses(Spec{Git: &Git{URL: url + "x", SecretARN: w.secret(secret)}}, "Repository not found")
	assert.Zero(t, g.Fetches())
}

func TestASilentServerIsLeftWhenTheContextEnds(t *testing.T) {
	w := newWorld(t)
	reached := make(chan struct{})
	sshAddress, secret := sourcetest.ServeSSH(t, func(_ string, channel ssh.Channel) {
		reached <- struct{}{}
		_, _ = io.Copy(io.Discard, channel)
	})
	address := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		reached <- struct{}{}
		<-r.Context().Done()
	})
	for _, spec := range []Spec{
		{Git: &Git{URL: "ssh://" + sshAddress + "/a", SecretARN: w.secret(secret)}},
		{Git: &Git{URL: "http://" + address + "/a"}},
		{Oci: &Oci{URL: "oci://" + address + "/a"}},
	} {
		s, err := w.open(spec)
		require.NoError(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			<-reached
			cancel()
		}()
		_, _, err = s.Fetch(ctx)
		assert.ErrorIs(t, err, context.Canceled)
	}
}
