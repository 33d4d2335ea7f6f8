package yamlfile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/base/yamlfile"
)

func TestEveryEscapeOfJSONIsRead(t *testing.T) {
	roots, err := yamlfile.Documents([]byte("{\n\t\"a\": \"\\ud83d\\ude00 \\u00e9 a\\/b \\\\/ \\\\ud83d \\\"\"\n}"))
	require.NoError(t, err)
	assert.Equal(t, `😀 é a/b \/ \ud83d "`, roots[0].Content[1].Value)
}

func TestCausesThatCannotBeSeenAreNamed(t *testing.T) {
	for source, message := range map[string]string{
		"a:\n\tb: c\n":         "(line 2: it is indented with a tab",
		"a:\u00a0b\nc: d\n":    "(line 1: it has a no-break space",
		"```yaml\na: b\n```\n": "(line 1: it has a Markdown fence",
		"a: b\nc: d: e\n":      "line 2: not valid YAML or JSON: mapping values",
	} {
		_, err := yamlfile.Documents([]byte(source))
		assert.ErrorContains(t, err, message)
	}
}
