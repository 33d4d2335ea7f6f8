package source

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/stackhand/stackhand/internal/source/fetch"
	"github.com/stackhand/stackhand/internal/testkit/sourcetest"
)

func TestAnSSHKeyIsOpenedWithItsPassphrase(t *testing.T) {
	w := newWorld(t)
	g := sourcetest.NewGit(t)
	revision := "main@sha1:" + g.Commit(template("a"))
	url, secret := g.SSH()
	var plain fetch.Credentials
	require.NoError(t, json.Unmarshal([]byte(secret), &plain))
	key, err := ssh.ParseRawPrivateKey([]byte(plain.Identity))
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("open sesame"))
	require.NoError(t, err)
	locked := string(pem.EncodeToMemory(block))

	with := func(identity, passphrase string) Spec {
		text, err := json.Marshal(fetch.Credentials{Identity: identity, Password: passphrase, KnownHosts: plain.KnownHosts})
		require.NoError(t, err)
		return Spec{Git: &Git{URL: url, SecretARN: w.secret(string(text))}}
	}
	w.gives(with(locked, "open sesame"), "a", revision)
	w.gives(with(plain.Identity, "not needed"), "a", revision)
	_ = w.refuses(with(locked, ""), "without its passphrase")
	assert.NotContains(t, w.refuses(with(locked, "open barley"), "without its passphrase").Error(), "barley")
}

func TestTheAdviceOnA401IsAUsernameAndPassword(t *testing.T) {
	w := newWorld(t)
	url := "http://" + serve(t, requireBasicAuth("me", "hunter2", http.NotFoundHandler())) + "/repo.git"
	err := w.refuses(Spec{Git: &Git{URL: url}}, "username and password in SecretArn")
	assert.NotContains(t, err.Error(), "bearerToken")

	withToken := Spec{Git: &Git{URL: url, SecretARN: w.secret(`{"bearerToken":"hunter2"}`)}}
	_ = w.refuses(withToken, "username and password in place of bearerToken")
}

func TestGitSendsOnlyTheSecretsCredentialsToAzureDevOps(t *testing.T) {
	w := newWorld(t)
	var sent string
	w.env.Transport = handlerTransport(func(out http.ResponseWriter, r *http.Request) {
		sent = r.Header.Get("Authorization")
		out.WriteHeader(http.StatusUnauthorized)
	})
	const url = "https://acme@azure.test/acme/project/_git/stacks"
	_ = w.refuses(Spec{Git: &Git{URL: url}}, "it needs credentials")
	assert.Empty(t, sent)
	_ = w.refuses(Spec{Git: &Git{URL: url, SecretARN: w.secret(`{"password":"hunter2"}`)}}, "refused")
	assert.Equal(t, "Basic "+inBase64(":hunter2"), sent)
}

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// tokenRegistry has a private repository and a token service, on hosts of their own, as Docker Hub does.
type tokenRegistry struct {
	registry http.Handler
	realm    string
	public   bool // the token service also serves those who do not sign in

	askedInPlainHTTP bool
}

func (s *tokenRegistry) serve(out http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Host == "auth.test":
		s.giveToken(out, r)
	case r.Header.Get("Authorization") == "Bearer pull-token":
		s.registry.ServeHTTP(out, r)
	default:
		challenge := fmt.Sprintf(`Bearer realm=%q,service="registry",scope="repository:stacks:pull"`, s.realm)
		out.Header().Set("Www-Authenticate", challenge)
		out.WriteHeader(http.StatusUnauthorized)
	}
}

func (s *tokenRegistry) giveToken(out http.ResponseWriter, r *http.Request) {
	if r.URL.Scheme == "http" {
		s.askedInPlainHTTP = true
	}
	user, password, _ := r.BasicAuth()
	signedIn := user+":"+password == "robot:hunter2" || r.FormValue("refresh_token") == "refresh-me"
	toPull := r.FormValue("service") == "registry" && r.FormValue("scope") == "repository:stacks:pull"
	if allowed := signedIn || s.public; !allowed || !toPull {
		out.WriteHeader(http.StatusUnauthorized)
		_, _ = fmt.Fprintf(out, `{"errors":[{"code":"UNAUTHORIZED","message":"bad %s"}]}`, password)
		return
	}
	_, _ = io.WriteString(out, `{"access_token":"pull-token"}`)
}

func (w *world) startTokenRegistry() (server *tokenRegistry, revision string) {
	r := sourcetest.NewRegistry(w.t)
	server = &tokenRegistry{registry: r, realm: "https://auth.test/token"}
	w.env.Transport = handlerTransport(server.serve)
	return server, "latest@" + r.Push("latest", template("a"))
}

func (w *world) artifactWith(secret string) Spec {
	return Spec{Oci: &Oci{URL: "oci://registry.test/stacks", SecretARN: w.secret(secret)}}
}

const robot = `{"username":"robot","password":"hunter2"}`

func TestARegistryExchangesCredentialsForAToken(t *testing.T) {
	w := newWorld(t)
	server, revision := w.startTokenRegistry()
	anonymous := Spec{Oci: &Oci{URL: "oci://registry.test/stacks"}}
	w.gives(w.artifactWith(robot), "a", revision)
	w.gives(w.artifactWith(`{"bearerToken":"pull-token"}`), "a", revision)
	_ = w.refuses(anonymous, "it needs credentials")
	err := w.refuses(w.artifactWith(`{"username":"robot","password":"hunter3"}`), "refused the secret's credentials")
	assert.NotContains(t, err.Error(), "hunter3")

	server.public = true
	w.gives(anonymous, "a", revision)

	server.realm = "http://auth.test/token"
	_, _, err = w.read(w.artifactWith(robot))
	require.Error(t, err)
	assert.False(t, server.askedInPlainHTTP, "a password must not go to a token service over plain HTTP")
}

func dockerConfig(key, login string) string { return fmt.Sprintf(`{"auths":{%q:%s}}`, key, login) }

func TestARegistrysSecretMayBeADockerConfig(t *testing.T) {
	w := newWorld(t)
	_, revision := w.startTokenRegistry()
	config := dockerConfig("registry.test", robot)
	for _, secret := range []string{
		config,
		`{".dockerconfigjson":` + config + `}`,
		`{".dockerconfigjson":` + strconv.Quote(config) + `}`,
		`{".dockerconfigjson":"` + inBase64(config) + `"}`,
		dockerConfig("https://Registry.test/v2/", `{"auth":"`+inBase64("robot:hunter2")+`"}`),
		dockerConfig("registry.test", `{"identitytoken":"refresh-me"}`),
		dockerConfig("registry.test", `{"registrytoken":"pull-token"}`),
		`{"auths":{"registry.test":{"username":"other","password":"wrong"},"registry.test/stacks":` + robot + `}}`,
		`{"username":"robot","password":"hunter2","auths":"ignored"}`,
	} {
		w.gives(w.artifactWith(secret), "a", revision)
	}

	const hub = "oci://docker.io/stacks"
	hubSecret := w.secret(dockerConfig("https://index.docker.io/v1/", robot))
	w.gives(Spec{Oci: &Oci{URL: hub, SecretARN: hubSecret}}, "a", revision)
}

func TestADockerConfigThatDoesNotServeIsExplainedWithoutBeingQuoted(t *testing.T) {
	w := newWorld(t)
	w.startTokenRegistry()
	const noLogin = "Docker config has none for it"
	const unreadable = "Docker config cannot be read"
	refused := `{"auth":"` + inBase64("robot:hunter3") + `"}`
	for secret, reason := range map[string]string{
		dockerConfig("other.test", robot):                   noLogin,
		dockerConfig("registry.test:5000", robot):           noLogin,
		dockerConfig("registry.test/stack", robot):          noLogin,
		dockerConfig("registry.test", `{}`):                 noLogin,
		dockerConfig("registry.test", `{"auth":"hunter2"}`): unreadable,
		dockerConfig("registry.test", refused):              "refused the secret's credentials",
		`{".dockerconfigjson":"hunter2"}`:                   unreadable,
		`{"auths":["hunter2"]}`:                             unreadable,
		`{"token":"hunter2"}`:                               "with some of the keys",
	} {
		assert.NotContains(t, w.refuses(w.artifactWith(secret), reason).Error(), "hunter")
	}
}
