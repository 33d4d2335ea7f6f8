package bundle_test

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/cfn/bundle"
	"github.com/stackhand/stackhand/internal/cfn/template"
)

func TestPathsAreFromTheFileThatNamesThemAndEachFileIsReadOnce(t *testing.T) {
	r := revision{files: map[string]string{
		rootPath:               nesting("parts/db.yaml", "../shared/topic.yaml", "./copy.yaml"),
		"stacks/parts/db.yaml": nesting("../../shared/topic.yaml"),
		"stacks/copy.yaml":     leaf,
		"shared/topic.yaml":    leaf,
	}}
	b, err := r.load()
	require.NoError(t, err)
	db := nesting(urlOf(leaf))
	assert.Equal(t, nesting(urlOf(db), urlOf(leaf), urlOf(leaf)), string(b.Template))
	assert.Equal(t, [][]byte{[]byte(leaf), []byte(db)}, b.Nested)
	assert.Len(t, r.reads, len(r.files))
}

func TestATemplateWithNothingToRewriteIsUnchanged(t *testing.T) {
	for _, text := range []string{
		leaf + "# café \t\r\n\r\n",
		leaf + "# not UTF-8: \xe9",
		"Resources: [",
		nesting("https://elsewhere.example/a.yaml", "{{resolve:ssm:url}}"),
		`Resources: {S: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: !Sub "${Base}/a.yaml"}}}`,
		`Resources: {S: {Type: AWS::Serverless::Application, Properties: {Location: {ApplicationId: a}}}}`,
		`Resources: {S: {Type: Custom::Thing, Properties: {TemplateURL: a.yaml}}}`,
	} {
		for _, mark := range []string{"", "\ufeff"} {
			b, err := load(map[string]string{rootPath: mark + text})
			require.NoError(t, err, text)
			assert.Equal(t, text, string(b.Template))
			assert.Empty(t, b.Nested)
		}
	}
}

// In these, « and » mark the text that must give way to the URL.
var spellings = []string{
	block + "«a.yaml»   # a.yaml\nOutputs: {A: {Value: 0123}, B: {Value: a.yaml}}\n",
	block + "«'a.yaml'»",
	block + `«"\x61.yaml"»`,
	block + "!!str «a.yaml»\n",
	block + "\n        # a.yaml\n        «a.yaml»\n",
	block + "&a «a.yaml»\n  T: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: «*a»}}\n",
	"Metadata: {Path: &a a.yaml}\n" + block + "«*a»\n",
	"---\n---\nDescription: \"a\u2028b\"\n" + block + "«a.yaml»\n",
	"{Description: é€😀, Resources: {S: {Type: AWS::Serverless::Application, Properties: {Location: «a.yaml»}}}}",
	"Resources:\n  S: &s {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: «a.yaml»}}\n  T: *s\n",
	`Resources:
  Fn::ForEach::Stacks:
    - Id
    - [A, B]
    - S${Id}: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: «a.yaml»}}
`,
	`{"Description": "\/\ud83d\ude00 a.yaml", "Metadata": [1e999, null, {}, []], "Resources": {"S":` +
		"\n\t" + `{"Metadata": "\/\/", "Properties":{"TemplateURL" : «".\/a.yaml"»},"Type":"AWS::CloudFormation::Stack"}}}`,
}

const block = "Resources:\n  S:\n    Type: AWS::CloudFormation::Stack\n    Properties:\n      TemplateURL: "

func TestOnlyThePathIsRewritten(t *testing.T) {
	marked := regexp.MustCompile(`«(.*?)»`)
	for _, spelling := range spellings {
		want := marked.ReplaceAllString(spelling, strconv.Quote(urlOf(leaf)))
		for encoding, text := range savedAs(t, marked.ReplaceAllString(spelling, "$1")) {
			b, err := load(map[string]string{rootPath: text, "stacks/a.yaml": "\ufeff" + leaf})
			require.NoError(t, err, "%s as %s", spelling, encoding)
			if strings.Contains(text, "\r") {
				assert.Equal(t, strings.ReplaceAll(want, "\n", "\r\n"), string(b.Template), encoding)
			} else {
				assert.Equal(t, want, string(b.Template), encoding)
			}
		}
	}
}

func TestLinesKeepTheirNumbersAfterABlockScalar(t *testing.T) {
	for _, header := range []string{">-", "|"} {
		text := block + header + "\n        a.yaml\n      TimeoutInMinutes: 5\n"
		b, err := load(map[string]string{rootPath: text, "stacks/a.yaml": leaf})
		require.NoError(t, err)
		assert.Equal(t, block+strconv.Quote(urlOf(leaf))+"\n\n      TimeoutInMinutes: 5\n", string(b.Template))
	}
}

func TestAFaultInANestedTemplateIsNamed(t *testing.T) {
	const function = "Resources:\n  F: {Type: AWS::Serverless::Function, Properties: {CodeUri: src}}"
	for text, reason := range map[string]string{
		nesting("gone.yaml"):     "line 2: S0.TemplateURL: the nested template stacks/gone.yaml is not in the source",
		nesting("a.yaml"):        "cycle of nested templates: stacks/app.yaml -> stacks/a.yaml -> stacks/a.yaml",
		nesting("./app.yaml"):    "cycle of nested templates: stacks/app.yaml -> stacks/a.yaml -> stacks/app.yaml",
		nesting("../../b.yaml"):  `line 2: S0.TemplateURL names "../../b.yaml", which leaves the source`,
		nesting("/stacks/b.yml"): "leaves the source",
		nesting(`parts\b.yaml`):  "has a backslash",
		nesting(""):              "S0.TemplateURL is empty",
		function:                 "a local path is given for F.CodeUri at line 2",
		"":                       "not a CloudFormation template",
		"Resources: [":           "not valid YAML or JSON",
		block + "b\n        c":   "write the path of S.TemplateURL on one line",

		leaf + "Fn::Transform: {Name: AWS::Include, Parameters: {Location: b.yaml}}": "AWS::Include at line 3",
	} {
		r := revision{files: map[string]string{rootPath: nesting("a.yaml"), "stacks/a.yaml": text, "stacks/b c": leaf}}
		_, err := r.load()
		require.ErrorContains(t, err, reason, text)
		assert.Regexp(t, "^stacks/a.yaml: ", err.Error())
		for _, path := range r.reads {
			assert.Regexp(t, "^stacks/[a-z]", path)
		}
	}
}

// wide has count different templates directly below the root.
func wide(count int, padding string) map[string]string {
	names := numbered("n%d.yaml", count)
	files := map[string]string{rootPath: nesting(names...)}
	for _, name := range names {
		files["stacks/"+name] = leaf + "Description: " + name + "\n" + padding
	}
	return files
}

func TestTooManyTemplatesAreRefusedBeforeTheyAreRead(t *testing.T) {
	b, err := load(wide(bundle.MaxNested, ""))
	require.NoError(t, err)
	assert.Len(t, b.Nested, bundle.MaxNested)

	r := revision{files: wide(bundle.MaxNested+1, "")}
	_, err = r.load()
	require.ErrorContains(t, err, "names stacks/n200.yaml, which passes the limit of 200 nested templates")
	assert.Equal(t, []string{rootPath}, r.reads)
}

// deep has levels of templates, each of which names the next ten times.
func deep(levels int) map[string]string {
	files := map[string]string{}
	parent := rootPath
	for _, name := range numbered("n%d.yaml", levels) {
		files[parent] = nesting(slices.Repeat([]string{name}, 10)...)
		parent = "stacks/" + name
	}
	files[parent] = leaf
	return files
}

func TestTheLimitOnDepth(t *testing.T) {
	b, err := load(deep(bundle.MaxDepth))
	require.NoError(t, err)
	assert.Len(t, b.Nested, bundle.MaxDepth)

	files := deep(bundle.MaxDepth + 1)
	reason := "limit of 20 levels: stacks/app.yaml -> " + strings.Join(numbered("stacks/n%d.yaml", 21), " -> ")
	_, err = load(files)
	require.ErrorContains(t, err, reason)

	files[rootPath] = nesting("n10.yaml", "n0.yaml")
	_, err = load(files)
	assert.ErrorContains(t, err, reason, "also when the lower half was first reached by a short way")
}

func TestTheLimitsOnSize(t *testing.T) {
	comment := func(size int) string { return strings.Repeat("#", size) }
	_, err := load(wide(1, comment(template.MaxSize)))
	require.ErrorContains(t, err, "stacks/n0.yaml is larger than the limit of 1 MB")

	files := wide(1, "")
	files[rootPath] += comment(template.MaxSize - len(files[rootPath]))
	_, err = load(files)
	require.ErrorContains(t, err, "stacks/app.yaml: with the URLs of its nested templates, it is larger")

	r := revision{files: wide(30, comment(template.MaxSize-100))}
	_, err = r.load()
	require.ErrorContains(t, err, "stacks/n10.yaml takes the nested templates past the limit of 10 MB")
	assert.Len(t, r.reads, 12)
}

func TestASyntaxErrorInANestedTemplateQuotesNothing(t *testing.T) {
	for _, line := range []string{"Token: hunter2: x", "Token: *hunter2", "Token: 'hunter2", "\tToken: hunter2"} {
		_, err := load(map[string]string{rootPath: nesting("a.yaml"), "stacks/a.yaml": leaf + line})
		require.ErrorContains(t, err, "stacks/a.yaml: line 3: not valid YAML or JSON", line)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestThePathThatCountsIsReplacedUnderRepeatedAndMergeKeys(t *testing.T) {
	const root = `Resources:
  A:
    Type: AWS::CloudFormation::Stack
    Properties: &shared {TemplateURL: old.yaml, TemplateURL: PATH}
  B:
    Type: AWS::CloudFormation::Stack
    Properties: {<<: *shared}
`
	b, err := load(map[string]string{rootPath: strings.Replace(root, "PATH", "a.yaml", 1), "stacks/a.yaml": leaf})
	require.NoError(t, err)
	assert.Equal(t, strings.Replace(root, "PATH", `"`+urlOf(leaf)+`"`, 1), string(b.Template))
}
