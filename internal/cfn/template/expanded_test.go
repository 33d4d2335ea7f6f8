package template_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/cfn/template"
)

func expanded(t *testing.T, source string) template.Scope {
	t.Helper()
	parsed, err := template.Parse([]byte(source))
	require.NoError(t, err, source)
	scope, err := template.Scope{Template: parsed}.Expanded()
	require.NoError(t, err, source)
	return scope
}

func propertiesOfIt(scope template.Scope) template.Value {
	it, _ := scope.Template.Resource("It")
	return it.Body.Get("Properties")
}

func TestWhatOnlyAnotherToolResolvesIsUnknownAndNoted(t *testing.T) {
	const include = "{Name: AWS::Include, Parameters: {Location: !Ref Elsewhere}}"
	const includedMappings = "\nMappings: {Fn::Transform: " + include + "}"
	const sam = "\nTransform: AWS::Serverless-2016-10-31"
	for properties, want := range map[string]string{
		`"{{resolve:ssm:/name}}"`:                                    "a dynamic reference to ssm",
		`!Join ["", ["{{resolve:ssm:", !Ref Env, "}}"]]`:             "a dynamic reference to ssm",
		"{Fn::Transform: " + include + "}":                           "Fn::Transform",
		"{A: b, Fn::Transform: " + include + "}":                     "Fn::Transform",
		"{A: b}\n    Fn::Transform: " + include:                      "Fn::Transform",
		`!Sub ["${A}", {B: c, Fn::Transform: ` + include + "}]":      "Fn::Transform",
		`{Fn::Sub: !Rain::Embed script.sh}`:                          "Fn::Rain::Embed",
		`{"Rain::Env": HOME}`:                                        "Rain::Env",
		`!Sub "${Rain::Constant}"`:                                   "Rain::Constant",
		`{Fn::Join: !Newer [!Ref Item]}`:                             "Fn::Newer",
		`!Ref ApiStage` + sam:                                        "ApiStage",
		`!GetAtt FunctionRole.Arn` + sam:                             "FunctionRole.Arn",
		"!Sub ${NetVpc}\n  Net: {Type: My::Own::Vpc::MODULE}":        "NetVpc",
		"!Ref NetVpc\n  Net: {Type: !Rain::Module vpc.yaml}":         "NetVpc",
		"!Ref Included\n  Fn::Transform: " + include:                 "Included",
		"!FindInMap [M, a, b, {DefaultValue: c}]" + includedMappings: "Fn::FindInMap",
	} {
		scope := expanded(t, head+properties)
		resolved, err := scope.Resolve(propertiesOfIt(scope))
		require.NoError(t, err, properties)
		assert.True(t, resolved.Guessed, properties)
		assert.NotContains(t, resolved.Keys, "Fn::Transform")
		unknowns := scope.Unknowns(propertiesOfIt(scope))
		require.NotEmpty(t, unknowns, properties)
		assert.Equal(t, want, unknowns[0].What)
		assert.GreaterOrEqual(t, unknowns[0].Line, 11, properties)
	}
}

func TestFaultsThatNoToolWouldMendAreErrors(t *testing.T) {
	for source, want := range map[string]string{
		head + "!FindInMap [0, [a, b]]":                      "Fn::FindInMap takes a mapping's name, two keys",
		head + "!Ref Vpc\n  Net: {Type: A::B::C::MODULE}":    `"Vpc" is neither a parameter nor a resource`,
		extended + "!Ref Queueb":                             `"Queueb" is neither a parameter nor a resource`,
		extended + "{Fn::Length: text}":                      "Fn::Length takes a list",
		extended + "{Fn::ToJsonString: text}":                "Fn::ToJsonString takes a map or a list",
		extended + "!FindInMap [M, dev, Size, {Default: 1}]": "Fn::FindInMap takes a mapping's name, two keys",
	} {
		scope := expanded(t, source) // which leaves the fault to whoever judges the resource
		_, err := scope.Resolve(propertiesOfIt(scope))
		assert.ErrorContains(t, err, want)
	}
}

func TestALoopThatCannotBeExpandedKeepsItsResourcesOrSaysSo(t *testing.T) {
	const body = `{"Role${X}": {Type: Custom::It}}`
	for _, c := range []struct {
		loop, note string
		resources  []string
	}{
		{loop: "[X, !Ref Unset, " + body + "]", note: "is not known", resources: []string{"RolePlaceholder"}},
		{loop: "[X, !GetAZs '', " + body + "]", note: "is not known", resources: []string{"RolePlaceholder"}},
		{loop: "[X, [a, !Ref Secret], " + body + "]", note: "is not known", resources: []string{"Rolea", "RolePlaceholder"}},
		{loop: "[X, [], " + body + "]", note: "is empty"},
		{loop: "[X, " + body + "]", note: "makes are not known"},
	} {
		got := expanded(t, extended+"{}\n  Fn::ForEach::Roles: "+c.loop).Template
		var resources []string
		for _, r := range got.Resources[2:] {
			resources = append(resources, r.LogicalID)
			assert.Equal(t, r.LogicalID == "RolePlaceholder", r.Body.Guessed)
		}
		assert.Equal(t, c.resources, resources)
		require.Len(t, got.Unexpanded, 1, c.loop)
		assert.Equal(t, 15, got.Unexpanded[0].Line)
		assert.Contains(t, got.Unexpanded[0].What, c.note)
	}
}

func TestLoopsOverDifferentUnknownCollectionsDoNotCollide(t *testing.T) {
	got := expanded(t, extended+`{}
  Fn::ForEach::A: [X, !Ref Unset, {"Role${X}": {Type: Custom::It}}]
  Fn::ForEach::B: [X, !GetAZs '', {"Role${X}": {Type: Custom::It}}]`)
	assert.Len(t, got.Template.Resources, 4)
}

func TestALoopOverUnknownNamesMakesUpNoProperty(t *testing.T) {
	scope := expanded(t, extended+`{A: b, "Fn::ForEach::L": [X, !Ref Unset, {"${X}": 1}]}`)
	resolved, err := scope.Resolve(propertiesOfIt(scope))
	require.NoError(t, err)
	assert.Equal(t, []string{"A"}, resolved.Keys)
	assert.True(t, resolved.Guessed)
}

func TestALoopWithoutItsTransformIsReadAndNoted(t *testing.T) {
	got := expanded(t, `Resources: {"Fn::ForEach::L": [X, [a], {"Role${X}": {Type: Custom::It}}]}`).Template
	require.Len(t, got.Resources, 1)
	require.Len(t, got.Unexpanded, 1)
	assert.Contains(t, got.Unexpanded[0].What, "only with Transform: AWS::LanguageExtensions")
}

func TestConditions(t *testing.T) {
	scope := expanded(t, `Parameters: {Env: {Type: String, Default: dev}}
Conditions:
  Dev: !Equals [!Ref Env, dev]
  Literal: false
  Newer: !Contains [[a], b]
  Circle: !Equals [!If [Circle, a, b], a]
Resources: {}`)
	holds := func(name string) (bool, error) {
		return scope.Condition(template.Value{Kind: template.Scalar, Text: name})
	}
	for name, want := range map[string]bool{"Dev": true, "Literal": false, "Newer": true} {
		got, err := holds(name)
		require.NoError(t, err)
		assert.Equal(t, want, got, name)
	}
	_, err := holds("Circle")
	require.ErrorContains(t, err, "line 6: the condition Circle refers to itself")

	scope.Parameters = map[string]string{"Env": "prod"}
	isDev, err := holds("Dev")
	require.NoError(t, err)
	assert.False(t, isDev, "other parameters decide anew")
}

func TestWavesJudgeOnlyTheResourcesAskedFor(t *testing.T) {
	scope := expanded(t, `Resources:
  Last: {Type: Ours, DependsOn: [First, NetVpc], Properties: {A: !Sub "${Second.Arn}"}}
  Second: {Type: Other, DependsOn: [First, Missing]}
  Circle: {Type: Other, DependsOn: Circle}
  First: {Type: Other}
  Net: {Type: A::B::C::MODULE}`)
	waves, err := scope.Template.WavesJudging(func(r template.Resource) bool { return r.Type == "Ours" })
	require.NoError(t, err)
	got := make([][]string, len(waves))
	for i, wave := range waves {
		for _, r := range wave {
			got[i] = append(got[i], r.LogicalID)
		}
	}
	assert.Equal(t, [][]string{{"First", "Net"}, {"Second"}, {"Last"}, {"Circle"}}, got)
	_, err = scope.Template.Waves()
	assert.ErrorContains(t, err, "Second depends on Missing")
}

func nested(pattern string, levels int) string {
	value := "x"
	for range levels {
		value = fmt.Sprintf(pattern, value)
	}
	return value
}

func TestEvaluationIsBounded(t *testing.T) {
	mappings := "\nMappings: {M: {a: {b: " + strings.Repeat("x", 10_000) + "}}}"
	megabyte := nested(`!Sub ["${A}${A}", {A: %s}]`, 20)
	var many strings.Builder
	for i := range 20 {
		fmt.Fprintf(&many, "\n  R%d: {Type: T, Properties: {A: %s}}", i, megabyte)
	}
	for name, properties := range map[string]string{
		"a Fn::Sub that doubles":     nested(`!Sub ["${A}${A}", {A: %s}]`, 36),
		"a Fn::Join that doubles":    nested(`!Join [%s, [a, b, c]]`, 36),
		"a Fn::Split into letters":   `!Split ["", ` + megabyte + "]",
		"a mapping read often":       "[" + strings.Repeat("!FindInMap [M,a,b],", 2000) + "]" + mappings,
		"inside a newer function":    "!Newer [" + nested(`!Join [%s, [a, b, c]]`, 36) + "]",
		"resources that are each ok": "{}" + many.String(),
	} {
		parsed, err := template.Parse([]byte(head + properties))
		require.NoError(t, err, name)
		_, err = template.Scope{Template: parsed}.Expanded()
		assert.ErrorContains(t, err, "the template's functions build more than 16 MB", name)
	}
}

func TestConditionsThatShareTheirPartsAreEvaluatedOnce(t *testing.T) {
	var source strings.Builder
	source.WriteString("Resources: {}\nConditions:\n  C0: !Equals [a, a]\n")
	for i := range 100 {
		fmt.Fprintf(&source, "  C%d: !And [!Condition C%d, !Equals [!If [C%[2]d, a, b], a]]\n", i+1, i)
	}
	parsed, err := template.Parse([]byte(source.String()))
	require.NoError(t, err)
	holds, err := template.Scope{Template: parsed}.Condition(template.Value{Kind: template.Scalar, Text: "C100"})
	require.NoError(t, err)
	assert.True(t, holds)
}
