package flatten

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/cfn/stack"
)

const small = `Transform: AWS::Serverless-2016-10-31
Parameters:
  Architecture: {Type: String, Default: arm64, AllowedValues: [arm64, x86_64]}
Globals:
  Function:
    Timeout: 900
    Environment: {Variables: {A: global, B: global}}
    VpcConfig: {SubnetIds: [a]}
Resources:
  One:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: go1.x}
    Properties:
      CodeUri: functions/one
      Role: r
      Timeout: 90
      Environment: {Variables: {B: own}}
      VpcConfig: {SubnetIds: [b]}
  Two:
    Type: AWS::Serverless::Function
    Properties: {CodeUri: functions/two, Role: r, VpcConfig: {Ref: "AWS::NoValue"}}
`

func TestGeneratedTemplateIsUpToDate(t *testing.T) {
	want, err := Template(read(t, Source), Code{})
	require.NoError(t, err)
	got := read(t, Generated)
	assert.True(t, string(want) == string(got), "%s is out of date: run make generate", Generated)
	assert.Less(t, len(want), stack.MaxBody-1000, "it must fit in a request, with room for the keys")
}

func TestFunctionsGetGlobalsAndCode(t *testing.T) {
	code := Code{Architecture: "x86_64", Keys: map[string]string{"one": "1.zip", "two": "2.zip"}}
	out, err := Template([]byte(small), code)
	require.NoError(t, err)
	root := parse(t, out)

	assert.Equal(t, []string{"Parameters", "Resources"}, root.Keys)
	assert.JSONEq(t, `{"Type": "String", "Default": "x86_64", "AllowedValues": ["x86_64"]}`,
		string(root.Get("Parameters", "Architecture").JSON()))
	assert.JSONEq(t, `{
		"One": {"Type": "AWS::Lambda::Function", "Properties": {
			"Role": "r", "Timeout": "90", "Environment": {"Variables": {"A": "global", "B": "own"}},
			"VpcConfig": {"SubnetIds": ["a", "b"]},
			"Code": {"S3Bucket": {"Fn::Sub": "${CodeBucketPrefix}-${AWS::Region}"}, "S3Key": "1.zip"}}},
		"Two": {"Type": "AWS::Lambda::Function", "Properties": {
			"Role": "r", "Timeout": "900", "Environment": {"Variables": {"A": "global", "B": "global"}},
			"VpcConfig": {"Ref": "AWS::NoValue"},
			"Code": {"S3Bucket": {"Fn::Sub": "${CodeBucketPrefix}-${AWS::Region}"}, "S3Key": "2.zip"}}}
	}`, string(root.Get("Resources").JSON()))
}

func TestWhatIsNotKnownIsRefused(t *testing.T) {
	for want, edit := range map[string][2]string{
		"template.yaml:16: cannot write the function property Events": {"Timeout: 90\n", "Events: {}\n"},
		"template.yaml:6: cannot write the function property Tracing": {"Timeout: 900", "Tracing: Active"},
		"Globals.Api":               {"  Function:", "  Api:"},
		"AWS::Serverless::Api":      {"Serverless::Function", "Serverless::Api"},
		"Connectors":                {"Metadata:", "Connectors:"},
		"IgnoreGlobals":             {"Metadata:", "IgnoreGlobals:"},
		"without a Role":            {"Role: r,", ""},
		"a CodeUri other than":      {"functions/one", "s3://bucket/one"},
		"a Transform other than":    {"AWS::Serverless-2016-10-31", "[AWS::LanguageExtensions]"},
		"Fn::Transform":             {"Role: r", "Role: !Transform {Name: m}"},
		"a YAML alias":              {"[a]", "[&a a, *a]"},
		"no parameter Architecture": {"Architecture:", "Other:"},
		"is not YAML":               {"Resources:", "Resources: ["},
	} {
		_, err := Template([]byte(strings.Replace(small, edit[0], edit[1], 1)), Code{})
		assert.ErrorContains(t, err, want)
	}
	_, err := Template([]byte(small), Code{Keys: map[string]string{"one": "1.zip"}})
	assert.ErrorContains(t, err, "two has not been built")
}
