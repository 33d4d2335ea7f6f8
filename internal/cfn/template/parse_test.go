package template_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/cfn/template"
)

func TestKeysAndTagsAreReadAsAWSsToolsReadThem(t *testing.T) {
	for source, want := range map[string]string{
		`{a: 1, b: 2, a: 3}`:                          `{"a":"3","b":"2"}`,
		`{"a": 1, "a": 2}`:                            `{"a":"2"}`,
		`{a: 1, <<: {a: 2, b: 3}}`:                    `{"a":"1","b":"3"}`,
		`{<<: [{a: 1}, {a: 2, b: 3}]}`:                `{"a":"1","b":"3"}`,
		`[&x {a: 1}, &y {<<: *x, b: 2}, {<<: *y}]`:    `[{"a":"1"},{"a":"1","b":"2"},{"a":"1","b":"2"}]`,
		`{"<<": a}`:                                   `{"\u003c\u003c":"a"}`,
		`[&k name, {*k : a}]`:                         `["name",{"name":"a"}]`,
		`[!Rain::Embed a.py, !Newer {a: [!Ref b]}]`:   `[{"Fn::Rain::Embed":"a.py"},{"Fn::Newer":{"a":[{"Ref":"b"}]}}]`,
		`[!!str 1, !<tag:example.com,2020:thing> ab]`: `["1","ab"]`,
	} {
		v, err := template.ParseValue([]byte(source))
		require.NoError(t, err, source)
		assert.Equal(t, want, string(v.JSON()), source)
	}
	for source, want := range map[string]string{
		"a: b\n<<: c":        "line 2: the merge key << takes a map",
		"a: b\nc: {{ name}}": "line 2: a key must be text",
	} {
		_, err := template.ParseValue([]byte(source))
		assert.ErrorContains(t, err, want)
	}
}

func TestRepeatedAndMergeKeysAreNotedWhereverTheyAreUsed(t *testing.T) {
	source := []byte(`Metadata:
- &shared
  Type: Old
  Type: New
Resources:
  It:
    <<: *shared
`)
	parsed, err := template.Parse(source)
	require.NoError(t, err)
	assert.Equal(t, "New", parsed.Resources[0].Type)
	assert.Equal(t, []template.KeyNote{
		{Line: 4, Key: "Type", FirstLine: 3, Path: []string{"Metadata", "0"}},
		{Line: 7, Key: "<<", IsMerge: true, Path: []string{"Resources", "It"}},
		{Line: 4, Key: "Type", FirstLine: 3, Path: []string{"Resources", "It"}},
	}, parsed.KeyNotes())

	_, err = template.ParseStrict(source)
	assert.EqualError(t, err, `line 4: the key "Type" is given twice`)
}

// bytesAllocatedBy counts all that is allocated, and so bounds the peak.
func bytesAllocatedBy(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestSmallFilesThatExpandAreRefusedInLittleMemory(t *testing.T) {
	long := strings.Repeat("x", 70_000)
	deepRepeats := strings.Repeat("[", 150) + "{" + strings.Repeat("a, ", 10_000) + "}" + strings.Repeat("]", 150)
	for limit, metadata := range map[string]string{
		"aliases expand too far, past the limit of 4 MB":   "[&a " + long + strings.Repeat(", *a", 30_000) + "]",
		"the paths of the values pass the limit of 256 MB": "{? " + long + " : [" + strings.Repeat("a, ", 5000) + "]}",
		"merge keys pass the limit of 1000000":             deepRepeats,
	} {
		allocated := bytesAllocatedBy(func() {
			_, err := template.Parse([]byte("Resources: {}\nMetadata: " + metadata))
			assert.ErrorContains(t, err, limit)
		})
		assert.Less(t, allocated, uint64(64<<20), limit)
	}
}

var readerSeeds = []string{
	head + `!Sub ["${A}${A}-${Role.Arn}", {A: !Sub ["${B}${B}", {B: !Ref Env}]}]`,
	head + `[!Select [1, !Ref Zones], !If [Both, !Join [",", !Split [a, banana]], !Ref "AWS::NoValue"]]`,
	head + "{A: &a [x, x], B: &b {C: [*a, *a]}, <<: *b, A: !Rain::Embed file, D: !Cidr [10.0.0.0/8, 4, 8]}",
	`{"Resources": {"It": {"Type": "A", "Properties": {"B": {"Fn::GetAtt": ["It", "\ud83d\ude00\/"]}}}}}`,
	"%TAG ! !Rain::\n---\nResources:\n\tIt: *none\n",
	`Transform: AWS::LanguageExtensions
Mappings: {M: {a: {K: [x, y]}}}
Resources:
  Fn::ForEach::Outer:
  - X
  - [a, b]
  - Fn::ForEach::Inner:
    - Y
    - !FindInMap [M, !Ref X, K, {DefaultValue: [z]}]
    - It${X}&{Y}: {Type: A, Properties: {B: !ToJsonString {C: !Length [1]}, D: !Sub "${X}${Y}"}}
`,
}

// readAll parses, expands and resolves a template, and returns the errors that it meets.
func readAll(source []byte) []error {
	parsed, err := template.Parse(source)
	if err != nil {
		return []error{err}
	}
	stack := arn.ARN{Partition: "aws", Region: "us-east-1", AccountID: "111122223333", Resource: "stack/app/1"}
	scope, err := template.Scope{Template: parsed, Stack: stack}.Expanded()
	if err != nil {
		return []error{err}
	}
	var faults []error
	if _, err := scope.Template.Waves(); err != nil {
		faults = append(faults, err)
	}
	for _, r := range scope.Template.Resources {
		if _, err := scope.Resolve(r.Body.Get("Properties")); err != nil {
			return append(faults, err)
		}
	}
	return faults
}

func FuzzTemplate(f *testing.F) {
	const memoryCap = 256 << 20 // a function's memory
	for _, seed := range readerSeeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, source []byte) {
		var faults []error
		allocated := bytesAllocatedBy(func() { faults = readAll(source) })
		assert.Less(t, allocated, uint64(memoryCap))
		for _, fault := range faults {
			var located *template.Error
			require.ErrorAs(t, fault, &located)
			assert.Positive(t, located.Line, fault.Error())
		}
	})
}
