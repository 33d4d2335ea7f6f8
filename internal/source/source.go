// Package source reads a template from Git, S3 or an OCI registry.
package source

import (
	"context"
	"errors"

	"github.com/stackhand/stackhand/internal/base/awsenv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// Spec says where a template is. It is stored as JSON, and one of its parts is set.
type Spec struct {
	Git  *Git   `json:"git,omitempty"`
	S3   *S3    `json:"s3,omitempty"`
	Oci  *Oci   `json:"oci,omitempty"`
	Path string `json:"path"` // of the template, within the source
}

// Git is a repository, and one way to choose its commit.
type Git struct {
	URL       string `json:"url"`
	Branch    string `json:"branch,omitempty"`
	Tag       string `json:"tag,omitempty"`
	Semver    string `json:"semver,omitempty"`
	Commit    string `json:"commit,omitempty"`
	SecretARN string `json:"secret,omitempty"`
}

// S3 is a folder of a bucket.
type S3 struct {
	Bucket string `json:"bucket"`
	Prefix string `json:"prefix,omitempty"`
}

// Oci is a repository of a registry, and one way to choose its artifact.
type Oci struct {
	URL       string `json:"url"`
	Tag       string `json:"tag,omitempty"`
	Semver    string `json:"semver,omitempty"`
	Digest    string `json:"digest,omitempty"`
	SecretARN string `json:"secret,omitempty"`
}

// Source is an open source.
type Source interface {
	// Resolve names the present revision, without downloading it.
	Resolve(ctx context.Context) (revision string, err error)
	// Fetch downloads the template, after Resolve. The revision is that of what it
	// got, which is a later one if the source has moved on meanwhile.
	Fetch(ctx context.Context) (template []byte, revision string, err error)
}

// Open gets a source's credentials, and conceals them from the log.
func Open(ctx context.Context, env awsenv.Env, s Spec) (Source, error) {
	var (
		opened Source
		creds  credentials
		err    error
	)
	switch {
	case s.Git != nil:
		opened, err = openGit(ctx, env, *s.Git, s.Path, &creds)
	case s.Oci != nil:
		opened, err = openOci(ctx, env, *s.Oci, s.Path, &creds)
	case s.S3 != nil:
		opened = openS3(env, *s.S3, s.Path)
	default:
		err = errors.New("there is no source: give Source one of Git, S3 and Oci")
	}
	if err != nil {
		return nil, creds.scrub(ctx, err)
	}
	return discreet{opened, &creds}, nil
}

// discreet keeps credentials out of errors, in which a server may quote them.
type discreet struct {
	source Source
	creds  *credentials
}

func (d discreet) Resolve(ctx context.Context) (string, error) {
	revision, err := d.source.Resolve(ctx)
	return revision, d.creds.scrub(ctx, err)
}

func (d discreet) Fetch(ctx context.Context) ([]byte, string, error) {
	template, revision, err := d.source.Fetch(ctx)
	return template, revision, d.creds.scrub(ctx, err)
}

// S3Client returns a client that also works with an endpoint that has no bucket host names.
func S3Client(cfg aws.Config) *s3.Client {
	return s3.NewFromConfig(cfg, func(o *s3.Options) { o.UsePathStyle = o.BaseEndpoint != nil })
}
