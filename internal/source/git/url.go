package git

import (
	"errors"
	"net/url"
	"strings"
	"unicode"

	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/source/fetch"
)

var (
	errNotGitURL = errors.New("must be https://host/path, ssh://user@host/path or user@host:path; " +
		"local paths, file:// and git:// are not allowed")
	errQueryInURL = errors.New("cannot have a part after ? or #: " +
		"a token goes in the secret that SecretArn names, and a branch in Branch")
	errPlainHTTP = errors.New("uses plain HTTP, over which anyone could change the template: use https://")
)

var scpStyle = props.NewFormat(`[\w.-]+@[\w.-]+:[^@]+`, "user@host:path")

// ParseURL reads a repository's address. Its errors follow the property's name
// in a message, and never quote the URL, which may hold a password.
func ParseURL(text string) (*url.URL, error) {
	address, err := splitURL(WithoutOwner(text))
	if err != nil || address.Hostname() == "" {
		return nil, errNotGitURL
	}
	// Over SSH the path is an argument of a command on the server.
	if strings.HasPrefix(address.Path, "-") || strings.ContainsFunc(address.Path, unicode.IsControl) {
		return nil, errNotGitURL
	}
	isSSH := address.Scheme == "ssh"
	_, hasPassword := address.User.Password()
	mayHaveToken := address.User != nil && !isSSH // over HTTP, a token can stand in the user's place
	switch {
	case hasPassword || mayHaveToken:
		return nil, fetch.ErrCredentialsInURL
	case address.RawQuery != "" || address.Fragment != "":
		return nil, errQueryInURL
	case address.Scheme == "http" && !fetch.IsLoopback(address.Hostname()):
		return nil, errPlainHTTP
	case address.Scheme == "http" || address.Scheme == "https":
		return address, nil
	case isSSH && address.Path != "":
		return address, nil
	}
	return nil, errNotGitURL
}

// WithoutOwner drops a user name that only repeats the first folder of the path, as in Azure DevOps's
// https://org@dev.azure.com/org/project/_git/repo. Any other user name may be a token, and is left to be refused.
func WithoutOwner(text string) string {
	address, err := url.Parse(text)
	if err != nil || address.User == nil || address.Scheme == "ssh" {
		return text
	}
	_, hasPassword := address.User.Password()
	owner, _, _ := strings.Cut(strings.TrimPrefix(address.Path, "/"), "/")
	if hasPassword || !strings.EqualFold(address.User.Username(), owner) {
		return text
	}
	address.User = nil
	return address.String()
}

// splitURL is url.Parse that also takes user@host:path.
func splitURL(text string) (*url.URL, error) {
	if !scpStyle.Matches(text) || strings.Contains(text, "://") {
		return url.Parse(text)
	}
	user, rest, _ := strings.Cut(text, "@")
	host, path, _ := strings.Cut(rest, ":")
	return &url.URL{Scheme: "ssh", User: url.User(user), Host: host, Path: path}, nil
}
