// Package sourcetest serves Git repositories and OCI artifacts on loopback, for
// tests. It needs no git binary.
package sourcetest

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/memory"
	"github.com/stretchr/testify/require"
)

const linkMark = "\x00link:"

// Submodule is the content that makes a file a submodule.
const Submodule = "\x00submodule"

// Link returns the content that makes a file a symbolic link.
func Link(target string) string { return linkMark + target }

// Git is a repository whose default branch is main.
type Git struct {
	t       testing.TB
	fetches atomic.Int64

	mu      sync.Mutex
	store   *memory.Storage
	head    plumbing.Hash
	tags    map[string]plumbing.Hash
	peeled  map[plumbing.Hash]plumbing.Hash   // an annotated tag's commit
	objects map[plumbing.Hash][]plumbing.Hash // what a fetch of depth 1 gets
}

// NewGit returns an empty repository.
func NewGit(t testing.TB) *Git {
	return &Git{
		t:       t,
		store:   memory.NewStorage(),
		tags:    map[string]plumbing.Hash{},
		peeled:  map[plumbing.Hash]plumbing.Hash{},
		objects: map[plumbing.Hash][]plumbing.Hash{},
	}
}

var author = object.Signature{Name: "Test", Email: "test@example.com", When: time.Unix(1_700_000_000, 0).UTC()}

// Commit adds a commit to main that has these files and no others.
func (g *Git) Commit(files map[string]string) (sha string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	reachable := map[plumbing.Hash]bool{}
	root := g.putTree(files, reachable)
	commit := &object.Commit{Author: author, Committer: author, Message: "Change\n", TreeHash: root}
	if !g.head.IsZero() {
		commit.ParentHashes = []plumbing.Hash{g.head}
	}
	g.head = g.put(commit.Encode)
	g.objects[g.head] = slices.AppendSeq([]plumbing.Hash{g.head}, maps.Keys(reachable))
	return g.head.String()
}

// Tag gives main's last commit an annotated tag.
func (g *Git) Tag(name string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	tag := &object.Tag{
		Name:       name,
		Tagger:     author,
		Message:    "Release\n",
		TargetType: plumbing.CommitObject,
		Target:     g.head,
	}
	id := g.put(tag.Encode)
	g.tags[name] = id
	g.peeled[id] = g.head
	g.objects[id] = append([]plumbing.Hash{id}, g.objects[g.head]...)
}

// Fetches counts the packs that were asked for.
func (g *Git) Fetches() int { return int(g.fetches.Load()) }

func (g *Git) put(encode func(plumbing.EncodedObject) error) plumbing.Hash {
	o := g.store.NewEncodedObject()
	require.NoError(g.t, encode(o))
	id, err := g.store.SetEncodedObject(o)
	require.NoError(g.t, err)
	return id
}

// putTree stores the files and their folders, and adds the id of each to reachable.
func (g *Git) putTree(files map[string]string, reachable map[plumbing.Hash]bool) plumbing.Hash {
	var entries []object.TreeEntry
	folders := map[string]map[string]string{}
	for path, content := range files {
		name, rest, nested := strings.Cut(path, "/")
		switch {
		case nested && folders[name] == nil:
			folders[name] = map[string]string{rest: content}
		case nested:
			folders[name][rest] = content
		case content == Submodule:
			entries = append(entries, object.TreeEntry{Name: name, Mode: filemode.Submodule, Hash: plumbing.Hash{1}})
		default:
			entry := g.putBlob(name, content)
			entries = append(entries, entry)
			reachable[entry.Hash] = true
		}
	}
	for name, inside := range folders {
		id := g.putTree(inside, reachable)
		entries = append(entries, object.TreeEntry{Name: name, Mode: filemode.Dir, Hash: id})
	}
	// Git sorts a folder as if its name ended in a slash.
	sortKey := func(e object.TreeEntry) string {
		if e.Mode == filemode.Dir {
			return e.Name + "/"
		}
		return e.Name
	}
	slices.SortFunc(entries, func(a, b object.TreeEntry) int { return cmp.Compare(sortKey(a), sortKey(b)) })
	id := g.put((&object.Tree{Entries: entries}).Encode)
	reachable[id] = true
	return id
}

func (g *Git) putBlob(name, content string) object.TreeEntry {
	mode := filemode.Regular
	if target, isLink := strings.CutPrefix(content, linkMark); isLink {
		mode = filemode.Symlink
		content = target
	}
	id := g.put(func(o plumbing.EncodedObject) error {
		o.SetType(plumbing.BlobObject)
		w, _ := o.Writer()
		_, err := io.WriteString(w, content)
		return err
	})
	return object.TreeEntry{Name: name, Mode: mode, Hash: id}
}
