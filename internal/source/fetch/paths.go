package fetch

import (
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/stackhand/stackhand/internal/props"
)

// Kind is the kind of an Entry.
type Kind int

// The kinds of entry.
const (
	Missing Kind = iota
	File
	Folder
	Link
	Submodule
)

// Entry is what a source has at a path.
type Entry struct {
	Kind   Kind
	Target string // of a link
}

const maxLinks = 16

// LeavesSource reports whether a path, already cleaned, points outside the source.
func LeavesSource(clean string) bool {
	return path.IsAbs(clean) || clean == ".." || strings.HasPrefix(clean, "../")
}

// CleanPath returns the shortest form of a file's path, which must stay within the source.
func CleanPath(name string) (string, error) {
	clean := path.Clean(name)
	switch {
	case LeavesSource(clean):
		return "", outsideError(name)
	case clean == ".":
		return "", folderError(name)
	}
	return clean, nil
}

// FollowLinks returns the path of the file that name leads to. It looks up a
// path only after it has found the parent to be a folder.
func FollowLinks(name string, lookUp func(path string) (Entry, error)) (string, error) {
	clean, err := CleanPath(name)
	if err != nil {
		return "", err
	}
	current := "."
	remaining := strings.Split(clean, "/")
	links := 0
	lastLink := name
	for len(remaining) > 0 {
		current = path.Join(current, remaining[0])
		remaining = remaining[1:]
		if LeavesSource(current) {
			return "", outsideError(lastLink)
		}
		if current == "." {
			continue
		}
		entry, err := lookUp(current)
		switch {
		case err != nil:
			return "", err
		case entry.Kind == Folder:
			continue
		case entry.Kind == File && len(remaining) == 0:
			return current, nil
		case entry.Kind == Submodule:
			return "", fmt.Errorf("%s is a submodule, and those are not fetched: make its own repository the source",
				props.Quote(current))
		case entry.Kind != Link:
			wanted := path.Join(current, path.Join(remaining...))
			return "", missingError(wanted)
		case links == maxLinks:
			return "", fmt.Errorf("%s leads through more than %d symbolic links: look for a loop",
				props.Quote(name), maxLinks)
		case path.IsAbs(entry.Target):
			return "", outsideError(current)
		}
		// The link's target takes the place of its name.
		links++
		lastLink = current
		current = path.Dir(current)
		remaining = append(strings.Split(entry.Target, "/"), remaining...)
	}
	return "", folderError(name)
}

func outsideError(name string) error {
	return fmt.Errorf("%s leaves the source: keep the file, and every link to it, inside", props.Quote(name))
}

func folderError(name string) error {
	return fmt.Errorf("%s is a folder: name a file in it", props.Quote(name))
}

func missingError(name string) error {
	return NotExist(fmt.Errorf("there is no file %s: add it, or correct the path that names it", props.Quote(name)))
}

// NotExist makes an error match fs.ErrNotExist, and leaves its text alone.
func NotExist(err error) error { return notExistError{err} }

type notExistError struct{ error }

func (e notExistError) Is(target error) bool { return target == fs.ErrNotExist }
func (e notExistError) Unwrap() error        { return e.error }
