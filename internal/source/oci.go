package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awsenv"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

const (
	fluxLayer     = "application/vnd.cncf.flux.content.v1.tar+gzip"
	manifestLimit = 4 * megabyte
	mostTagPages  = 1000
)

type ociSource struct {
	Oci
	path       string
	creds      *credentials
	repository *remote.Repository

	manifest ocispec.Descriptor // as last resolved
	revision string
}

func openOci(ctx context.Context, env awsenv.Env, o Oci, path string, creds *credentials) (Source, error) {
	reference, err := parseOciURL(o.URL)
	if err != nil {
		return nil, fmt.Errorf("the artifact's Url %w", err)
	}
	if o.SecretARN != "" {
		err = creds.fromSecret(ctx, env.AWS, o.SecretARN)
	} else if ecrHost.Matches(reference.Registry) {
		err = creds.fromECR(ctx, env.AWS, reference.Registry)
	}
	if err != nil {
		return nil, err
	}
	local := loopback((&url.URL{Host: reference.Registry}).Hostname())
	client, err := newHTTPClient(env, creds, local)
	login := auth.Credential{Username: creds.Username, Password: creds.Password, AccessToken: creds.BearerToken}
	return &ociSource{Oci: o, path: path, creds: creds, repository: &remote.Repository{
		Reference: reference, PlainHTTP: local && creds.Authority == "", TagListMaxPages: mostTagPages,
		Client: &auth.Client{Client: client, Cache: auth.NewCache(), Credential: auth.StaticCredential(reference.Registry, login)},
	}}, err
}

func (s *ociSource) Resolve(ctx context.Context) (string, error) {
	name := cmp.Or(s.Digest, s.Tag, "latest")
	if s.Semver != "" {
		tags, err := registry.Tags(ctx, s.repository)
		if err == nil {
			name, err = highest(tags, s.Semver)
		}
		if err != nil {
			return "", fmt.Errorf("listing the tags of %s: %w", s.URL, s.explain(err))
		}
	}
	manifest, err := s.repository.Resolve(ctx, name)
	if err != nil {
		return "", fmt.Errorf("finding %s in %s: %w", name, s.URL, s.explain(err))
	}
	s.manifest, s.revision = manifest, cmp.Or(s.Digest, name+"@"+manifest.Digest.String())
	return s.revision, nil
}

func (s *ociSource) Fetch(ctx context.Context) ([]byte, string, error) {
	if s.revision == "" {
		if _, err := s.Resolve(ctx); err != nil {
			return nil, "", err
		}
	}
	template, err := s.read(ctx)
	if err != nil {
		return nil, s.revision, fmt.Errorf("reading %s of %s: %w", s.revision, s.URL, s.explain(err))
	}
	return template, s.revision, nil
}

func (s *ociSource) read(ctx context.Context) ([]byte, error) {
	layer, err := s.layer(ctx)
	if err != nil {
		return nil, err
	} else if layer.Size > downloadLimit {
		return nil, errDownloadTooLarge()
	}
	body, err := s.repository.Blobs().Fetch(ctx, layer)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	verified := content.NewVerifyReader(body, layer)
	file, err := newSpool(ctx, verified)
	if err != nil {
		return nil, err
	}
	defer file.close()
	if err := verified.Verify(); err != nil {
		return nil, err
	}
	return readFromArchive(ctx, file, s.path)
}

// layer is the one with Flux's type or else, as in Flux, the first.
func (s *ociSource) layer(ctx context.Context) (none ocispec.Descriptor, err error) {
	if s.manifest.Size > manifestLimit {
		return none, fmt.Errorf("its manifest is larger than the limit of %d MB: %s", manifestLimit/megabyte, pushWithFlux)
	}
	text, err := content.FetchAll(ctx, s.repository.Manifests(), s.manifest)
	if err != nil {
		return none, err
	}
	var manifest ocispec.Manifest
	if json.Unmarshal(text, &manifest) != nil || len(manifest.Layers) == 0 {
		return none, errors.New("it has no layer, so it may be an index of images: " + pushWithFlux)
	}
	layer := manifest.Layers[max(0, slices.IndexFunc(manifest.Layers, func(d ocispec.Descriptor) bool { return d.MediaType == fluxLayer }))]
	if err := layer.Digest.Validate(); err != nil {
		return none, fmt.Errorf("its layer's digest cannot be checked; %s: %w", pushWithFlux, err)
	}
	return layer, nil
}

func (s *ociSource) explain(err error) error {
	status := 0
	if answer, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		status = answer.StatusCode
		if answer.URL != nil && answer.URL.RawQuery != "" { // a redirect's query is a signature
			err = scrubbed{strings.ReplaceAll(err.Error(), "?"+answer.URL.RawQuery, ""), err}
		}
	}
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden || errors.Is(err, auth.ErrBasicCredentialNotFound):
		return fmt.Errorf("%s: %w", s.creds.advice(), err)
	case status == http.StatusNotFound || errors.Is(err, errdef.ErrNotFound):
		return fmt.Errorf("the registry does not have it; push it, or correct the source: %w", err)
	case errors.Is(err, content.ErrMismatchedDigest) || errors.Is(err, content.ErrTrailingData):
		return fmt.Errorf("what the registry sent does not match its digest; find out who changed it, and push it again: %w", err)
	}
	return err
}
