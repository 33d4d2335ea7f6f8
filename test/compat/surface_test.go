package compat

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// templateSurface is what a template's users depend on.
type templateSurface struct {
	Parameters map[string]struct {
		Type          string   `yaml:"Type"`
		Default       *string  `yaml:"Default" json:",omitempty"`
		AllowedValues []string `yaml:"AllowedValues" json:",omitempty"`
	} `yaml:"Parameters"`
	Outputs map[string]struct {
		Export struct {
			Name string `yaml:"Name" json:",omitempty"`
		} `yaml:"Export"`
	} `yaml:"Outputs"`
}

func readFromRepository(name string) []byte {
	return scenario.Must(os.ReadFile(filepath.Join(repository, name)))
}

func surfaceOf(t *testing.T, name string) (s templateSurface) {
	require.NoError(t, yaml.Unmarshal(readFromRepository(name), &s))
	return s
}

func TestTemplatesKeepTheirParametersAndExports(t *testing.T) {
	for file, want := range readJSON[map[string]templateSurface](t, "templates.json") {
		t.Run(file, func(t *testing.T) {
			got := surfaceOf(t, file)
			assert.Subset(t, got.Outputs, want.Outputs)
			for name, released := range want.Parameters {
				assert.Equal(t, released.Type, got.Parameters[name].Type, name)
				assert.Equal(t, released.Default, got.Parameters[name].Default, name)
				assert.Subset(t, got.Parameters[name].AllowedValues, released.AllowedValues, name)
				delete(got.Parameters, name)
			}
			for name, added := range got.Parameters {
				assert.NotNil(t, added.Default, "an upgrade gives no value for %s", name)
			}
		})
	}
}

func makeTargets() (targets []string) {
	for _, match := range regexp.MustCompile(`(?m)^(\w+):.*## `).FindAllSubmatch(readFromRepository("Makefile"), -1) {
		targets = append(targets, string(match[1]))
	}
	return targets
}

func TestMakeKeepsItsTargets(t *testing.T) {
	assert.Subset(t, makeTargets(), readJSON[[]string](t, "make-targets.json"))
}

// TestTheCommand runs the frozen copies. Scripts and links name the originals.
func TestEventsAndExamplesKeepTheirPaths(t *testing.T) {
	for _, pattern := range []string{"events/*/*.json", "templates/examples/*.yaml"} {
		copies := scenario.Must(filepath.Glob("testdata/" + pattern))
		require.NotEmpty(t, copies)
		for _, path := range copies {
			assert.FileExists(t, filepath.Join(repository, strings.TrimPrefix(path, "testdata/")))
		}
	}
}
