package shared

import (
	"cmp"
	"unicode/utf8"

	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/props"
)

var (
	rolePath    = props.NewFormat(`/([\x21-\x7e]+/)?`, "a path, which begins and ends with a slash")
	policyPath  = props.NewFormat(`/([\w.,+@=-]+/)*`, "a path of letters, digits and _.,+@=- that begins and ends with a slash")
	description = props.NewFormat(`[\t\n\r\x20-\x7e\xa1-\xff]*`, "")
)

// DecodeSpec reads the properties that roles and managed policies have in common.
func DecodeSpec(o *props.Object, hasPolicy bool) Spec {
	s, path := Spec{Description: o.Get("Description").Text(), Tags: decodeTags(o.Get("Tags"))}, rolePath
	if hasPolicy {
		path = policyPath
	}
	if s.Path = cmp.Or(o.Get("Path").Match(path), "/"); len(s.Path) > 512 {
		o.Get("Path").Failf("is longer than 512 characters")
	}
	if utf8.RuneCountInString(s.Description) > 1000 || !description.Matches(s.Description) {
		o.Get("Description").Failf("may have at most 1000 characters, all of them in Latin-1")
	}
	return s
}

// DecodePolicyARNs reads the policies to attach to one role.
func DecodePolicyARNs(v props.Value) []string {
	const most = 25 // the highest that IAM's quota goes
	arns := v.Matches(iamapi.PolicyARN)
	if len(arns) > most {
		v.Failf("lists %d policies; no role can have more than %d", len(arns), most)
	}
	return arns
}

func decodeTags(v props.Value) iamapi.Tags {
	tags := iamapi.Tags(v.Tags())
	if most := iamapi.TagQuota - 2; len(tags) > most {
		v.Failf("has %d tags; IAM allows %d, and Stackhand needs at least two of them", len(tags), iamapi.TagQuota)
	}
	return tags
}
