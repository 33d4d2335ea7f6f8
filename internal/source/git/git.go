// Package git reads files from one commit of a Git repository, over HTTPS or SSH.
//
// The client is our own because go-git's holds large objects in memory and cannot
// be interrupted over SSH. A function has little memory, and must reply before its
// deadline. This client fetches one commit without its history, keeps the pack on
// disk, bounds what it unpacks, and hangs up when its context ends. It uses go-git
// only for the formats: packets, packs, deltas and object ids.
package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/source/fetch"
)

// Spec is a repository, and one way to choose its commit. Its JSON is stored and digested.
type Spec struct {
	URL       string `json:"url"`
	Branch    string `json:"branch,omitempty"`
	Tag       string `json:"tag,omitempty"`
	Semver    string `json:"semver,omitempty"`
	Commit    string `json:"commit,omitempty"`
	SecretARN string `json:"secret,omitempty"`
}

// remote is a repository on a server.
type remote interface {
	connect(ctx context.Context) (session, error)
}

// session is one conversation with a server's upload-pack.
type session interface {
	// Read gives the list of refs and, after send, the response.
	io.ReadCloser
	send(ctx context.Context, request []byte) error
}

// Source is an open repository.
type Source struct {
	spec   Spec
	remote remote
}

// Open returns the repository as a source. It fills in creds, even if
// it then fails, so that the caller can redact them from any error.
func Open(ctx context.Context, env awsenv.Env, spec Spec, creds *fetch.Credentials) (*Source, error) {
	address, err := ParseURL(spec.URL)
	if err != nil {
		return nil, fmt.Errorf("the repository's Url %w", err)
	}
	switch {
	case spec.SecretARN != "":
		err = creds.LoadSecret(ctx, env.AWS, spec.SecretARN)
	case address.Scheme == "https" && codeCommitHost.Matches(address.Hostname()):
		err = signInToCodeCommit(ctx, env.AWS, address, time.Now(), creds)
	}
	if err != nil {
		return nil, err
	}
	server, err := newRemote(env, address, creds)
	if err != nil {
		return nil, err
	}
	return &Source{spec: spec, remote: server}, nil
}

func newRemote(env awsenv.Env, address *url.URL, creds *fetch.Credentials) (remote, error) {
	if address.Scheme == "ssh" {
		return newSSHRemote(address, creds)
	}
	client, err := fetch.NewHTTPClient(env, creds, fetch.IsLoopback(address.Hostname()))
	if err != nil {
		return nil, err
	}
	return httpRemote{client: client, address: address, creds: creds}, nil
}

// Resolve names the present revision, without downloading it. A commit covers every file, watched or not.
func (s *Source) Resolve(ctx context.Context, _ ...string) (string, error) {
	if s.spec.Commit != "" {
		return target{commit: plumbing.NewHash(s.spec.Commit)}.revision(), nil
	}
	conn, _, chosen, err := s.connectAndChoose(ctx)
	if err != nil {
		return "", err
	}
	_ = conn.Close()
	return chosen.revision(), nil
}

// Fetch chooses the commit afresh, and downloads it.
func (s *Source) Fetch(ctx context.Context) (fetch.Files, string, error) {
	conn, advertised, chosen, err := s.connectAndChoose(ctx)
	if err != nil {
		return nil, "", err
	}
	revision := chosen.revision()
	file, err := downloadPack(ctx, conn, advertised, chosen.want)
	_ = conn.Close()
	if err != nil {
		return nil, revision, fmt.Errorf("fetching %s from %s: %w", revision, s.spec.URL, s.explainDownload(err))
	}
	tree, err := openCommit(ctx, file, chosen.commit)
	if err != nil {
		file.Discard()
		return nil, revision, fmt.Errorf("reading %s of %s: %w", revision, s.spec.URL, err)
	}
	return fetch.Snapshot{File: file, Name: revision, URL: s.spec.URL, ReadFile: tree.readFile}, revision, nil
}

// explainDownload adds advice if the server refused a commit that was given by its id, or hung up on it.
func (s *Source) explainDownload(err error) error {
	_, refused := errors.AsType[serverError](err)
	turnedDown := refused || errors.Is(err, io.ErrUnexpectedEOF)
	if s.spec.Commit == "" || !turnedDown {
		return err
	}
	return fmt.Errorf("%w: check that the commit is pushed; if the server gives out only the tips of refs, tag it", err)
}

// connectAndChoose reads the server's refs and chooses the commit. The caller closes the session.
func (s *Source) connectAndChoose(ctx context.Context) (session, *advertisement, target, error) {
	conn, err := s.remote.connect(ctx)
	if err != nil {
		return nil, nil, target{}, fmt.Errorf("reaching %s: %w", s.spec.URL, err)
	}
	fail := func(err error) (session, *advertisement, target, error) {
		_ = conn.Close()
		return nil, nil, target{}, fmt.Errorf("listing the refs of %s: %w", s.spec.URL, err)
	}
	advertised, err := readAdvertisement(ctx, conn)
	if err != nil {
		return fail(err)
	}
	chosen, err := advertised.choose(s.spec)
	if err != nil {
		return fail(err)
	}
	return conn, advertised, chosen, nil
}
