package source

import (
	"bytes"
	"context"
	"errors"
	"io"
	"path"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

const longestLink = 4096

var errLongLink = errors.New("a symbolic link's target is longer than any path: correct the link")

func readFromPack(ctx context.Context, file io.ReadSeeker, commit plumbing.Hash, name string) ([]byte, error) {
	p, err := indexPack(ctx, file)
	if err != nil {
		return nil, err
	}
	text, err := p.object(ctx, plumbing.CommitObject, commit, memoryLimit, errObjectTooLarge)
	if err != nil {
		return nil, err
	}
	root, _, _ := bytes.Cut(bytes.TrimPrefix(text, []byte("tree ")), []byte("\n"))
	ids := map[string]plumbing.Hash{".": plumbing.NewHash(string(root))}

	found, err := follow(name, func(at string) (entry, error) {
		tree, err := p.object(ctx, plumbing.TreeObject, ids[path.Dir(at)], memoryLimit, errObjectTooLarge)
		if err != nil {
			return entry{}, err
		}
		var mode filemode.FileMode
		switch mode, ids[at] = member(tree, path.Base(at)); mode {
		case filemode.Empty:
			return entry{kind: missing}, nil
		case filemode.Dir:
			return entry{kind: folder}, nil
		case filemode.Submodule:
			return entry{kind: submodule}, nil
		case filemode.Symlink:
			target, err := p.object(ctx, plumbing.BlobObject, ids[at], longestLink, errLongLink)
			return entry{link, string(target)}, err
		}
		return entry{kind: regular}, nil
	})
	if err != nil {
		return nil, err
	}
	template, err := p.object(ctx, plumbing.BlobObject, ids[found], templateLimit, errTemplateTooLarge)
	if bytes.HasPrefix(template, []byte("version https://git-lfs.")) {
		return nil, errors.New("the template is in Git LFS, which is not fetched: commit it as an ordinary file")
	}
	return template, err
}

// member finds a name in a tree, whose entries are "mode name", a zero and an id.
func member(tree []byte, name string) (filemode.FileMode, plumbing.Hash) {
	for {
		var id plumbing.Hash
		head, rest, _ := bytes.Cut(tree, []byte{0})
		if copy(id[:], rest) < len(id) {
			return filemode.Empty, plumbing.ZeroHash
		}
		if digits, named, _ := bytes.Cut(head, []byte(" ")); string(named) == name {
			mode, _ := filemode.New(string(digits))
			return mode, id
		}
		tree = rest[len(id):]
	}
}
