package source

import (
	"cmp"
	"path"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/source/fetch"
	"github.com/stackhand/stackhand/internal/source/git"
	"github.com/stackhand/stackhand/internal/source/oci"
)

var (
	bucketName = props.NewFormat(
		`[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]`, "the name of a bucket, without s3:// or a folder").
		WithExample("example")
	secretARN = props.NewFormat(
		`arn:aws[a-z-]*:secretsmanager:[a-z0-9-]+:\d{12}:secret:[\w/+=.@-]+`, "the ARN of a secret in Secrets Manager").
		WithExample("arn:aws:secretsmanager:us-east-1:123456789012:secret:example")
	refName = props.NewFormat(`[^\x00-\x20\x7f~^:?*\[\\]{1,255}`, "the name of a branch or tag").
		WithExample("main")
	commitID = props.NewFormat(`[0-9a-fA-F]{40}`, "a commit's full id, of 40 hexadecimal digits").
			WithExample("0123456789abcdef0123456789abcdef01234567")
	ociTag = props.NewFormat(`\w[\w.-]{0,127}`, "a tag: up to 128 letters, digits and ._-").
		WithExample("latest")
	ociDigest = props.NewFormat(`sha256:[0-9a-f]{64}`, "a digest: sha256: and 64 hexadecimal digits").
			WithExample("sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef")
)

// Decode reads the properties Source and TemplatePath.
func Decode(o *props.Object) Spec {
	var spec Spec
	o.Require("Source").Object(func(o *props.Object) {
		o.Document(sourceDocs)
		o.OneOf("Git", "S3", "Oci")
		o.Get("Git").Object(func(o *props.Object) { spec.Git = decodeGit(o) })
		o.Get("S3").Object(func(o *props.Object) { spec.S3 = decodeS3(o) })
		o.Get("Oci").Object(func(o *props.Object) { spec.Oci = decodeOci(o) })
	})
	spec.Path = decodePath(o.Get("TemplatePath"))
	return spec
}

func decodePath(v props.Value) string {
	given := cmp.Or(v.Trimmed(), "template.yaml")
	clean := path.Clean(given)
	switch {
	case fetch.LeavesSource(clean):
		v.Failf("%s leaves the source: give a path from its top, such as stacks/app.yaml", props.Quote(given))
	case clean == "." || strings.HasSuffix(given, "/"):
		v.Failf("%s is a folder: name the template's file", props.Quote(given))
	}
	return clean
}

func decodeGit(o *props.Object) *Git {
	o.Document(gitDocs)
	o.AtMostOneOf("Branch", "Tag", "Semver", "Commit")
	spec := &Git{
		Branch:    o.Get("Branch").Match(refName),
		Tag:       o.Get("Tag").Match(refName),
		Semver:    decodeRange(o.Get("Semver")),
		Commit:    strings.ToLower(o.Get("Commit").Match(commitID)),
		SecretARN: o.Get("SecretArn").Match(secretARN),
	}
	url := o.Require("Url")
	if !url.IsSet() {
		return spec
	}
	address, err := git.ParseURL(url.Trimmed())
	if err != nil {
		url.Like("https://git.example.com/acme/stacks.git").Failf("%v", err)
		return spec
	}
	spec.URL = git.WithoutOwner(url.Trimmed())
	if address.Scheme == "ssh" && !o.Get("SecretArn").IsSet() {
		url.Failf("uses SSH, which needs SecretArn: a secret with identity and known_hosts")
	}
	return spec
}

func decodeS3(o *props.Object) *S3 {
	o.Document(s3Docs)
	return &S3{
		Bucket: o.Require("Bucket").Match(bucketName),
		Prefix: o.Get("Prefix").Trimmed(),
	}
}

func decodeOci(o *props.Object) *Oci {
	o.Document(ociDocs)
	o.AtMostOneOf("Tag", "Semver", "Digest")
	spec := &Oci{
		Tag:       o.Get("Tag").Match(ociTag),
		Semver:    decodeRange(o.Get("Semver")),
		Digest:    o.Get("Digest").Match(ociDigest),
		SecretARN: o.Get("SecretArn").Match(secretARN),
	}
	url := o.Require("Url")
	if !url.IsSet() {
		return spec
	}
	if _, err := oci.ParseURL(url.Trimmed()); err != nil {
		url.Like("oci://registry.example.com/acme/stacks").Failf("%v", err)
		return spec
	}
	spec.URL = url.Trimmed()
	return spec
}

func decodeRange(v props.Value) string {
	text := v.Trimmed()
	if _, err := semver.NewConstraint(text); err != nil && text != "" {
		v.Like("1.x").Failf("%s is not a range of versions, such as 1.x or >=1.2.0 <2.0.0", props.Quote(text))
		return ""
	}
	return text
}
