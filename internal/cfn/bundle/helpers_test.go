package bundle_test

import (
	"context"
	"fmt"
	"io/fs"
	"strings"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/cfn/bundle"
)

const (
	rootPath       = "stacks/app.yaml"
	parametersPath = "env/prod"
	leaf           = "Resources:\n  Topic: {Type: AWS::SNS::Topic}\n"
)

// revision is a source's files by path. It notes what is read.
type revision struct {
	files map[string]string
	reads []string
}

func (r *revision) Read(_ context.Context, path string) ([]byte, error) {
	r.reads = append(r.reads, path)
	content, found := r.files[path]
	if !found {
		return nil, fs.ErrNotExist
	}
	return []byte(content), nil
}

// load uses the parameter file if there is one.
func (r *revision) load() (bundle.Bundle, error) {
	request := bundle.Request{TemplatePath: rootPath, URL: func(body []byte) string { return urlOf(string(body)) }}
	if _, found := r.files[parametersPath]; found {
		request.ParametersPath = parametersPath
	}
	return bundle.Load(context.Background(), r, request)
}

func load(files map[string]string) (bundle.Bundle, error) { return (&revision{files: files}).load() }

func loadParameters(file string) (bundle.Bundle, error) {
	return load(map[string]string{rootPath: leaf, parametersPath: file})
}

func urlOf(body string) string { return "https://bucket.example/" + stored.HexDigest(body, 16) }

// nesting is a template with a nested stack for each path or URL: S0 at line 2, S1 at line 3, and so on.
func nesting(paths ...string) string {
	var text strings.Builder
	text.WriteString("Resources:\n")
	for i, path := range paths {
		fmt.Fprintf(&text, "  S%d: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: %q}}\n", i, path)
	}
	return text.String()
}

// numbered repeats a format that has one %d.
func numbered(format string, count int) []string {
	texts := make([]string, count)
	for i := range texts {
		texts[i] = fmt.Sprintf(format, i)
	}
	return texts
}
