package source

import (
	"fmt"
	"path"
	"strings"

	"github.com/stackhand/stackhand/internal/props"
)

type kind int

const (
	missing kind = iota
	regular
	folder
	link
	submodule
)

// entry is what a source has at a path.
type entry struct {
	kind   kind
	target string // of a link
}

const mostLinks = 16

func leaves(clean string) bool {
	return path.IsAbs(clean) || clean == ".." || strings.HasPrefix(clean, "../")
}

// follow returns the path of the file that name leads to. It asks for a path
// only after it has found the parent to be a folder.
func follow(name string, at func(path string) (entry, error)) (string, error) {
	here, ahead, links, lastLink := ".", strings.Split(name, "/"), 0, name
	outside := func() error {
		return fmt.Errorf("%s leaves the source: keep the template, and every link to it, inside", props.Quote(lastLink))
	}
	for len(ahead) > 0 {
		next := path.Join(here, ahead[0])
		if ahead = ahead[1:]; leaves(next) {
			return "", outside()
		}
		if next == "." {
			here = next
			continue
		}
		found, err := at(next)
		switch {
		case err != nil:
			return "", err
		case found.kind == folder:
			here = next
		case found.kind == regular && len(ahead) == 0:
			return next, nil
		case found.kind == submodule:
			return "", fmt.Errorf("%s is a submodule, and those are not fetched: make its own repository the source", props.Quote(next))
		case found.kind != link:
			return "", fmt.Errorf("there is no file %s: add it, or correct TemplatePath", props.Quote(path.Join(next, path.Join(ahead...))))
		case links == mostLinks:
			return "", fmt.Errorf("%s leads through more than %d symbolic links: look for a loop", props.Quote(name), mostLinks)
		default:
			if links, lastLink = links+1, next; path.IsAbs(found.target) {
				return "", outside()
			}
			ahead = append(strings.Split(found.target, "/"), ahead...)
		}
	}
	return "", fmt.Errorf("%s is a folder: name the template's file in TemplatePath", props.Quote(name))
}
