package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/source/fetch"
)

const linkLimit = 4096

var errLongLink = errors.New("a symbolic link's target is longer than any path: correct the link")

// openCommit indexes a pack, and finds the top of a commit's files.
func openCommit(ctx context.Context, file io.ReadSeeker, commit plumbing.Hash) (*treeWalker, error) {
	p, err := indexPack(ctx, file)
	if err != nil {
		return nil, err
	}
	text, err := p.read(ctx, plumbing.CommitObject, commit, memoryLimit, errObjectTooLarge)
	if err != nil {
		return nil, err
	}
	firstLine, _, _ := bytes.Cut(text, []byte("\n"))
	root := plumbing.NewHash(string(bytes.TrimPrefix(firstLine, []byte("tree "))))
	return &treeWalker{pack: p, ids: map[string]plumbing.Hash{".": root}}, nil
}

// treeWalker goes down a commit's trees, and remembers the id of each path on the way.
type treeWalker struct {
	pack *pack
	ids  map[string]plumbing.Hash
}

// readFile returns the file that the commit has at a path.
func (w *treeWalker) readFile(ctx context.Context, name string) ([]byte, error) {
	found, err := fetch.FollowLinks(name, func(at string) (fetch.Entry, error) { return w.visit(ctx, at) })
	if err != nil {
		return nil, err
	}
	content, err := w.pack.read(ctx, plumbing.BlobObject, w.ids[found], fetch.TemplateLimit, fetch.ErrTemplateTooLarge)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", props.Quote(name), err)
	}
	if bytes.HasPrefix(content, []byte("version https://git-lfs.")) {
		return nil, fmt.Errorf("%s is in Git LFS, which is not fetched: commit it as an ordinary file",
			props.Quote(name))
	}
	return content, nil
}

// visit returns what is at a path whose parent has been visited.
func (w *treeWalker) visit(ctx context.Context, at string) (fetch.Entry, error) {
	tree, err := w.pack.read(ctx, plumbing.TreeObject, w.ids[path.Dir(at)], memoryLimit, errObjectTooLarge)
	if err != nil {
		return fetch.Entry{}, err
	}
	mode, id := findInTree(tree, path.Base(at))
	w.ids[at] = id
	switch mode {
	case filemode.Empty:
		return fetch.Entry{Kind: fetch.Missing}, nil
	case filemode.Dir:
		return fetch.Entry{Kind: fetch.Folder}, nil
	case filemode.Submodule:
		return fetch.Entry{Kind: fetch.Submodule}, nil
	case filemode.Symlink:
		linkTarget, err := w.pack.read(ctx, plumbing.BlobObject, id, linkLimit, errLongLink)
		return fetch.Entry{Kind: fetch.Link, Target: string(linkTarget)}, err
	}
	return fetch.Entry{Kind: fetch.File}, nil
}

// findInTree finds a name in a tree, whose entries are "mode name", a zero byte and an id.
func findInTree(tree []byte, name string) (filemode.FileMode, plumbing.Hash) {
	const idSize = len(plumbing.ZeroHash)
	for {
		head, rest, _ := bytes.Cut(tree, []byte{0})
		if len(rest) < idSize {
			return filemode.Empty, plumbing.ZeroHash
		}
		digits, entryName, _ := bytes.Cut(head, []byte(" "))
		if string(entryName) == name {
			mode, _ := filemode.New(string(digits))
			return mode, plumbing.Hash(rest[:idSize])
		}
		tree = rest[idSize:]
	}
}
