// Package oci reads files from an artifact in an OCI registry, as flux push artifact stores it.
package oci

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/source/fetch"
)

const (
	fluxLayer     = "application/vnd.cncf.flux.content.v1.tar+gzip"
	manifestLimit = 4 * fetch.Megabyte
	maxTagPages   = 1000
)

// Spec is a repository of a registry, and one way to choose its artifact. Its JSON is stored and digested.
type Spec struct {
	URL       string `json:"url"`
	Tag       string `json:"tag,omitempty"`
	Semver    string `json:"semver,omitempty"`
	Digest    string `json:"digest,omitempty"`
	SecretARN string `json:"secret,omitempty"`
}

// Source is an open repository of a registry.
type Source struct {
	spec       Spec
	creds      *fetch.Credentials
	repository *remote.Repository

	// What Resolve last found.
	manifest ocispec.Descriptor
	revision string
}

// Open returns the repository as a source. It fills in creds, even if
// it then fails, so that the caller can redact them from any error.
func Open(ctx context.Context, env awsenv.Env, spec Spec, creds *fetch.Credentials) (*Source, error) {
	reference, err := ParseURL(spec.URL)
	if err != nil {
		return nil, fmt.Errorf("the artifact's Url %w", err)
	}
	switch {
	case spec.SecretARN != "":
		err = creds.LoadRegistrySecret(ctx, env.AWS, spec.SecretARN, reference.String())
	case ecrHost.Matches(reference.Registry):
		err = signInToECR(ctx, env.AWS, reference.Registry, creds)
	}
	if err != nil {
		return nil, err
	}

	address := url.URL{Host: reference.Registry}
	onLoopback := fetch.IsLoopback(address.Hostname())
	client, err := fetch.NewHTTPClient(env, creds, onLoopback)
	if err != nil {
		return nil, err
	}
	login := auth.Credential{
		Username:     creds.Username,
		Password:     creds.Password,
		AccessToken:  creds.BearerToken,
		RefreshToken: creds.RefreshToken,
	}
	repository := &remote.Repository{
		Reference:       reference,
		PlainHTTP:       onLoopback && creds.CACertificate == "",
		TagListMaxPages: maxTagPages,
		Client: &auth.Client{
			Client:     client,
			Cache:      auth.NewCache(),
			Credential: auth.StaticCredential(reference.Registry, login),
		},
	}
	return &Source{spec: spec, creds: creds, repository: repository}, nil
}

// Resolve names the present revision, without downloading it. A digest covers every file, watched or not.
func (s *Source) Resolve(ctx context.Context, _ ...string) (string, error) {
	name, err := s.tagOrDigest(ctx)
	if err != nil {
		return "", fmt.Errorf("listing the tags of %s: %w", s.spec.URL, s.explain(err))
	}
	manifest, err := s.repository.Resolve(ctx, name)
	if err != nil {
		return "", fmt.Errorf("finding %s in %s: %w", name, s.spec.URL, s.explain(err))
	}
	s.manifest = manifest
	s.revision = cmp.Or(s.spec.Digest, name+"@"+manifest.Digest.String())
	return s.revision, nil
}

func (s *Source) tagOrDigest(ctx context.Context) (string, error) {
	if s.spec.Semver == "" {
		return cmp.Or(s.spec.Digest, s.spec.Tag, "latest"), nil
	}
	tags, err := registry.Tags(ctx, s.repository)
	if err != nil {
		return "", err
	}
	return fetch.HighestVersion(tags, s.spec.Semver)
}

// Fetch downloads the revision that was last resolved.
func (s *Source) Fetch(ctx context.Context) (fetch.Files, string, error) {
	if s.revision == "" {
		if _, err := s.Resolve(ctx); err != nil {
			return nil, "", err
		}
	}
	files, err := s.download(ctx)
	if err != nil {
		return nil, s.revision, fmt.Errorf("reading %s of %s: %w", s.revision, s.spec.URL, s.explain(err))
	}
	return files, s.revision, nil
}

func (s *Source) download(ctx context.Context) (fetch.Files, error) {
	layer, err := s.chooseLayer(ctx)
	if err != nil {
		return nil, err
	}
	if layer.Size > fetch.DownloadLimit {
		return nil, fetch.DownloadTooLarge()
	}
	body, err := s.repository.Blobs().Fetch(ctx, layer)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	verified := content.NewVerifyReader(body, layer)
	file, err := fetch.Download(ctx, verified)
	if err != nil {
		return nil, err
	}
	if err := verified.Verify(); err != nil {
		file.Discard()
		return nil, err
	}
	unpacked, err := openArchive(ctx, file)
	if err != nil {
		file.Discard()
		return nil, err
	}
	return fetch.Snapshot{File: file, Name: s.revision, URL: s.spec.URL, ReadFile: unpacked.readFile}, nil
}

// chooseLayer returns the layer with Flux's media type or else, as Flux does, the first.
func (s *Source) chooseLayer(ctx context.Context) (ocispec.Descriptor, error) {
	if s.manifest.Size > manifestLimit {
		return ocispec.Descriptor{}, fmt.Errorf("its manifest is larger than the limit of %d MB: %s",
			manifestLimit/fetch.Megabyte, pushWithFlux)
	}
	text, err := content.FetchAll(ctx, s.repository.Manifests(), s.manifest)
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	var manifest ocispec.Manifest
	err = json.Unmarshal(text, &manifest)
	if err != nil || len(manifest.Layers) == 0 {
		return ocispec.Descriptor{}, errors.New("it has no layer, so it may be an index of images: " + pushWithFlux)
	}
	layer := manifest.Layers[0]
	isFluxLayer := func(d ocispec.Descriptor) bool { return d.MediaType == fluxLayer }
	if i := slices.IndexFunc(manifest.Layers, isFluxLayer); i >= 0 {
		layer = manifest.Layers[i]
	}
	if err := layer.Digest.Validate(); err != nil {
		return ocispec.Descriptor{}, fmt.Errorf("its layer's digest cannot be checked; %s: %w", pushWithFlux, err)
	}
	return layer, nil
}

// explain adds what to do to a registry's error, where it can.
func (s *Source) explain(err error) error {
	status := 0
	if answer, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		status = answer.StatusCode
		if answer.URL != nil {
			err = fetch.RedactQuery(err, answer.URL.RawQuery)
		}
	}
	refused := status == http.StatusUnauthorized || status == http.StatusForbidden
	switch {
	case refused || errors.Is(err, auth.ErrBasicCredentialNotFound):
		return fmt.Errorf("%s: %w", s.creds.RefusalAdvice(), err)
	case status == http.StatusNotFound || errors.Is(err, errdef.ErrNotFound):
		return fmt.Errorf("the registry does not have it; push it, or correct the source: %w", err)
	case errors.Is(err, content.ErrMismatchedDigest) || errors.Is(err, content.ErrTrailingData):
		return fmt.Errorf("what the registry sent does not match its digest; "+
			"find out who changed it, and push it again: %w", err)
	}
	return err
}
