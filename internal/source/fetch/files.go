package fetch

import (
	"context"
	"fmt"
)

// Files are the files of one revision. They are not safe for concurrent use.
type Files interface {
	// Read returns a file, by its path from the top of the source. The file is within TemplateLimit.
	// If it is missing, the error is fs.ErrNotExist. No path and no link leads out of the source.
	Read(ctx context.Context, path string) ([]byte, error)
	// Revision names what has been read so far, or was looked for and could not be read.
	//
	// For Git and OCI it is always what Fetch gave, and watch is empty. S3 has no revision of a folder, so there
	// it covers the objects that were read, and watch lists those other than the template. After the last Read,
	// even one that failed, use this revision in place of Fetch's, store watch, and give it to the next Resolve.
	Revision() (revision string, watch []string)
	// Close frees the download.
	Close()
}

// Snapshot is a download that holds every file of a revision.
type Snapshot struct {
	File TempFile
	// Name is the revision, and URL its source.
	Name, URL string
	ReadFile  func(ctx context.Context, path string) ([]byte, error)
}

// Read implements Files.
func (s Snapshot) Read(ctx context.Context, path string) ([]byte, error) {
	content, err := s.ReadFile(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("reading %s of %s: %w", s.Name, s.URL, err)
	}
	return content, nil
}

// Revision implements Files.
func (s Snapshot) Revision() (revision string, watch []string) { return s.Name, nil }

// Close implements Files.
func (s Snapshot) Close() { s.File.Discard() }
