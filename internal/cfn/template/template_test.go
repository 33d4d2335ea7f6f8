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

const head = `Parameters:
  Env: {Type: String, Default: dev}
  Zones: {Type: CommaDelimitedList, Default: "a, b"}
Conditions:
  Dev: !Equals [!Ref Env, dev]
  Both: !And [!Condition Dev, !Not [{Condition: Dev}]]
Resources:
  Role: {Type: "AWS::IAM::Role", Properties: {RoleName: ci}}
  It:
    Type: Custom::It
    Properties: `

func resolve(source string) (string, error) {
	t, err := template.Parse([]byte(source))
	if err != nil {
		return "", err
	}
	if _, err := t.Waves(); err != nil {
		return "", err
	}
	stack, _ := arn.Parse("arn:aws-cn:cloudformation:cn-north-1:111122223333:stack/app/1")
	v, err := template.Scope{Template: t, Stack: stack}.Resolve(t.Root.Get("Resources", "It", "Properties"))
	return string(v.JSON()), err
}

func TestResolve(t *testing.T) {
	for source, want := range map[string]string{
		`[2012-10-17, true, 5, 012345670123, "", null]`:                 `["2012-10-17","true","5","012345670123",""]`,
		`!Sub "${AWS::Partition} ${AWS::StackName} ${Env} ${!Literal}"`: `"aws-cn app dev ${Literal}"`,
		`!Sub ["${A}-${Role.Arn}", {A: !Ref Env}]`:                      `"dev-arn:aws-cn:iam::111122223333:role/ci"`,
		`[!Select [1, !Ref Zones], !FindInMap [M, !Ref Env, K]]
Mappings: {M: {dev: {K: v}}}`: `["b","v"]`,
		`{"Fn::Join": ["+", {"Ref": "Zones"}]}`:                       `"a+b"`,
		`{A: !If [Dev, 1, 2], B: !If [Both, 1, !Ref "AWS::NoValue"]}`: `{"A":"1"}`,
		`[!GetAtt [Role, RoleId], !Ref Role, &a x, *a]`:               `["ci-RoleId","ci","x","x"]`,
	} {
		got, err := resolve(head + source)
		require.NoError(t, err, source)
		assert.Equal(t, want, got)
	}
}

func TestErrorsHaveTheirLine(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for level := 1; level <= 9; level++ {
		aliases := strings.Repeat(fmt.Sprintf("*a%d, ", level-1), 8)
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", level, level, aliases)
	}
	for source, want := range map[string]string{
		head + "!Ref Nope":                      `line 11: "Nope" is neither a parameter nor a resource`,
		head + "!If [Nope, 1, 2]":               `line 11: there is no condition "Nope"`,
		head + "!Ref It":                        "line 9: It is part of, or waits for, a circle",
		head + "{}\n    DependsOn: Nope":        "line 12: It depends on Nope",
		head + "\n\t{}":                         "line 12: not valid YAML or JSON",
		head + "{}\n---\nResources: {}":         "line 13: a second YAML document",
		"Hello: world":                          "line 1: this is not a CloudFormation template",
		bomb:                                    "aliases expand too far",
		strings.Repeat("#", template.MaxSize+1): "larger than the 1 MB",
	} {
		_, err := resolve(source)
		assert.ErrorContains(t, err, want)
	}
}
