package fetch

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
)

// errDockerConfig stands for the decoder's errors, which quote the secret.
var errDockerConfig = errors.New(`its Docker config cannot be read: ` +
	`give {"auths": {"<registry>": {"username": ..., "password": ...}}}, by itself or in .dockerconfigjson`)

// dockerConfig is Docker's config.json, or a Kubernetes secret's data that holds one.
type dockerConfig struct {
	Auths   map[string]dockerLogin `json:"auths"`
	Wrapped json.RawMessage        `json:".dockerconfigjson"`
}

type dockerLogin struct {
	Username      string `json:"username"`
	Password      string `json:"password"`
	Auth          string `json:"auth"` // username:password, in base64
	IdentityToken string `json:"identitytoken"`
	RegistryToken string `json:"registrytoken"`
}

// dockerLogins returns a secret's logins by registry, or nil if it has no Docker config.
func dockerLogins(secret []byte) (map[string]dockerLogin, error) {
	var outer dockerConfig
	if err := json.Unmarshal(secret, &outer); err != nil {
		return nil, errDockerConfig
	}
	if outer.Wrapped == nil {
		return outer.Auths, nil
	}
	var inner dockerConfig
	err := json.Unmarshal(unwrap(outer.Wrapped), &inner)
	if err != nil || inner.Auths == nil {
		return nil, errDockerConfig
	}
	return inner.Auths, nil
}

// unwrap returns the JSON in .dockerconfigjson: an object, its text, or that text in base64, as kubectl prints it.
func unwrap(value json.RawMessage) []byte {
	var text string
	if err := json.Unmarshal(value, &text); err != nil {
		return value
	}
	decoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return []byte(text)
	}
	return decoded
}

// chooseLogin returns the login that covers a repository, given as host/path, most narrowly.
func chooseLogin(logins map[string]dockerLogin, repository string) (login dockerLogin, found bool) {
	wanted := scopeOf(repository)
	best := ""
	for _, key := range slices.Sorted(maps.Keys(logins)) {
		scope := scopeOf(key)
		if strings.HasPrefix(wanted, scope) && len(scope) > len(best) {
			best = scope
			login = logins[key]
		}
	}
	return login, best != ""
}

// scopeOf gives one spelling, which ends in a slash, to the ways of naming a registry or a folder of one.
func scopeOf(key string) string {
	if _, rest, hasScheme := strings.Cut(key, "://"); hasScheme {
		key = rest
	}
	host, folder, _ := strings.Cut(strings.TrimSuffix(key, "/"), "/")
	host = strings.ToLower(host)
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		host = "docker.io"
	}
	isAPIRoot := folder == "v1" || folder == "v2" // as in https://index.docker.io/v1/
	if folder == "" || isAPIRoot {
		return host + "/"
	}
	return host + "/" + folder + "/"
}

// useDockerLogin fills in the credentials. As with Docker, auth wins over username and password.
func (c *Credentials) useDockerLogin(login dockerLogin) error {
	decoded, err := base64.StdEncoding.DecodeString(login.Auth)
	if err != nil {
		return errDockerConfig
	}
	username, password, _ := strings.Cut(string(decoded), ":")
	c.Username = cmp.Or(username, login.Username)
	c.Password = cmp.Or(password, login.Password)
	c.BearerToken = login.RegistryToken
	c.RefreshToken = login.IdentityToken
	return nil
}
