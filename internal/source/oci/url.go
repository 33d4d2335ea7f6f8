package oci

import (
	"errors"
	"strings"

	"oras.land/oras-go/v2/registry"

	"github.com/stackhand/stackhand/internal/source/fetch"
)

var errNotOCIURL = errors.New(
	"must be oci://host/repository, in lower case; a tag goes in Tag and a digest in Digest")

// ParseURL reads a repository's address. Its errors follow the property's name
// in a message, and never quote the URL, which may hold a password.
func ParseURL(text string) (registry.Reference, error) {
	rest, hasScheme := strings.CutPrefix(text, "oci://")
	host, _, _ := strings.Cut(rest, "/")
	if strings.Contains(host, "@") {
		return registry.Reference{}, fetch.ErrCredentialsInURL
	}
	reference, err := registry.ParseReference(strings.TrimSuffix(rest, "/"))
	if err != nil || !hasScheme || reference.Reference != "" {
		return registry.Reference{}, errNotOCIURL
	}
	return reference, nil
}
