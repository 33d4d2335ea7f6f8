package accessentrymigration

import "github.com/stackhand/stackhand/internal/props"

// What editors and the manual say of each property. Run make generate after a change.

var propertyDocs = props.Docs{
	{Name: "ClusterName", Text: "The function needs [its grant](aws-auth-mapping.md#the-first-grant) there"},
	{Name: "AssumeRoleArn", Text: "A role to use for EKS, IAM and the cluster"},
	{Name: "TargetAuthenticationMode", Text: "The mode to move the cluster to"},
	{Name: "Approve", Text: "Without it the resource only plans: it writes nothing, and blocked rows are no failure"},
	{Name: "ApprovedPlanHash", Text: "Fail if the rows, the target, `Abandon` or `Overrides` differ from the plan of " +
		"this hash"},
	{Name: "Abandon", Text: "ARNs and account ids whose blocked rows may lose their access. Never the function's own"},
	{Name: "Overrides", Text: "A list of `Arn` with `Type`, or with `Username`, `Groups` or `AccessPolicies` as in [a " +
		"mapping](aws-auth-mapping.md), to stand in for a row. Omitted fields keep their aws-auth values, so policies " +
		"add to the row's groups unless `Groups` is `[]`"},
}

var overrideDocs = props.Docs{
	{Name: "Arn", Text: "The role or user whose row this stands in for"},
	{Name: "Username", Text: "The entry's user name. By default the row's"},
	{Name: "Groups", Text: "The entry's Kubernetes groups. By default the row's; `[]` means none"},
	{Name: "Type", Text: "In place of `Username` and `Groups`, the type of an entry for nodes"},
	{Name: "AccessPolicies", Text: "[EKS access policies](aws-auth-mapping.md#access-policies), each with its scope"},
}
