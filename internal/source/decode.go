package source

import (
	"cmp"
	"path"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/stackhand/stackhand/internal/props"
)

var (
	bucketName = props.NewFormat(`[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]`, "the name of a bucket, without s3:// or a folder")
	secretARN  = props.NewFormat(`arn:aws[a-z-]*:secretsmanager:[a-z0-9-]+:\d{12}:secret:[\w/+=.@-]+`, "the ARN of a secret in Secrets Manager")
	refName    = props.NewFormat(`[^\x00-\x20\x7f~^:?*\[\\]{1,255}`, "the name of a branch or tag")
	commitID   = props.NewFormat(`[0-9a-fA-F]{40}`, "a commit's full id, of 40 hexadecimal digits")
	ociTag     = props.NewFormat(`\w[\w.-]{0,127}`, "a tag: up to 128 letters, digits and ._-")
	ociDigest  = props.NewFormat(`sha256:[0-9a-f]{64}`, "a digest: sha256: and 64 hexadecimal digits")
)

// Decode reads the properties Source and TemplatePath.
func Decode(o *props.Object) (s Spec) {
	o.Require("Source").Object(func(o *props.Object) {
		o.OneOf("Git", "S3", "Oci")
		o.Get("Git").Object(func(o *props.Object) { s.Git = decodeGit(o) })
		o.Get("S3").Object(func(o *props.Object) { s.S3 = &S3{o.Require("Bucket").Match(bucketName), o.Get("Prefix").Trimmed()} })
		o.Get("Oci").Object(func(o *props.Object) { s.Oci = decodeOci(o) })
	})
	v := o.Get("TemplatePath")
	given := cmp.Or(v.Trimmed(), "template.yaml")
	switch s.Path = path.Clean(given); {
	case leaves(s.Path):
		v.Failf("%s leaves the source: give a path from its top, such as stacks/app.yaml", props.Quote(given))
	case s.Path == "." || strings.HasSuffix(given, "/"):
		v.Failf("%s is a folder: name the template's file", props.Quote(given))
	}
	return s
}

func decodeGit(o *props.Object) *Git {
	o.AtMostOneOf("Branch", "Tag", "Semver", "Commit")
	g := &Git{
		Branch: o.Get("Branch").Match(refName), Tag: o.Get("Tag").Match(refName), Semver: decodeRange(o.Get("Semver")),
		Commit: strings.ToLower(o.Get("Commit").Match(commitID)), SecretARN: o.Get("SecretArn").Match(secretARN),
	}
	if v := o.Require("Url"); v.IsSet() {
		address, err := parseGitURL(v.Trimmed())
		if err != nil {
			v.Failf("%v", err)
			return g
		}
		if g.URL = v.Trimmed(); address.Scheme == "ssh" && !o.Get("SecretArn").IsSet() {
			v.Failf("uses SSH, which needs SecretArn: a secret with identity and known_hosts")
		}
	}
	return g
}

func decodeOci(o *props.Object) *Oci {
	o.AtMostOneOf("Tag", "Semver", "Digest")
	oci := &Oci{
		Tag: o.Get("Tag").Match(ociTag), Semver: decodeRange(o.Get("Semver")),
		Digest: o.Get("Digest").Match(ociDigest), SecretARN: o.Get("SecretArn").Match(secretARN),
	}
	if v := o.Require("Url"); v.IsSet() {
		if _, err := parseOciURL(v.Trimmed()); err != nil {
			v.Failf("%v", err)
		} else {
			oci.URL = v.Trimmed()
		}
	}
	return oci
}

func decodeRange(v props.Value) string {
	text := v.Trimmed()
	if _, err := semver.NewConstraint(text); err != nil && text != "" {
		v.Failf("%s is not a range of versions, such as 1.x or >=1.2.0 <2.0.0", props.Quote(text))
		return ""
	}
	return text
}
