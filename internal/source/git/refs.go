package git

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/source/fetch"
)

const (
	branchPrefix = "refs/heads/"
	tagPrefix    = "refs/tags/"
)

// advertisement is what a server lists before it is asked for anything.
type advertisement struct {
	refs         map[string]plumbing.Hash
	peeled       map[string]plumbing.Hash // the commit of each annotated tag
	capabilities []string
}

// addLine takes in a line of the form "<id> <ref>". The first one also carries the capabilities.
func (a *advertisement) addLine(line string) {
	line, capabilities, hasCapabilities := strings.Cut(line, "\x00")
	if hasCapabilities {
		a.capabilities = strings.Fields(capabilities)
	}
	id, name, _ := strings.Cut(line, " ")
	if !plumbing.IsHash(id) {
		return
	}
	tag, isPeeled := strings.CutSuffix(name, "^{}")
	switch {
	case isPeeled:
		a.peeled[tag] = plumbing.NewHash(id)
	case name == "HEAD" || strings.HasPrefix(name, branchPrefix) || strings.HasPrefix(name, tagPrefix):
		a.refs[name] = plumbing.NewHash(id)
	}
}

func (a *advertisement) supports(capability string) bool {
	return slices.Contains(a.capabilities, capability)
}

// target is the commit to read, and the ref that leads to it.
type target struct {
	name   string        // of the branch or tag; empty for a commit that was given by its id
	want   plumbing.Hash // what to ask the server for: the commit, or its annotated tag
	commit plumbing.Hash
}

func (t target) revision() string {
	if t.name == "" {
		return "sha1:" + t.commit.String()
	}
	return t.name + "@sha1:" + t.commit.String()
}

func (a *advertisement) choose(spec Spec) (target, error) {
	switch {
	case spec.Commit != "":
		return a.findCommit(plumbing.NewHash(spec.Commit)), nil
	case spec.Branch != "":
		return a.findRef(branchPrefix, spec.Branch, "Branch")
	case spec.Tag != "":
		return a.findRef(tagPrefix, spec.Tag, "Tag")
	case spec.Semver != "":
		tag, err := fetch.HighestVersion(a.tags(), spec.Semver)
		if err != nil {
			return target{}, err
		}
		return a.findRef(tagPrefix, tag, "Tag")
	}
	return a.findDefaultBranch()
}

// findCommit prefers to ask for a tag of the commit, since some servers give out only the tips of refs.
func (a *advertisement) findCommit(commit plumbing.Hash) target {
	for tag, tagged := range a.peeled {
		if tagged == commit {
			return target{want: a.refs[tag], commit: commit}
		}
	}
	return target{want: commit, commit: commit}
}

// findRef looks for the branch or tag that a property names.
func (a *advertisement) findRef(prefix, name, property string) (target, error) {
	id, found := a.refs[prefix+name]
	if !found {
		return target{}, fmt.Errorf("there is no %s %s: push it, or correct %s",
			strings.ToLower(property), props.Quote(name), property)
	}
	return target{name: name, want: id, commit: cmp.Or(a.peeled[prefix+name], id)}, nil
}

func (a *advertisement) findDefaultBranch() (target, error) {
	head, found := a.refs["HEAD"]
	if !found {
		return target{}, errors.New("it has no default branch: push a commit, or set Branch")
	}
	for _, capability := range a.capabilities {
		if branch, ok := strings.CutPrefix(capability, "symref=HEAD:"+branchPrefix); ok {
			return target{name: branch, want: head, commit: head}, nil
		}
	}
	return target{name: "HEAD", want: head, commit: head}, nil
}

func (a *advertisement) tags() []string {
	var tags []string
	for name := range a.refs {
		if tag, isTag := strings.CutPrefix(name, tagPrefix); isTag {
			tags = append(tags, tag)
		}
	}
	return tags
}
