package source

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
)

const pushWithFlux = "push the templates with flux push artifact"

// readFromArchive unpacks nothing to disk, so no name in the archive can do harm.
func readFromArchive(ctx context.Context, file io.ReadSeeker, name string) ([]byte, error) {
	entries, template, err := scanArchive(ctx, file, name)
	if err != nil {
		return nil, err
	}
	found, err := follow(name, func(at string) (entry, error) { return entries[at], nil })
	if err == nil && found != name {
		_, template, err = scanArchive(ctx, file, found)
	}
	if err == nil && len(template) > templateLimit {
		err = errTemplateTooLarge
	}
	return template, err
}

// scanArchive lists a tar.gz, and reads one file up to a byte past the template's limit.
func scanArchive(ctx context.Context, file io.ReadSeeker, wanted string) (entries map[string]entry, content []byte, err error) {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, nil, err
	}
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, nil, notArchive(err)
	}
	unpacked := &bounded{ctx, unzipped, expansion * downloadLimit, errUnpacksTooLarge()}
	archive, names := tar.NewReader(unpacked), 0
	entries = map[string]entry{}
	for {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return entries, content, nil
		case unpacked.left < 0 || err == nil && header.Size > unpacked.left:
			return nil, nil, unpacked.excess
		case err != nil:
			return nil, nil, notArchive(err)
		}
		name := path.Clean(header.Name)
		if leaves(name) {
			continue
		}
		entries[name] = archived(name, header)
		names += len(header.Name) + len(header.Linkname) + len(entries[name].target)
		for parent := path.Dir(name); parent != "." && entries[parent].kind == missing && names <= listingLimit; parent = path.Dir(parent) {
			entries[parent], names = entry{kind: folder}, names+len(parent)
		}
		if len(entries) > mostFiles || names > listingLimit {
			return nil, nil, errTooManyFiles
		}
		if name == wanted {
			if content, err = io.ReadAll(io.LimitReader(archive, templateLimit+1)); err != nil {
				return nil, nil, notArchive(err)
			}
		}
	}
}

func archived(name string, header *tar.Header) entry {
	switch header.Typeflag {
	case tar.TypeReg:
		return entry{kind: regular}
	case tar.TypeDir:
		return entry{kind: folder}
	case tar.TypeSymlink:
		return entry{link, header.Linkname}
	case tar.TypeLink: // whose target is from the archive's top
		return entry{link, strings.Repeat("../", strings.Count(name, "/")) + header.Linkname}
	}
	return entry{kind: missing}
}

func notArchive(err error) error {
	return fmt.Errorf("its layer cannot be read as a tar.gz; %s: %w", pushWithFlux, err)
}
