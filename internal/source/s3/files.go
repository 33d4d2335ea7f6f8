package s3

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/stackhand/stackhand/internal/source/fetch"
)

// unreadable stands for the ETag of an object that is missing or denied, so that its arrival is a new revision.
const unreadable = ""

// etags are the ETags of the template and of the other objects that it needs.
type etags struct {
	template string
	others   map[string]string // by path
}

// revision is the template's ETag if the template stands alone, or else a digest of all the ETags.
func (e etags) revision() string {
	if len(e.others) == 0 {
		return "etag:" + e.template
	}
	digest := sha256.New()
	_, _ = fmt.Fprintf(digest, "%q\n", e.template)
	for _, path := range e.paths() {
		_, _ = fmt.Fprintf(digest, "%q %q\n", path, e.others[path])
	}
	return fmt.Sprintf("etags:%x", digest.Sum(nil)[:16])
}

func (e etags) paths() []string { return slices.Sorted(maps.Keys(e.others)) }

// files gets each object when it is asked for, and notes which version it got.
type files struct {
	source   *Source
	template []byte
	read     etags
}

func (f *files) Read(ctx context.Context, name string) ([]byte, error) {
	path, err := fetch.CleanPath(name)
	if err != nil {
		return nil, err
	}
	if path == f.source.templatePath {
		return slices.Clone(f.template), nil
	}
	content, etag, err := f.source.get(ctx, path)
	earlier, readBefore := f.read.others[path]
	if !readBefore {
		f.read.others[path] = etag
	}
	if err != nil {
		return nil, err
	}
	if readBefore && etag != earlier {
		return nil, fmt.Errorf("%s changed while the source was being read: sync again", f.source.address(path))
	}
	return content, nil
}

func (f *files) Revision() (revision string, watch []string) {
	return f.read.revision(), f.read.paths()
}

func (f *files) Close() { f.template = nil }
