package yamlfile_test

import (
	"fmt"
	"strings"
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
		"a:\n\tb: c\n":           "(line 2: it is indented with a tab",
		"a:\u00a0b\nc: d\n":      "(line 1: it has a no-break space",
		"```yaml\na: b\n```\n":   "(line 1: it has a Markdown fence",
		"[\n// a\n{\n\"b\": 1}]": "(line 2: JSON has no comments",
		"a: b\nc: d: e\n":        "line 2: not valid YAML or JSON: mapping values",
	} {
		_, err := yamlfile.Documents([]byte(source))
		assert.ErrorContains(t, err, message)
	}
}

func TestJSONThatYAMLWouldRefuseOrChangeIsRead(t *testing.T) {
	key := strings.Repeat("k", 2000)
	roots, err := yamlfile.Documents([]byte("\ufeff{\"" + key + "\"\r\n:\r[\"a\u0085b\x7f\",\n1.10, null]}"))
	require.NoError(t, err)
	assert.Equal(t, key, roots[0].Content[0].Value)
	items := roots[0].Content[1].Content
	assert.Equal(t, "a\u0085b\x7f", items[0].Value)
	assert.Equal(t, 3, items[0].Line)
	assert.Equal(t, "1.10", items[1].Value)
	assert.Equal(t, 4, items[1].Line)
	assert.Equal(t, "!!null", items[2].ShortTag())
}

func TestASyntaxErrorHasTheParsersMessageAndQuotesTheLine(t *testing.T) {
	for _, c := range []struct {
		source, message string
		line            int
	}{
		{source: "a: b\u00a0c\nd: e: f\n", line: 2, message: `mapping values are not allowed in this context: "d: e: f"`},
		{source: "a:\n  b: c\n\td: e\n", line: 3, message: `found a tab character that violates indentation: "\td: e"`},
		{source: "a: b\nc:\u00a0d\ne: f\n", line: 2, message: `could not find expected ':': "c:\u00a0d"`},
		{source: "x:\na:\n  b: 1\n  c: 2\n  - d\n", line: 5, message: `expected key in what begins at line 3: "  - d"`},
		{source: "[\r\n{}\r\n{}\r\n]", line: 3, message: `expected ',' or ']' in what begins at line 1: "{}"`},
		{source: "a: b\nc: [d,\n  e\n", line: 2, message: `expected ',' or ']': "c: [d,"`},
		{source: "a: b\nc: 'd\ne: f\n", line: 2, message: `found unexpected end of stream: "c: 'd"`},
		{source: "# *c\na: b\nd: *c\n", line: 3, message: `unknown anchor; quote a value that begins with *: "d: *c"`},
		{source: "a: b\nc: \x1b[0m\n", line: 2, message: `control characters are not allowed: "c: \x1b[0m"`},
		{source: "a: b\nc: caf\xe9 x\n", line: 2, message: "UTF-8"},
		{source: "a: " + strings.Repeat("é", 500) + ": b", line: 1, message: `: ..."` + strings.Repeat("é", 97) + `: b"`},
	} {
		_, err := yamlfile.Documents([]byte(c.source))
		assert.ErrorContains(t, err, fmt.Sprintf("line %d: not valid YAML or JSON: ", c.line), c.source)
		assert.ErrorContains(t, err, c.message)
		assert.NotContains(t, yamlfile.Redact(err).Error(), `"`)
	}
}

func TestALegalNoBreakSpaceIsNotBlamed(t *testing.T) {
	_, err := yamlfile.Documents([]byte("a: b\u00a0c\nd: e: f\n"))
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "no-break")
}

func TestExpansionIsBounded(t *testing.T) {
	long := strings.Repeat("x", 70_000)
	doubling := "a0: &a0 []\n"
	for level := range 80 {
		doubling += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", level+1, level)
	}
	for name, source := range map[string]string{
		"a long string":     "[&a " + long + strings.Repeat(", *a", 30_000) + "]",
		"a long key":        "[&a " + long + strings.Repeat(", {*a : b}", 100) + "]",
		"a long tag":        "[&a !" + long + " b" + strings.Repeat(", *a", 100) + "]",
		"merges":            "[&a {b: " + long + "}" + strings.Repeat(", {<<: *a}", 100) + "]",
		"doubling":          doubling,
		"inside its anchor": "&a [*a]",
		"a tag directive":   "%TAG ! " + long + "\n---\n[" + strings.Repeat("!a b, ", 30_000) + "]",
	} {
		_, err := yamlfile.Documents([]byte(source))
		assert.ErrorIs(t, err, yamlfile.ErrExpandsTooFar, name)
		assert.ErrorContains(t, err, "past the limit of 4 MB", name)
		assert.ErrorIs(t, yamlfile.CheckLimits([]byte(source)), yamlfile.ErrExpandsTooFar, name)
	}
	_, err := yamlfile.Documents([]byte("&a " + long + strings.Repeat("\n--- [*a]", 100)))
	assert.ErrorIs(t, err, yamlfile.ErrExpandsTooFar, "the limit is on the file, not on each document")

	_, err = yamlfile.Documents([]byte("[&a " + long + strings.Repeat(", *a", 59) + "]"))
	assert.NoError(t, err, "just within the limit")
}

func TestDepthIsBoundedThroughAliases(t *testing.T) {
	nest := func(inner string) string { return strings.Repeat("[", 150) + inner + strings.Repeat("]", 150) }
	_, err := yamlfile.Documents([]byte("a: &a " + nest("x") + "\nb: " + nest("*a")))
	assert.ErrorIs(t, err, yamlfile.ErrTooDeep)
}

func TestTextThatCannotBeMeasuredPassesOnlyWithoutAliases(t *testing.T) {
	assert.NoError(t, yamlfile.CheckLimits([]byte("[a&b, c*d")))
	assert.Error(t, yamlfile.CheckLimits([]byte("[&a b, *a")))
}
