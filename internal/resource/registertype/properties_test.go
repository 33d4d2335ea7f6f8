package registertype_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/resource/registertype"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestFaultsNameTheirProperty(t *testing.T) {
	const base = `TypeName: "Acme::Db::User", SchemaHandlerPackage: "s3://b/k", `
	statement := func(text string) string { return base + "IamPolicy: {Statement: [{" + text + "}]}" }
	for properties, fault := range map[string]string{
		base: "must have one of IamPolicy, ExecutionRoleArn",
		base + "ExecutionRoleArn: role, IamPolicy: " + scenario.AnyPolicy: `ExecutionRoleArn: "role" is not the ARN of an IAM role`,
		base + "Version: latest":                                                            `Version: "latest" is not a semantic version`,
		base + "Kind: MODULE":                                                               "TypeName: must end in ::MODULE",
		base + "Kind: MODULE, Configuration: {}":                                            "Configuration: does not apply to a module",
		base + `Configuration: '{"a": secret}'`:                                             "Configuration: is not valid JSON: see line 1 of it",
		`TypeName: "Acme::S3::Bucket::MODULE"`:                                              "Kind: must be MODULE",
		`TypeName: "AWS::S3::Bucket"`:                                                       "TypeName: cannot begin with AWS",
		`SchemaHandlerPackage: bucket/key`:                                                  `SchemaHandlerPackage: "bucket/key" is not an address`,
		base + `IamPolicy: '{"Statement":{"Effect":"Deny","Effect":"Allow"}}'`:              "IamPolicy.Statement.Effect: is given twice",
		statement(`Effect: Allow, Actions: "s3:*", Resource: "*"`):                          "IamPolicy.Statement[0].Actions: is not a known property; did you mean Action?",
		statement(`Effect: Allow, Action: GetObject, Resource: "*"`):                        `Action: "GetObject" is not * or an action such as s3:GetObject`,
		statement(`Effect: Allow, Action: [], Resource: "*"`):                               "IamPolicy.Statement[0].Action: must not be an empty list",
		statement(`Effect: Allow, Action: "*", Resource: arn:` + strings.Repeat("x", 6066)): "IamPolicy: is 6131 characters without white space; IAM allows 6144, of which the version stamp takes",
	} {
		assert.Contains(t, fmt.Sprint(registertype.Type.Validate(scenario.JSON("{"+properties+"}"))), fault)
	}
}

func TestUsualSpellingsAreAccepted(t *testing.T) {
	for _, policy := range []string{
		"'" + scenario.AnyPolicy + "'",
		`{Version: "2012-10-17T00:00:00.000Z", Statement: {Effect: allow, Action: "s3:*", Resource: "*"}}`,
	} {
		assert.Empty(t, registertype.Type.Validate(scenario.JSON(
			`{TypeName: " Acme::Db::User ", SchemaHandlerPackage: "s3://b/k", Kind: resource, Version: v1.2, LogRoleArn: "", IamPolicy: `+policy+`}`)))
	}
}
