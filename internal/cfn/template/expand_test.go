package template_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/cfn/template"
)

// extended ends on line 14, where the properties of It begin.
const extended = `Transform: AWS::LanguageExtensions
Parameters:
  Env: {Type: String, Default: dev}
  Zones: {Type: CommaDelimitedList, Default: "a, b"}
  Unset: {Type: CommaDelimitedList}
  Secret: {Type: String, Default: hunter2, NoEcho: true}
Mappings: {M: {dev: {Names: [x, y], Size: 5}, x: {Ports: [80, 443]}, y: {Ports: [22]}}}
Conditions:
  Dev: !And [!Equals [!Ref Env, dev], !Not [!Equals [{Fn::Length: !Ref Zones}, 0]]]
Resources:
  Queuea: {Type: AWS::SQS::Queue}
  It:
    Type: Custom::It
    Properties: `

func expand(source string) (*template.Template, error) {
	parsed, err := template.Parse([]byte(source))
	if err != nil {
		return nil, err
	}
	stack, _ := arn.Parse("arn:aws:cloudformation:eu-west-1:111122223333:stack/app/1")
	return template.Scope{Template: parsed, Stack: stack}.Expand()
}

func loop(collection, body string) string {
	return fmt.Sprintf(`{"Fn::ForEach::L": [X, %s, {%s}]}`, collection, body)
}

func TestExpandsProperties(t *testing.T) {
	inner := `"Fn::ForEach::Inner": [P, !FindInMap [M, !Ref X, Ports], {"${X}${P}": !Ref P}]`
	for _, c := range []struct{ source, want string }{
		{loop(`!Ref Zones`, `"K${X}": !Ref X`), `{"Ka":"a","Kb":"b"}`},
		{loop(`[]`, `"K${X}": 1`), `{}`},
		{loop(`[10.0/8]`, `"K&{X}": !Sub "${X} &{X}"`), `{"K1008":"10.0/8 1008"}`},
		{loop(`!FindInMap [M, !Ref Env, Names]`, inner), `{"x80":"80","x443":"443","y22":"22"}`},
		{loop(`!Split [-, !Sub "${AWS::Region}"]`, `"${X}": 1`), `{"eu":"1","west":"1","1":"1"}`},
		{loop(`[a]`, `K: !Sub "${Env}-${X}-${!X}"`), `{"K":{"Fn::Sub":"${Env}-a-${!X}"}}`},
		{loop(`[a]`, `K: !Sub ["${X}", {X: own}]`), `{"K":{"Fn::Sub":["${X}",{"X":"own"}]}}`},
		{loop(`["${Env}"]`, `K: !Sub "${X}"`), `{"K":"${Env}"}`},
		{loop(`[a]`, `K: !Sub "${Queue${X}.Arn}"`), `{"K":{"Fn::Sub":"${Queuea.Arn}"}}`},
		{loop(`[a]`, `K: !GetAtt [!Sub "Queue${X}", Arn]`), `{"K":{"Fn::GetAtt":["Queuea","Arn"]}}`},
		{loop(`[a]`, `K: {Ref: !Sub "Queue${X}"}`), `{"K":{"Ref":"Queuea"}}`},
		{loop(`!Ref Unset`, `"K${X}": 1`), `{"KPlaceholder":"1"}`},
		{`{Fn::Length: [1, !Ref Queuea, !Ref "AWS::NoValue"]}`, `"2"`},
		{`{Fn::Length: !If [Dev, !Ref Zones, []]}`, `"2"`},
		{`{Fn::Length: !Ref Unset}`, `{"Fn::Length":{"Ref":"Unset"}}`},
		{`!FindInMap [M, !Ref Env, Size, {DefaultValue: 1}]`, `"5"`},
		{`!FindInMap [M, prod, Size, {DefaultValue: !Ref Env}]`, `"dev"`},
		{`!FindInMap [M, prod, Size, {DefaultValue: !Ref "AWS::NoValue"}]`, `null`},
		{`{Fn::ToJsonString: {a: [1, "1", true, "<"], b: !Ref Env}}`, `"{\"a\":[1,\"1\",true,\"\u003c\"],\"b\":\"dev\"}"`},
		{`{Fn::ToJsonString: [!Ref Queuea]}`, `{"Fn::Join":["",["[\"",{"Ref":"Queuea"},"\"]"]]}`},
		{`{Fn::ToJsonString: [!Ref Secret]}`, `{"Fn::Join":["",["[\"",{"Ref":"Secret"},"\"]"]]}`},
	} {
		expanded, err := expand(extended + c.source)
		require.NoError(t, err, c.source)
		assert.Equal(t, c.want, string(expanded.Root.Get("Resources", "It", "Properties").JSON()), c.source)
	}
}

const loopsEverywhere = `Transform: [AWS::LanguageExtensions, AWS::Serverless-2016-10-31]
Parameters: {Names: {Type: CommaDelimitedList}}
Conditions:
  Fn::ForEach::Conditions: [N, !Ref Names, {"Is${N}": !Equals [!Ref N, Red]}]
Resources:
  Fn::ForEach::Queues:
    - N
    - !Ref Names
    - Queue${N}:
        Type: AWS::SQS::Queue
        DeletionPolicy: !If [!Sub "Is${N}", Retain, Delete]
        Properties:
          QueueName: !Ref N
Outputs:
  Fn::ForEach::Outputs: [N, !Ref Names, {"Url${N}": {Value: {Ref: !Sub "Queue${N}"}}}]
`

func TestExpandsEachSectionAndKeepsLines(t *testing.T) {
	parsed, err := template.Parse([]byte(loopsEverywhere))
	require.NoError(t, err)
	before := string(parsed.Root.JSON())
	expanded, err := template.Scope{Template: parsed, Parameters: map[string]string{"Names": "Red,Blue"}}.Expand()
	require.NoError(t, err)

	assert.Equal(t, before, string(parsed.Root.JSON()))
	assert.Equal(t, []string{"AWS::Serverless-2016-10-31"}, expanded.Root.Get("Transform").Texts())
	assert.Equal(t, []string{"IsRed", "IsBlue"}, expanded.Root.Get("Conditions").Keys)
	assert.Equal(t, "QueueBlue", expanded.Root.Get("Outputs", "UrlBlue", "Value", "Ref").Text)
	require.Len(t, expanded.Resources, 2)
	assert.Equal(t, "Retain", expanded.Resources[0].Body.Get("DeletionPolicy").Text)
	blue := expanded.Resources[1].Body
	assert.Equal(t, "Delete", blue.Get("DeletionPolicy").Text)
	assert.Equal(t, 9, blue.Line)
	assert.Equal(t, 13, blue.Get("Properties", "QueueName").Line)
}

func TestExpandsNothingWithoutTheTransform(t *testing.T) {
	source := strings.Replace(loopsEverywhere, "AWS::LanguageExtensions, ", "", 1)
	expanded, err := expand(source)
	require.NoError(t, err)
	assert.Equal(t, []string{"Fn::ForEach::Queues"}, expanded.Root.Get("Resources").Keys)
}

func TestExpansionErrorsHaveTheirLine(t *testing.T) {
	for source, want := range map[string]string{
		`{"Fn::ForEach::L": [X, [a]]}`:             "Fn::ForEach takes an identifier",
		loop(`[a-b, ab]`, `"&{X}": 1`):             `Fn::ForEach gives the key "ab" twice`,
		loop(`[a]`, `K: `+loop(`[b]`, ``)):         `an outer Fn::ForEach already has the identifier "X"`,
		loop(`!Ref Env`, ``):                       "the collection of Fn::ForEach must be a list",
		loop(`[!Ref Queuea]`, ``):                  "the collection of Fn::ForEach must be a list",
		loop(`[!Ref Secret]`, ``):                  "the collection of Fn::ForEach must be a list",
		loop(`!FindInMap [M, prod, Names]`, ``):    "the collection of Fn::ForEach must be a list",
		`{Fn::Length: text}`:                       "Fn::Length takes a list",
		`{Fn::ToJsonString: text}`:                 "Fn::ToJsonString takes a map or a list",
		`!FindInMap [M, dev, Size, {Fallback: 1}]`: "Fn::FindInMap takes a mapping's name",
	} {
		_, err := expand(extended + source)
		assert.ErrorContains(t, err, "line 14: "+want, source)
	}
}

func TestExpansionIsBounded(t *testing.T) {
	emptyLoops := "{}"
	quoting := `['"']`
	for level := range 40 {
		emptyLoops = fmt.Sprintf(`{"Fn::ForEach::L": [X%d, [a, b, c, d], %s]}`, level, emptyLoops)
		quoting = "[{Fn::ToJsonString: " + quoting + "}]"
	}
	long := strings.Repeat("x", 20_000)
	for name, source := range map[string]string{
		"loops that make nothing": emptyLoops,
		"quotes within quotes":    quoting,
		"a long variable":         loop("["+long+"]", `K: !Sub "`+strings.Repeat("${X}", 1000)+`"`),
		"a long separator":        `{Fn::Length: [!Join [` + long + `, !Split ["", ` + long + `]]]}`,
	} {
		_, err := expand(extended + source)
		assert.ErrorContains(t, err, "line 14: AWS::LanguageExtensions expands the template to more than 4 MB", name)
	}
}

// BenchmarkExpand looks up a mapping as long as the loop, so its time shows whether expansion is linear.
func BenchmarkExpand(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		var names, entries strings.Builder
		for i := range count {
			fmt.Fprintf(&names, "n%d, ", i)
			fmt.Fprintf(&entries, "n%d: {K: v}, ", i)
		}
		source := strings.Replace(extended, "{M: {", "{M: {"+entries.String(), 1) +
			loop("["+names.String()+"]", `"${X}": !FindInMap [M, !Ref X, K, {DefaultValue: d}]`)
		parsed, err := template.Parse([]byte(source))
		require.NoError(b, err)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				_, err := template.Scope{Template: parsed}.Expand()
				require.NoError(b, err)
			}
		})
	}
}
