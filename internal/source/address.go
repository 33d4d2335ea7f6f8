package source

import (
	"errors"
	"net"
	"net/url"
	"strings"
	"unicode"

	"oras.land/oras-go/v2/registry"

	"github.com/stackhand/stackhand/internal/props"
)

// These errors follow the property's name, and never quote a URL, which may hold a password.
var (
	errCredentialsInURL = errors.New("holds credentials: take them out, and put them in the secret that SecretArn names")
	errNotGitURL        = errors.New("must be https://host/path, ssh://user@host/path or user@host:path; local paths, file:// and git:// are not allowed")
	errNotOciURL        = errors.New("must be oci://host/repository, in lower case; a tag goes in Tag and a digest in Digest")

	scpStyle = props.NewFormat(`[\w.-]+@[\w.-]+:[^@]+`, "user@host:path")
)

func parseGitURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if scpStyle.Matches(text) && !strings.Contains(text, "://") {
		user, rest, _ := strings.Cut(text, "@")
		host, path, _ := strings.Cut(rest, ":")
		u, err = &url.URL{Scheme: "ssh", User: url.User(user), Host: host, Path: path}, nil
	}
	if err != nil || u.Hostname() == "" || strings.HasPrefix(u.Path, "-") || strings.ContainsFunc(u.Path, unicode.IsControl) {
		return nil, errNotGitURL
	}
	_, hasPassword := u.User.Password()
	switch {
	case hasPassword || u.User != nil && u.Scheme != "ssh":
		return nil, errCredentialsInURL
	case u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("cannot have a part after ? or #: a token goes in the secret that SecretArn names, and a branch in Branch")
	case u.Scheme == "http" && !loopback(u.Hostname()):
		return nil, errors.New("uses plain HTTP, over which anyone could change the template: use https://")
	case u.Scheme != "http" && u.Scheme != "https" && u.Scheme != "ssh", u.Scheme == "ssh" && u.Path == "":
		return nil, errNotGitURL
	}
	return u, nil
}

func parseOciURL(text string) (registry.Reference, error) {
	rest, isOci := strings.CutPrefix(text, "oci://")
	if host, _, _ := strings.Cut(rest, "/"); strings.Contains(host, "@") {
		return registry.Reference{}, errCredentialsInURL
	}
	reference, err := registry.ParseReference(strings.TrimSuffix(rest, "/"))
	if err != nil || !isOci || reference.Reference != "" {
		return registry.Reference{}, errNotOciURL
	}
	return reference, nil
}

func loopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
