package flatten

import (
	"cmp"
	"os"
	"regexp"
	"slices"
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

// localParameters are those of the provider that stackset.yaml does not pass, and why.
var localParameters = map[string]string{
	"Architecture":        "make publish pins it to the code",
	"VpcSubnetIds":        "a subnet is in one account and Region",
	"VpcSecurityGroupIds": "a security group is in one account and Region",
}

// requiredOfAStackSet have no default there, so that nobody installs unconfined functions in a whole organization.
var requiredOfAStackSet = []string{"PermissionsBoundaryName", "RoleNamePrefixes", "AllowedClusters"}

func TestTheStackSetPassesEveryParameterThatIsNotLocal(t *testing.T) {
	provider := providerParameters(t)
	stackSet := parse(t, read(t, "templates/stacksets/stackset.yaml"))
	passed := map[string]string{}
	for _, parameter := range stackSet.Get("Resources", "Provider", "Properties", "Parameters").Items {
		passed[parameter.Get("ParameterKey").Text] = parameter.Get("ParameterValue", "Ref").Text
	}
	for name := range localParameters {
		assert.Contains(t, provider.Keys, name)
		assert.NotContains(t, passed, name)
	}
	for _, name := range provider.Keys {
		if localParameters[name] != "" {
			continue
		}
		require.Equal(t, name, passed[name], "pass %s in stackset.yaml, or list it in localParameters", name)
		require.Contains(t, stackSet.Get("Parameters").Keys, name)
		own := stackSet.Get("Parameters", name)
		if slices.Contains(requiredOfAStackSet, name) {
			assert.Equal(t, template.Absent, own.Get("Default").Kind, name)
			continue
		}
		assert.Equal(t, provider.Get(name, "Default").Kind, own.Get("Default").Kind, name)
		assert.Equal(t, provider.Get(name, "Default").Text, own.Get("Default").Text, name)
		assert.Equal(t, provider.Get(name, "AllowedValues").Texts(), own.Get("AllowedValues").Texts(), name)
	}
}
