package registertype

import "github.com/stackhand/stackhand/internal/props"

// What editors and the manual say of each property. Run make generate after a change.

var propertyDocs = props.Docs{
	{Name: "TypeName", Text: "The name to register. Its *slug* is the name in lower case with `-` for `::`"},
	{Name: "SchemaHandlerPackage", Text: "The package's `s3://` address. The function's role must be able to read it"},
	{Name: "Version", Text: "A semantic version; `v1.2` is fine. Absent or `0.0.0` registers on every Create and Update"},
	{Name: "Kind", Text: "What the package holds"},
	{Name: "IamPolicy", Text: "What the handlers may do. Makes a role and a managed policy named after the slug, " +
		"shortened with a hash past 64 characters"},
	{Name: "ExecutionRoleArn", Text: "A role of your own. Give this or `IamPolicy`; a module takes neither"},
	{Name: "LogRoleArn", Text: "By default the role `CloudFormationRegistryResourceLogRole` is made"},
	{Name: "LogGroupName", Text: "Where the handlers' logs go; by default `/cloudformation/registry/<slug>`"},
	{Name: "PermissionsBoundary", Text: "The boundary for the roles that it makes"},
	{Name: "Configuration", Text: "The type's configuration; never logged. Give it as a string of JSON if it has " +
		"numbers or booleans, since CloudFormation turns those in a map into text"},
	{Name: "AllowDowngrade", Text: "Make this version the default even if a higher one is recorded. Acts on Create, " +
		"when `Version` changes, and when it is turned on"},
}
