package bundle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/yamlfile"
	"github.com/stackhand/stackhand/internal/cfn/stack"
	"github.com/stackhand/stackhand/internal/cfn/template"
)

// The limits on the templates nested in one root template. A file counts once, however often it is named.
const (
	MaxNested      = 200
	MaxDepth       = 20
	MaxNestedBytes = 10 << 20
)

// tree loads a template and those below it. Children come first, since their URLs go into the parent.
type tree struct {
	files Files
	url   func(body []byte) string

	named     map[string]bool
	loaded    map[string]packaged
	bytesRead int
	bodies    [][]byte
}

// packaged is a template with URLs in place of paths.
type packaged struct {
	body []byte
	// deepest is the longest chain of files nested below it.
	deepest []string
}

// child is a nested template, as its parent names it.
type child struct {
	stack.LocalPath
	// file is the path from the top of the source.
	file string
}

func newTree(files Files, url func([]byte) string) *tree {
	return &tree{files: files, url: url, named: map[string]bool{}, loaded: map[string]packaged{}}
}

func (t *tree) loadRoot(ctx context.Context, file string) ([]byte, error) {
	source, err := readText(ctx, t.files, file)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(source)) == 0 {
		return nil, fmt.Errorf("%s: the template is empty", file)
	}
	parsed, err := template.Parse(source)
	if errors.Is(err, yamlfile.ErrExpandsTooFar) {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if err != nil {
		return source, nil //nolint:nilerr // CloudFormation may take what cannot be read here
	}
	root, err := t.pack(ctx, []string{file}, source, parsed)
	return root.body, err
}

// pack loads the children of the last file of chain, which leads to it from the root, and puts their URLs in it.
func (t *tree) pack(ctx context.Context, chain []string, source []byte, parsed *template.Template) (packaged, error) {
	file := chain[len(chain)-1]
	children, err := t.admitChildren(chain, parsed)
	if err != nil {
		return packaged{}, fmt.Errorf("%s: %w", file, err)
	}
	result := packaged{body: source}
	var links []link
	for _, c := range children {
		nested, err := t.loadChild(ctx, chain, c)
		if err != nil {
			return packaged{}, err
		}
		links = append(links, link{from: c.LocalPath, url: t.url(nested.body)})
		if len(nested.deepest) >= len(result.deepest) {
			result.deepest = slices.Concat([]string{c.file}, nested.deepest)
		}
	}
	if len(links) == 0 {
		return result, nil
	}
	result.body, err = rewrite(source, links)
	if err != nil {
		return packaged{}, fmt.Errorf("%s: %w", file, err)
	}
	return result, nil
}

// admitChildren counts the templates that one names, and refuses what it can before any of them is read.
func (t *tree) admitChildren(chain []string, parsed *template.Template) ([]child, error) {
	paths := stack.LocalPaths(parsed)
	unpackaged := slices.DeleteFunc(slices.Clone(paths), func(p stack.LocalPath) bool { return p.IsTemplate })
	if len(unpackaged) > 0 {
		return nil, stack.NeedsPackaging(unpackaged)
	}
	var children []child
	for _, p := range paths {
		file, err := locate(chain[len(chain)-1], p)
		if err != nil {
			return nil, err
		}
		if slices.Contains(chain, file) {
			return nil, faultAt(p.Line, "%s makes a cycle of nested templates: %s -> %s", p.Name, arrows(chain), file)
		}
		t.named[file] = true
		if len(t.named) > MaxNested {
			return nil, faultAt(p.Line, "%s names %s, which passes the limit of %d nested templates", p.Name, file, MaxNested)
		}
		children = append(children, child{LocalPath: p, file: file})
	}
	return children, nil
}

// locate turns a path from the parent's folder into one from the top of the source.
func locate(parent string, p stack.LocalPath) (string, error) {
	given := strings.TrimSpace(p.Path)
	file := path.Join(path.Dir(parent), given)
	switch {
	case given == "":
		return "", faultAt(p.Line, "%s is empty", p.Name)
	case strings.Contains(given, `\`):
		return "", faultAt(p.Line, "%s has a backslash; separate folders with /", p.Name)
	case path.IsAbs(given), file == "..", strings.HasPrefix(file, "../"):
		return "", faultAt(p.Line, "%s names %q, which leaves the source. Give a path from this template's folder",
			p.Name, given)
	}
	return file, nil
}

func (t *tree) loadChild(ctx context.Context, above []string, c child) (packaged, error) {
	chain := slices.Concat(above, []string{c.file})
	// A file that was within the limit where it was first named may not be here.
	nested, known := t.loaded[c.file]
	longest := slices.Concat(chain, nested.deepest)
	if len(longest)-1 > MaxDepth {
		return packaged{}, fmt.Errorf("templates are nested past the limit of %d levels: %s", MaxDepth, arrows(longest))
	}
	if known {
		return nested, nil
	}
	source, err := t.readChild(ctx, c)
	if err != nil {
		return packaged{}, fmt.Errorf("%s: line %d: %s: %w", above[len(above)-1], c.Line, c.Name, err)
	}
	// CloudFormation would report a fault under the URL, which does not say what file it was.
	parsed, err := template.Parse(source)
	if err != nil {
		return packaged{}, fmt.Errorf("%s: %w", c.file, yamlfile.Redact(err))
	}
	nested, err = t.pack(ctx, chain, source, parsed)
	if err != nil {
		return packaged{}, err
	}
	t.loaded[c.file] = nested
	if !slices.ContainsFunc(t.bodies, func(body []byte) bool { return bytes.Equal(body, nested.body) }) {
		t.bodies = append(t.bodies, nested.body)
	}
	return nested, nil
}

func (t *tree) readChild(ctx context.Context, c child) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	source, err := readText(ctx, t.files, c.file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the nested template %s is not in the source", c.file)
	}
	if err != nil {
		return nil, err
	}
	t.bytesRead += len(source)
	if t.bytesRead > MaxNestedBytes {
		return nil, fmt.Errorf("%s takes the nested templates past the limit of %d MB together", c.file, MaxNestedBytes>>20)
	}
	return source, nil
}

func arrows(files []string) string { return strings.Join(files, " -> ") }
