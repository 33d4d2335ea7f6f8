package source

import "github.com/stackhand/stackhand/internal/props"

// What editors and the manual say of each property. Run make generate after a change.

var sourceDocs = props.Docs{
	{Name: "Git", Text: "A Git repository"},
	{Name: "S3", Text: "Objects in an S3 bucket"},
	{Name: "Oci", Text: "An artifact in an OCI registry, as `flux push artifact` makes it"},
}

var gitDocs = props.Docs{
	{Name: "Url", Text: "`https://host/path`, `ssh://user@host:port/path` or `user@host:path`, without credentials"},
	{Name: "Branch", Text: "Follow this branch. Without `Branch`, `Tag`, `Semver` or `Commit`, the default branch is " +
		"followed"},
	{Name: "Tag", Text: "Use this tag's commit"},
	{Name: "Semver", Text: "Follow the highest tag in a range, such as `1.x`"},
	{Name: "Commit", Text: "Use this commit"},
	{Name: "SecretArn", Text: "The secret with the [credentials](stack-sync-sources.md#credentials). It must be among " +
		"the provider's `SourceSecretArns`"},
}

var s3Docs = props.Docs{
	{Name: "Bucket", Text: "It may be in another Region"},
	{Name: "Prefix", Text: "A file is the object `<Prefix>/<path>`"},
}

var ociDocs = props.Docs{
	{Name: "Url", Text: "`oci://host/repository`"},
	{Name: "Tag", Text: "Follow this tag. Without `Tag`, `Semver` or `Digest`, `latest` is followed"},
	{Name: "Semver", Text: "Follow the highest tag in a range, such as `1.x`, with `_` read as `+`"},
	{Name: "Digest", Text: "Use this manifest"},
	{Name: "SecretArn", Text: "The secret with the [credentials](stack-sync-sources.md#credentials). It must be among " +
		"the provider's `SourceSecretArns`"},
}
