package policydoc

import "github.com/stackhand/stackhand/internal/props"

// What editors and the manual say of each property. Run make generate after a change.

var documentDocs = props.Docs{
	{Name: "Version", Text: "The version of the policy language. Policy variables need `2012-10-17`"},
	{Name: "Id", Text: "An identifier for the policy"},
	{Name: "Statement", Text: "At least one statement"},
}

var statementDocs = props.Docs{
	{Name: "Sid", Text: "An identifier for the statement"},
	{Name: "Effect", Text: "Whether the statement allows or denies"},
	{Name: "Action", Text: "The actions that it covers. Give this or `NotAction`"},
	{Name: "NotAction", Text: "It covers every action but these"},
	{Name: "Condition", Text: "When it applies: `{Operator: {Key: values}}`"},
}

var permissionDocs = props.Docs{
	{Name: "Resource", Text: "The resources that it covers. Give this or `NotResource`"},
	{Name: "NotResource", Text: "It covers every resource but these"},
}

var trustDocs = props.Docs{
	{Name: "Principal", Text: "The principals that it covers. Give this or `NotPrincipal`"},
	{Name: "NotPrincipal", Text: "It covers every principal but these"},
}

var principalDocs = props.Docs{
	{Name: "AWS", Text: "Accounts, roles and users, by id or ARN"},
	{Name: "Service", Text: "AWS services, such as `lambda.amazonaws.com`"},
	{Name: "Federated", Text: "OIDC and SAML identity providers"},
	{Name: "CanonicalUser", Text: "Accounts, by canonical user id"},
}
