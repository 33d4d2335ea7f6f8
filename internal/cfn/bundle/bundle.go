// Package bundle gathers what one revision gives a stack: its template, the templates
// nested in that, and a file of parameters. It reads files and writes nothing, so a
// revision with a fault anywhere is refused before anything is uploaded.
package bundle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/cfn/stack"
	"github.com/stackhand/stackhand/internal/cfn/template"
)

// Files are those of one revision.
type Files interface {
	// Read takes a path from the top of the source. A missing file is fs.ErrNotExist.
	Read(ctx context.Context, path string) ([]byte, error)
}

// Request says what to load.
type Request struct {
	TemplatePath string
	// ParametersPath is empty if there is no parameter file.
	ParametersPath string
	// URL says where a nested template will be uploaded. It must depend on all of the
	// body, so that a change to a nested template changes each template above it.
	URL func(body []byte) string
}

// Bundle is what a revision gives a stack.
type Bundle struct {
	// Template has a URL in place of each path of a nested template.
	Template []byte
	// Nested are the bodies that must be at those URLs, and at the URLs in them. No two are equal.
	Nested [][]byte
	// Parameters and Tags are the parameter file's.
	Parameters, Tags map[string]string
}

// Load reads a template, the templates nested in it, and the parameter file.
func Load(ctx context.Context, files Files, r Request) (Bundle, error) {
	var b Bundle
	if r.ParametersPath != "" {
		file, err := loadParameters(ctx, files, r)
		if err != nil {
			return Bundle{}, err
		}
		b.Parameters = valuesOf(file.parameters)
		b.Tags = valuesOf(file.tags)
	}
	templates := newTree(files, r.URL)
	root, err := templates.loadRoot(ctx, r.TemplatePath)
	if err != nil {
		return Bundle{}, err
	}
	b.Template = root
	b.Nested = templates.bodies
	return b, nil
}

func loadParameters(ctx context.Context, files Files, r Request) (ParameterFile, error) {
	source, err := readText(ctx, files, r.ParametersPath)
	if errors.Is(err, fs.ErrNotExist) {
		return ParameterFile{}, fmt.Errorf("the parameter file %s is not in the source", r.ParametersPath)
	}
	if err != nil {
		return ParameterFile{}, err
	}
	file, err := ParseParameters(source)
	if err != nil {
		return ParameterFile{}, fmt.Errorf("%s: %w", r.ParametersPath, err)
	}
	if err := file.checkForSync(r); err != nil {
		return ParameterFile{}, fmt.Errorf("%s: %w", r.ParametersPath, err)
	}
	return file, nil
}

// readText returns a file as UTF-8, whatever its byte order mark says.
func readText(ctx context.Context, files Files, path string) ([]byte, error) {
	content, err := files.Read(ctx, path)
	if err != nil {
		return nil, err
	}
	content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(content) > template.MaxSize {
		return nil, fmt.Errorf("%s is larger than the limit of 1 MB", path)
	}
	return content, nil
}

// Digest identifies all that the bundle puts in a change set. Nested templates count
// through their URLs. The format and the comments of the parameter file do not count.
func (b Bundle) Digest() string {
	parts := []any{b.Template}
	for _, values := range []map[string]string{b.Parameters, b.Tags} {
		if len(values) == 0 {
			values = nil // no file and an empty one are the same
		}
		parts = append(parts, values)
	}
	raw, _ := json.Marshal(parts) // bytes and maps of strings always encode
	return stored.HexDigest(string(raw), 16)
}

// Secrets are the file's parameter values, any of which may be secret.
func (b Bundle) Secrets() []string { return slices.Sorted(maps.Values(b.Parameters)) }

// Merge adds the file's parameters and tags to a copy of own, whose values win.
func (b Bundle) Merge(own stack.Settings) (stack.Settings, error) {
	merged := own
	if len(b.Parameters) > 0 {
		merged.Parameters = maps.Clone(b.Parameters)
		maps.Copy(merged.Parameters, own.Parameters)
	}
	if len(b.Tags) > 0 {
		merged.Tags = maps.Clone(b.Tags)
		for key, value := range own.Tags {
			// IAM, to whose roles a stack's tags spread, refuses keys that differ only in case.
			maps.DeleteFunc(merged.Tags, func(other, _ string) bool { return strings.EqualFold(other, key) })
			merged.Tags[key] = value
		}
	}
	const tooMany = "the parameter file and the resource have %d %s together; a stack takes %d"
	if len(merged.Parameters) > maxParameters {
		return own, fmt.Errorf(tooMany, len(merged.Parameters), "parameters", maxParameters)
	}
	if len(merged.Tags) > maxTags {
		return own, fmt.Errorf(tooMany, len(merged.Tags), "tags", maxTags)
	}
	return merged, nil
}
