package oci

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/stackhand/stackhand/internal/source/fetch"
)

const pushWithFlux = "push the templates with flux push artifact"

// readFromArchive unpacks nothing to disk, so no name in the archive can do harm.
func readFromArchive(ctx context.Context, file io.ReadSeeker, name string) ([]byte, error) {
	files, template, err := scanArchive(ctx, file, name)
	if err != nil {
		return nil, err
	}
	target, err := fetch.FollowLinks(name, files.lookUp)
	if err != nil {
		return nil, err
	}
	if target != name {
		_, template, err = scanArchive(ctx, file, target)
		if err != nil {
			return nil, err
		}
	}
	if len(template) > fetch.TemplateLimit {
		return nil, fetch.ErrTemplateTooLarge
	}
	return template, nil
}

// scanArchive lists a tar.gz, and reads one file up to a byte past the template's limit.
func scanArchive(ctx context.Context, file io.ReadSeeker, wanted string) (files *listing, content []byte, err error) {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, nil, err
	}
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, nil, notArchive(err)
	}
	unpacked := fetch.Limit(ctx, unzipped, fetch.UnpackedLimit(), fetch.UnpackedTooLarge())
	archive := tar.NewReader(unpacked)
	files = &listing{entries: map[string]fetch.Entry{}}
	for {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return files, content, nil
		case unpacked.Remaining() < 0:
			return nil, nil, fetch.UnpackedTooLarge()
		case err != nil:
			return nil, nil, notArchive(err)
		case header.Size > unpacked.Remaining():
			return nil, nil, fetch.UnpackedTooLarge()
		}
		name := path.Clean(header.Name)
		if fetch.LeavesSource(name) {
			continue
		}
		if err := files.add(name, header); err != nil {
			return nil, nil, err
		}
		if name != wanted {
			continue
		}
		content, err = io.ReadAll(io.LimitReader(archive, fetch.TemplateLimit+1))
		if err != nil {
			return nil, nil, notArchive(err)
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
		// A hard link's target is a path from the top of the archive.
		toTop := strings.Repeat("../", strings.Count(name, "/"))
		return fetch.Entry{Kind: fetch.Link, Target: toTop + header.Linkname}
	}
	return fetch.Entry{Kind: fetch.Missing}
}

func notArchive(err error) error {
	return fmt.Errorf("its layer cannot be read as a tar.gz; %s: %w", pushWithFlux, err)
}
