package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/stackhand/stackhand/internal/props"
)

// session is one conversation with a server's upload-pack.
type session interface {
	// Read gives the list of refs and, after send, the answer.
	io.ReadCloser
	send(ctx context.Context, request []byte) error
}

type gitSource struct {
	Git
	path    string
	connect func(context.Context) (session, error)
}

func openGit(ctx context.Context, env awsenv.Env, g Git, path string, creds *credentials) (Source, error) {
	address, err := parseGitURL(g.URL)
	if err != nil {
		return nil, fmt.Errorf("the repository's Url %w", err)
	}
	if g.SecretARN != "" {
		err = creds.fromSecret(ctx, env.AWS, g.SecretARN)
	} else if address.Scheme == "https" && codeCommitHost.Matches(address.Hostname()) {
		err = creds.fromCodeCommit(ctx, env.AWS, address, time.Now())
	}
	if err != nil {
		return nil, err
	}
	s := &gitSource{Git: g, path: path}
	if address.Scheme == "ssh" {
		remote, err := newSSHRemote(address, creds)
		s.connect = remote.connect
		return s, err
	}
	client, err := newHTTPClient(env, creds, loopback(address.Hostname()))
	s.connect = httpRemote{client, address, creds}.connect
	return s, err
}

// choice is a commit, and the ref that leads to it.
type choice struct {
	name   string
	want   plumbing.Hash // the commit, or its annotated tag
	commit plumbing.Hash
}

func (c choice) revision() string {
	if c.name == "" {
		return "sha1:" + c.commit.String()
	}
	return c.name + "@sha1:" + c.commit.String()
}

func (s *gitSource) Resolve(ctx context.Context) (string, error) {
	if s.Commit != "" {
		return choice{commit: plumbing.NewHash(s.Commit)}.revision(), nil
	}
	conversation, _, chosen, err := s.begin(ctx)
	if err != nil {
		return "", err
	}
	_ = conversation.Close()
	return chosen.revision(), nil
}

func (s *gitSource) Fetch(ctx context.Context) ([]byte, string, error) {
	conversation, offered, chosen, err := s.begin(ctx)
	if err != nil {
		return nil, "", err
	}
	file, err := download(ctx, conversation, offered, chosen.want)
	_ = conversation.Close()
	if _, refused := errors.AsType[serverError](err); s.Commit != "" && (refused || errors.Is(err, io.ErrUnexpectedEOF)) {
		err = fmt.Errorf("%w: check that the commit is pushed; if the server gives out only the tips of refs, tag it", err)
	}
	if err != nil {
		return nil, chosen.revision(), fmt.Errorf("fetching %s from %s: %w", chosen.revision(), s.URL, err)
	}
	defer file.close()
	template, err := readFromPack(ctx, file, chosen.commit, s.path)
	if err != nil {
		err = fmt.Errorf("reading %s of %s: %w", chosen.revision(), s.URL, err)
	}
	return template, chosen.revision(), err
}

func (s *gitSource) begin(ctx context.Context) (conversation session, offered offer, chosen choice, err error) {
	if conversation, err = s.connect(ctx); err != nil {
		return nil, offered, chosen, fmt.Errorf("reaching %s: %w", s.URL, err)
	}
	if offered, err = readOffer(ctx, conversation); err == nil {
		chosen, err = s.choose(offered)
	}
	if err != nil {
		_ = conversation.Close()
		return nil, offered, chosen, fmt.Errorf("listing the refs of %s: %w", s.URL, err)
	}
	return conversation, offered, chosen, nil
}

func (s *gitSource) choose(o offer) (choice, error) {
	switch {
	case s.Commit != "":
		commit := plumbing.NewHash(s.Commit)
		for name, peeled := range o.peeled {
			if peeled == commit {
				return choice{want: o.refs[name], commit: commit}, nil
			}
		}
		return choice{want: commit, commit: commit}, nil
	case s.Branch != "":
		return o.find("refs/heads/", s.Branch, "Branch")
	case s.Tag != "":
		return o.find("refs/tags/", s.Tag, "Tag")
	case s.Semver != "":
		var tags []string
		for name := range o.refs {
			if tag, isTag := strings.CutPrefix(name, "refs/tags/"); isTag {
				tags = append(tags, tag)
			}
		}
		tag, err := highest(tags, s.Semver)
		if err != nil {
			return choice{}, err
		}
		return o.find("refs/tags/", tag, "Tag")
	}
	head, found := o.refs["HEAD"]
	if !found {
		return choice{}, errors.New("it has no default branch: push a commit, or set Branch")
	}
	const symref = "symref=HEAD:refs/heads/"
	name := "HEAD"
	if i := slices.IndexFunc(o.capabilities, func(c string) bool { return strings.HasPrefix(c, symref) }); i >= 0 {
		name = strings.TrimPrefix(o.capabilities[i], symref)
	}
	return choice{name, head, head}, nil
}

func (o offer) find(prefix, name, property string) (choice, error) {
	want, found := o.refs[prefix+name]
	if !found {
		return choice{}, fmt.Errorf("there is no %s %s: push it, or correct %s", strings.ToLower(property), props.Quote(name), property)
	}
	return choice{name, want, cmp.Or(o.peeled[prefix+name], want)}, nil
}
