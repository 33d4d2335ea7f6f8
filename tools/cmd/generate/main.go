// Command generate writes the transform-free template and the manual's tables
// of properties. It is run by make generate.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/stackhand/stackhand/internal/resource/catalog"
	"github.com/stackhand/stackhand/internal/schema"
	"github.com/stackhand/stackhand/tools/flatten"
	"github.com/stackhand/stackhand/tools/internal/command"
)

// file is what a generated file should hold, and what that comes from.
type file struct {
	path    string
	content []byte
	source  string
}

func main() {
	check := flag.Bool("check", false, "write nothing, and fail if a file is out of date")
	command.Main("generate", func(context.Context) error {
		template, err := flatTemplate()
		if err != nil {
			return err
		}
		pages, err := pagesWithTables()
		if err != nil {
			return err
		}
		var failures []error
		for _, f := range append(pages, template) {
			failures = append(failures, f.update(*check))
		}
		return errors.Join(failures...)
	})
}

func (f file) update(onlyCheck bool) error {
	if got, _ := os.ReadFile(f.path); bytes.Equal(got, f.content) {
		return nil
	}
	if onlyCheck {
		return fmt.Errorf("%s does not match %s: run make generate", f.path, f.source)
	}
	return os.WriteFile(f.path, f.content, 0o644)
}

func flatTemplate() (file, error) {
	source, err := os.ReadFile(flatten.Source)
	if err != nil {
		return file{}, err
	}
	content, err := flatten.Template(source, flatten.Code{})
	return file{path: flatten.Generated, content: content, source: flatten.Source}, err
}

func pagesWithTables() ([]file, error) {
	paths, err := filepath.Glob("docs/*.md")
	if err != nil {
		return nil, err
	}
	var pages []file
	for _, path := range paths {
		old, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		page, err := schema.WriteTables(string(old), catalog.Types())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		pages = append(pages, file{path: path, content: []byte(page), source: "the decoders"})
	}
	return pages, nil
}
