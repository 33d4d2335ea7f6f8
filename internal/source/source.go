// Package source reads templates and parameter files from Git, S3 or an OCI registry.
package source

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/bucket"
	"github.com/stackhand/stackhand/internal/source/fetch"
	"github.com/stackhand/stackhand/internal/source/git"
	"github.com/stackhand/stackhand/internal/source/oci"
	"github.com/stackhand/stackhand/internal/source/s3"
)

// Spec says where a template is. It is stored as JSON, and one of its parts is set.
type Spec struct {
	Git  *Git   `json:"git,omitempty"`
	S3   *S3    `json:"s3,omitempty"`
	Oci  *Oci   `json:"oci,omitempty"`
	Path string `json:"path"` // of the template, within the source
}

// Git is a repository, and one way to choose its commit.
type Git = git.Spec

// S3 is a folder of a bucket.
type S3 = s3.Spec

// Oci is a repository of a registry, and one way to choose its artifact.
type Oci = oci.Spec

// Files are the files of one revision: Read, Revision and Close. With S3, see Revision for what to store.
type Files = fetch.Files

// Source is an open source.
type Source interface {
	// Resolve names the present revision, without downloading it. Give it the paths that
	// Files.Revision last said to watch, or it misses a change to an S3 object other than the template.
	Resolve(ctx context.Context, watch ...string) (revision string, err error)
	// Fetch downloads the source, after Resolve. The revision is that of what it got,
	// which is a later one if the source has moved on meanwhile. The caller closes the files.
	Fetch(ctx context.Context) (files Files, revision string, err error)
}

// Open gets a source's credentials, and conceals them from the log.
func Open(ctx context.Context, env awsenv.Env, s Spec) (Source, error) {
	var (
		opened Source
		creds  fetch.Credentials
		err    error
	)
	switch {
	case s.Git != nil:
		opened, err = git.Open(ctx, env, *s.Git, &creds)
	case s.Oci != nil:
		opened, err = oci.Open(ctx, env, *s.Oci, &creds)
	case s.S3 != nil:
		opened = s3.Open(env, *s.S3, s.Path)
	default:
		err = errors.New("there is no source: give Source one of Git, S3 and Oci")
	}
	if err != nil {
		return nil, creds.Redact(ctx, err)
	}
	return redactingSource{source: opened, creds: &creds}, nil
}

// redactingSource keeps credentials out of errors, in which a server may quote them.
type redactingSource struct {
	source Source
	creds  *fetch.Credentials
}

func (r redactingSource) Resolve(ctx context.Context, watch ...string) (string, error) {
	revision, err := r.source.Resolve(ctx, watch...)
	return revision, r.creds.Redact(ctx, err)
}

func (r redactingSource) Fetch(ctx context.Context) (Files, string, error) {
	files, revision, err := r.source.Fetch(ctx)
	if err != nil {
		return nil, revision, r.creds.Redact(ctx, err)
	}
	return redactingFiles{Files: files, creds: r.creds}, revision, nil
}

type redactingFiles struct {
	Files
	creds *fetch.Credentials
}

func (r redactingFiles) Read(ctx context.Context, path string) ([]byte, error) {
	content, err := r.Files.Read(ctx, path)
	return content, r.creds.Redact(ctx, err)
}

// S3Client returns a client that also works with an endpoint that has no bucket host names.
func S3Client(cfg aws.Config) *awss3.Client { return bucket.NewClient(cfg) }
