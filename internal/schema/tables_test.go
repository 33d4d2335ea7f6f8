package schema_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/resource/catalog"
	"github.com/stackhand/stackhand/internal/schema"
)

const tableEnd = "<!-- end of generated table -->"

func tableStart(subject string) string {
	return "<!-- make generate: properties of " + subject + " -->"
}

func TestTheManualHasEachTypesTableUpToDate(t *testing.T) {
	var manual strings.Builder
	for path, content := range filesIn(t, ".md", "docs") {
		written, err := schema.WriteTables(string(content), catalog.Types())
		require.NoError(t, err, path)
		assert.Equal(t, written, string(content), "%s: run make generate", path)
		manual.Write(content)
	}
	for _, kind := range catalog.Types() {
		assert.Equal(t, 1, strings.Count(manual.String(), tableStart(kind.Serves())), kind.Serves())
	}
}

func TestOnlyWhatIsBetweenTheMarkersIsWritten(t *testing.T) {
	start := "Before\n" + tableStart("Custom::StackSync ParametersFrom")
	written, err := schema.WriteTables(start+"\nstale\n"+tableEnd+"\nAfter\n", catalog.Types())
	require.NoError(t, err)
	assert.True(t, strings.HasPrefix(written, start+"\n\n| Key | Meaning | Value |\n"), written)
	assert.True(t, strings.HasSuffix(written,
		"| `Output` | Required. The output's key | a name of letters and digits |\n\n"+tableEnd+"\nAfter\n"), written)
	assert.NotContains(t, written, "stale")
}

func TestBrokenMarkersAreRefused(t *testing.T) {
	role := tableStart("Custom::IamRole")
	for page, message := range map[string]string{
		role:                                   "lacks its",
		role + "prose" + role + tableEnd:       "lacks its",
		tableStart("Custom::Other") + tableEnd: "which is no type",
		tableStart("Custom::IamRole Nothing") + tableEnd: "does not have",
	} {
		_, err := schema.WriteTables(page, catalog.Types())
		assert.ErrorContains(t, err, message)
	}
}
