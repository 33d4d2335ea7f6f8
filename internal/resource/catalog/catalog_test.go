package catalog_test

import (
	"go/parser"
	"go/token"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/resource/catalog"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const root = "../../../"

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(root + path)
	require.NoError(t, err)
	return string(content)
}

var mainCall = regexp.MustCompile(`provider\.Main\(([^)]*)\)`)

func TestCatalogMirrorsTheMainPackages(t *testing.T) {
	assert.Len(t, scenario.Must(os.ReadDir(root+"functions")), len(catalog.Functions)+1, "and the responder")
	for _, f := range catalog.Functions {
		path := "functions/" + f.Name + "/main.go"
		source := read(t, path)
		call := mainCall.FindStringSubmatch(source)
		require.NotNil(t, call, "%s does not call provider.Main", path)
		arguments := strings.TrimSuffix(strings.TrimSpace(call[1]), ",")
		assert.Len(t, strings.Split(arguments, ","), len(f.Parts), path)

		imports := importsOf(t, source)
		for _, part := range f.Parts {
			if kind, isType := part.(provider.Type); isType {
				assert.Equal(t, f.Name, kind.FunctionName(), "%s would keep its records under another's prefix", kind.Serves())
				assert.Contains(t, imports, packageOfProperties(t, part), path)
			}
		}
	}
}

func importsOf(t *testing.T, source string) []string {
	file, err := parser.ParseFile(token.NewFileSet(), "main.go", source, parser.ImportsOnly)
	require.NoError(t, err)
	var paths []string
	for _, spec := range file.Imports {
		paths = append(paths, strings.Trim(spec.Path.Value, `"`))
	}
	return paths
}

var typeArgument = regexp.MustCompile(`\[(.+)\.Properties\]$`)

// packageOfProperties is the package that defines a type, which is a provider.Definition of its Properties.
func packageOfProperties(t *testing.T, part provider.Part) string {
	match := typeArgument.FindStringSubmatch(reflect.TypeOf(part).String())
	require.NotNil(t, match, part.Serves())
	return match[1]
}

var (
	innerCapital = regexp.MustCompile(`\B[A-Z]`)
	propertyRow  = regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (Required\\.)?")
)

// documentedProperties reads the table of properties on a type's page.
func documentedProperties(t *testing.T, kind provider.Type) (all, required []string) {
	name := innerCapital.ReplaceAllString(strings.TrimPrefix(kind.Serves(), "Custom::"), "-$0")
	page := "docs/" + strings.ToLower(name) + ".md"
	_, section, found := strings.Cut(read(t, page), "\n## Properties\n")
	require.True(t, found, "%s has no section on properties", page)
	section, _, _ = strings.Cut(section, "\n#")

	rows := propertyRow.FindAllStringSubmatch(section, -1)
	require.NotEmpty(t, rows, "%s has no table of properties", page)
	for _, row := range rows {
		all = append(all, row[1])
		if row[2] != "" {
			required = append(required, row[1])
		}
	}
	return all, required
}

func TestEachTypesPageHasARowForEachProperty(t *testing.T) {
	require.NotEmpty(t, catalog.Types())
	for _, kind := range catalog.Types() {
		var required []string
		for _, fault := range kind.Validate(nil) {
			if fault.Message == "is required" {
				required = append(required, fault.Path)
			}
		}
		require.NotEmpty(t, required, "%s requires no property", kind.Serves())

		documented, documentedAsRequired := documentedProperties(t, kind)
		assert.ElementsMatch(t, kind.Properties(), documented, kind.Serves())
		assert.ElementsMatch(t, required, documentedAsRequired, kind.Serves())
	}
}
