package flatten

import (
	"cmp"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/cfn/template"
)

func read(t *testing.T, name string) []byte {
	content, err := os.ReadFile("../../" + name)
	require.NoError(t, err)
	return content
}

func parse(t *testing.T, source []byte) template.Value {
	root, err := template.ParseValue(source)
	require.NoError(t, err)
	return root
}

func providerParameters(t *testing.T) template.Value {
	out, err := Template(read(t, Source), Code{})
	require.NoError(t, err)
	return parse(t, out).Get("Parameters")
}

func TestTheManualListsEveryParameter(t *testing.T) {
	declared := providerParameters(t)
	want := map[string]string{}
	for i, name := range declared.Keys {
		want[name] = "required"
		if value := declared.Items[i].Get("Default"); value.Kind != template.Absent {
			want[name] = cmp.Or(value.Text, "empty")
		}
	}
	_, section, _ := strings.Cut(string(read(t, "docs/deployment.md")), "\n## Parameters\n")
	section, _, _ = strings.Cut(section, "\n## ")
	got := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\| `?(.+?)`? \\|").FindAllStringSubmatch(section, -1) {
		got[row[1]] = row[2]
	}
	assert.Equal(t, want, got, "the parameters and defaults in docs/deployment.md")
}

func TestTheStackSetsTemplatesAgree(t *testing.T) {
	declared := providerParameters(t)
	stackSet := parse(t, read(t, "templates/stacksets/stackset.yaml"))
	passed := stackSet.Get("Resources", "Provider", "Properties", "Parameters").Items
	require.NotEmpty(t, passed)
	for _, parameter := range passed {
		assert.Contains(t, declared.Keys, parameter.Get("ParameterKey").Text)
	}
	bucket := parse(t, read(t, "templates/stacksets/code-bucket.yaml"))
	assert.Equal(t, BucketPattern, bucket.Get("Parameters", BucketParameter, "AllowedPattern").Text)
}
