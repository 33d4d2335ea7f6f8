package bundle_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/stackhand/stackhand/internal/cfn/bundle"
	"github.com/stackhand/stackhand/internal/cfn/stack"
)

// savedAs gives a file as editors and shells save it.
func savedAs(t *testing.T, text string) map[string]string {
	t.Helper()
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	little, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	require.NoError(t, err)
	big, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	return map[string]string{"plain": text, "CRLF": windows, "BOM": "\ufeff" + text, "UTF-16LE": little, "UTF-16BE": big}
}

func TestEachFormatGivesTheValuesAsWritten(t *testing.T) {
	want := map[string]string{"Account": "0123", "Version": "1.10", "Public": "no", "Zones": "a,b", "Owner": "Zoë"}
	for name, tags := range map[string]map[string]string{
		"cli.json":          {},
		"map.yaml":          {},
		"codepipeline.json": {"cost-center": "007"},
		"gitsync.yaml":      {"cost-center": "007"},
	} {
		text, err := os.ReadFile("testdata/" + name)
		require.NoError(t, err)
		for encoding, file := range savedAs(t, string(text)) {
			b, err := loadParameters(file)
			require.NoError(t, err, "%s as %s", name, encoding)
			assert.Equal(t, want, b.Parameters, "%s as %s", name, encoding)
			assert.Equal(t, tags, b.Tags, "%s as %s", name, encoding)
			assert.Equal(t, []string{"0123", "1.10", "Zoë", "a,b", "no"}, b.Secrets())
		}
	}
}

func TestFilesThatLookLikeAnotherFormat(t *testing.T) {
	for file, want := range map[string]map[string]string{
		"{}":                          {},
		"[]":                          {},
		`A: ""`:                       {"A": ""},
		"Parameters: x\nTags: [a, b]": {"Parameters": "x", "Tags": "a,b"},
		"Tags: {A: b}":                {},
		"parameters: {A: b}\ntags:":   {"A": "b"},

		"Parameters: [{ParameterKey: A, ParameterValue: b}]\nTags: [{Key: C, Value: d}]": {"A": "b"},
		"template-file-path: ../stacks/app.yaml\nparameters:":                            {},
	} {
		b, err := loadParameters(file)
		require.NoError(t, err, file)
		assert.Equal(t, want, b.Parameters, file)
	}
}

func TestAFaultNamesTheFileAndLineAndNoValue(t *testing.T) {
	const first = "- {ParameterKey: A, ParameterValue: hunter2}\n"
	for file, reason := range map[string]string{
		"":                        "line 1: it must be a list",
		"A=hunter2":               "line 1: it must be a list",
		"A: b\nB: *hunter2":       "line 2 is not valid JSON or YAML: unknown anchor; quote a value that begins with *",
		"A:\n\tB: hunter2":        "cannot start any token (line 2: it is indented with a tab",
		"A:\u00a0hunter2\nB: c":   "it has a no-break space",
		"```\nA: hunter2":         "it has a Markdown fence",
		"A: b\nB: @hunter2":       "line 2 is not valid JSON or YAML",
		"[{},\n// hunter2\n{}]":   "(line 2: JSON has no comments",
		"hunter2: a\nhunter2: b":  "line 2 is not valid JSON or YAML: it repeats a key",
		"A: b\nB:":                "line 2: a parameter needs text",
		"A: b\nB: {C: hunter2}":   "line 2: a parameter needs text",
		"A: b\nB: [[hunter2]]":    "line 2: a parameter needs text",
		"A: b\nB: !Ref hunter2":   "line 2: a parameter needs text",
		"A: b\nB=hunter2: c":      "line 2: a parameter's name",
		first + "- B=hunter2":     "line 2: a parameter needs a name",
		first + first:             "line 2: this parameter is also given at line 1",
		"tags: {}\nhunter2: b":    "line 2: only Parameters, Tags",
		"Tags: {}\nParameters: x": "line 2: the parameters must be a map",
		"Parameters: {}\nTags: x": "line 2: the tags must be a map",
		"Tags:\n  A: [hunter2]":   "line 2: a tag needs a key",
		"Tags:\n  a: x\n  A: y":   "line 3: this tag is also given at line 2",
		"Tags:\n  AWS:a: hunter2": "line 2: the prefixes",
		"Tags:\n  stackhand:a: b": "line 2: the prefixes",

		first + "- {ParameterKey: B, UsePreviousValue: true}":    "line 2: UsePreviousValue is not supported",
		"Parameters: {}\nStackPolicy: {Statement: []}":           "line 2: a sync sets no StackPolicy",
		"template-file-path: hunter2.yaml":                       "line 1: template-file-path is not the resource's",
		"A: " + strings.Repeat("hunter2", 600):                   "line 1: the value is longer than 4096",
		"Tags: {A: " + strings.Repeat("hunter2", 40) + "}":       "line 1: a tag's key has at most",
		strings.Join(numbered("P%d: x\n", 201), ""):              "line 201: a stack takes only 200 parameters",
		"Tags:\n" + strings.Join(numbered("  T%d: x\n", 51), ""): "line 52: a stack takes only 50 tags",
	} {
		_, err := loadParameters(file)
		require.ErrorContains(t, err, reason, file)
		assert.Regexp(t, `^env/prod: line \d`, err.Error())
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAMissingParameterFileIsNamed(t *testing.T) {
	request := bundle.Request{TemplatePath: rootPath, ParametersPath: "env/test.json"}
	_, err := bundle.Load(t.Context(), &revision{files: map[string]string{rootPath: leaf}}, request)
	assert.EqualError(t, err, "the parameter file env/test.json is not in the source")
}

func TestTheResourcesOwnValuesWin(t *testing.T) {
	b, err := loadParameters("Parameters: {A: file, B: file}\nTags: {team: file, env: file}")
	require.NoError(t, err)
	own := stack.Settings{Parameters: map[string]string{"A": ""}, Tags: map[string]string{"Team": "own"}}
	merged, err := b.Merge(own)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"A": "", "B": "file"}, merged.Parameters)
	assert.Equal(t, map[string]string{"Team": "own", "env": "file"}, merged.Tags)
	assert.Len(t, own.Parameters, 1, "the declaration is stored, and must not take in the file")
	assert.Len(t, own.Tags, 1)

	b, err = loadParameters(strings.Join(numbered("P%d: x\n", 200), ""))
	require.NoError(t, err)
	_, err = b.Merge(own)
	require.ErrorContains(t, err, "201 parameters together")
	b, err = loadParameters("Tags:\n" + strings.Join(numbered("  T%d: x\n", 50), ""))
	require.NoError(t, err)
	_, err = b.Merge(own)
	assert.ErrorContains(t, err, "51 tags together")
}

func TestTheDigestFollowsWhatIsDeployed(t *testing.T) {
	digest := func(grandchild, parameters string) string {
		b, err := load(map[string]string{
			rootPath:        nesting("a.yaml"),
			"stacks/a.yaml": nesting("b.yaml"),
			"stacks/b.yaml": grandchild,
			parametersPath:  parameters,
		})
		require.NoError(t, err)
		return b.Digest()
	}
	before := digest(leaf, "A: b")
	assert.Equal(t, before, digest(leaf, "# a comment\n[{ParameterKey: A, ParameterValue: b}]"))
	assert.NotEqual(t, before, digest(leaf, "A: c"))
	assert.NotEqual(t, before, digest(leaf, "Tags: {A: b}"))
	assert.NotEqual(t, before, digest(leaf+"Description: new\n", "A: b"))
}

func TestAParameterThatIsListedTwiceIsAnErrorOutsideASyncToo(t *testing.T) {
	_, err := bundle.ParseParameters([]byte(strings.Repeat("- {ParameterKey: A, ParameterValue: b}\n", 2)))
	assert.EqualError(t, err, "line 2: this parameter is also given at line 1")
}
