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
	for _, c := range []struct{ properties, fault string }{
		{properties: base, fault: "must have one of IamPolicy, ExecutionRoleArn"},
		{
			properties: base + "ExecutionRoleArn: role, IamPolicy: " + scenario.AnyPolicy,
			fault:      `ExecutionRoleArn: "role" is not the ARN of an IAM role`,
		},
		{properties: base + "Version: latest", fault: `Version: "latest" is not a semantic version`},
		{properties: base + "Kind: MODULE", fault: "TypeName: must end in ::MODULE"},
		{properties: base + "Kind: MODULE, Configuration: {}", fault: "Configuration: does not apply to a module"},
		{
			properties: base + `Configuration: '{"a": secret}'`,
			fault:      "Configuration: is not valid JSON: see line 1 of it",
		},
		{properties: `TypeName: "Acme::S3::Bucket::MODULE"`, fault: "Kind: must be MODULE"},
		{properties: `TypeName: "AWS::S3::Bucket"`, fault: "TypeName: cannot begin with AWS"},
		{properties: `SchemaHandlerPackage: bucket/key`, fault: `SchemaHandlerPackage: "bucket/key" is not an address`},
		{
			properties: base + `IamPolicy: '{"Statement":{"Effect":"Deny","Effect":"Allow"}}'`,
			fault:      "IamPolicy.Statement.Effect: is given twice",
		},
		{
			properties: statement(`Effect: Allow, Actions: "s3:*", Resource: "*"`),
			fault:      "IamPolicy.Statement[0].Actions: is not a known property; did you mean Action?",
		},
		{
			properties: statement(`Effect: Allow, Action: GetObject, Resource: "*"`),
			fault:      `Action: "GetObject" is not * or an action such as s3:GetObject`,
		},
		{
			properties: statement(`Effect: Allow, Action: [], Resource: "*"`),
			fault:      "IamPolicy.Statement[0].Action: must not be an empty list",
		},
		{
			properties: statement(`Effect: Allow, Action: "*", Resource: arn:` + strings.Repeat("x", 6066)),
			fault:      "IamPolicy: is 6131 characters without white space; IAM allows 6144, of which the version stamp takes",
		},
	} {
		faults := registertype.Type.Validate(scenario.JSON("{" + c.properties + "}"))
		assert.Contains(t, fmt.Sprint(faults), c.fault)
	}
}

func TestUsualSpellingsAreAccepted(t *testing.T) {
	for _, policy := range []string{
		"'" + scenario.AnyPolicy + "'",
		`{Version: "2012-10-17T00:00:00.000Z", Statement: {Effect: allow, Action: "s3:*", Resource: "*"}}`,
	} {
		properties := `{TypeName: " Acme::Db::User ", SchemaHandlerPackage: "s3://b/k", Kind: resource, ` +
			`Version: v1.2, LogRoleArn: "", IamPolicy: ` + policy + `}`
		assert.Empty(t, registertype.Type.Validate(scenario.JSON(properties)))
	}
}
