package oci

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/source/fetch"
)

const pushWithFlux = "push the templates with flux push artifact"

// keptLimit bounds the files that stay in memory from the first pass over an archive.
const keptLimit = 16 * fetch.Megabyte

// archive is a tar.gz. Nothing is unpacked to disk, so no name in it can do harm.
//
// A tar.gz can be read only from its start. So the pass that lists it also keeps the files
// that look like templates or parameter files, and any other file takes a pass of its own.
type archive struct {
	file      io.ReadSeeker
	listing   listing
	kept      map[string][]byte
	keptBytes int64
}

func openArchive(ctx context.Context, file io.ReadSeeker) (*archive, error) {
	a := &archive{file: file, listing: listing{entries: map[string]fetch.Entry{}}, kept: map[string][]byte{}}
	if err := a.scan(ctx, a.add); err != nil {
		return nil, err
	}
	return a, nil
}

// add lists an entry, and keeps its content if it is likely to be read and there is room.
func (a *archive) add(name string, header *tar.Header, body io.Reader) error {
	if err := a.listing.add(name, header); err != nil {
		return err
	}
	delete(a.kept, name) // of two entries with one name, the later counts
	fits := header.Size <= fetch.TemplateLimit && a.keptBytes+header.Size <= keptLimit
	if header.Typeflag != tar.TypeReg || !fits || !looksLikeTemplate(name) {
		return nil
	}
	content := make([]byte, header.Size)
	if _, err := io.ReadFull(body, content); err != nil {
		return notArchive(err)
	}
	a.kept[name] = content
	a.keptBytes += header.Size
	return nil
}

func looksLikeTemplate(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json", ".template"}, path.Ext(name))
}

// readFile returns the file that the archive has at a path.
func (a *archive) readFile(ctx context.Context, name string) ([]byte, error) {
	target, err := fetch.FollowLinks(name, a.listing.lookUp)
	if err != nil {
		return nil, err
	}
	if content, isKept := a.kept[target]; isKept {
		return slices.Clone(content), nil
	}
	var content []byte
	err = a.scan(ctx, func(at string, _ *tar.Header, body io.Reader) (err error) {
		if at == target {
			content, err = io.ReadAll(io.LimitReader(body, fetch.TemplateLimit+1))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(content) > fetch.TemplateLimit {
		return nil, fmt.Errorf("%s: %w", props.Quote(name), fetch.ErrTemplateTooLarge)
	}
	return content, nil
}

// scan visits each entry whose name is within the source.
func (a *archive) scan(ctx context.Context, visit func(name string, header *tar.Header, body io.Reader) error) error {
	if _, err := a.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	unzipped, err := gzip.NewReader(a.file)
	if err != nil {
		return notArchive(err)
	}
	unpacked := fetch.Limit(ctx, unzipped, fetch.UnpackedLimit(), fetch.UnpackedTooLarge())
	entries := tar.NewReader(unpacked)
	for {
		header, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case unpacked.Remaining() < 0:
			return fetch.UnpackedTooLarge()
		case err != nil:
			return notArchive(err)
		case header.Size > unpacked.Remaining():
			return fetch.UnpackedTooLarge()
		}
		name := path.Clean(header.Name)
		if fetch.LeavesSource(name) {
			continue
		}
		if err := visit(name, header, entries); err != nil {
			return err
		}
	}
}

// listing is what an archive has at each path.
type listing struct {
	entries   map[string]fetch.Entry
	nameBytes int // the memory that names and targets take
}

func (l *listing) lookUp(name string) (fetch.Entry, error) { return l.entries[name], nil }

// add lists an entry and the folders above it, which an archive may leave out.
func (l *listing) add(name string, header *tar.Header) error {
	entry := entryOf(name, header)
	l.entries[name] = entry
	l.nameBytes += len(header.Name) + len(header.Linkname) + len(entry.Target)
	for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
		if l.entries[parent].Kind != fetch.Missing || l.nameBytes > fetch.ListingLimit {
			break
		}
		l.entries[parent] = fetch.Entry{Kind: fetch.Folder}
		l.nameBytes += len(parent)
	}
	if len(l.entries) > fetch.MaxFiles || l.nameBytes > fetch.ListingLimit {
		return fetch.ErrTooManyFiles
	}
	return nil
}

func entryOf(name string, header *tar.Header) fetch.Entry {
	switch header.Typeflag {
	case tar.TypeReg:
		return fetch.Entry{Kind: fetch.File}
	case tar.TypeDir:
		return fetch.Entry{Kind: fetch.Folder}
	case tar.TypeSymlink:
		return fetch.Entry{Kind: fetch.Link, Target: header.Linkname}
	case tar.TypeLink:
		if path.IsAbs(header.Linkname) {
			return fetch.Entry{Kind: fetch.Link, Target: header.Linkname}
		}
		// A hard link's target is a path from the top of the archive.
		toTop := strings.Repeat("../", strings.Count(name, "/"))
		return fetch.Entry{Kind: fetch.Link, Target: toTop + header.Linkname}
	}
	return fetch.Entry{Kind: fetch.Missing}
}

func notArchive(err error) error {
	return fmt.Errorf("its layer cannot be read as a tar.gz; %s: %w", pushWithFlux, err)
}
