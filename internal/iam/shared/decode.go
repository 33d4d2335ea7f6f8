package shared

import (
	"cmp"
	"unicode/utf8"

	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/props"
)

var (
	rolePath = props.NewFormat(`/([\x21-\x7e]+/)?`, "a path, which begins and ends with a slash").
			WithExample("/example/")
	policyPath = props.NewFormat(`/([\w.,+@=-]+/)*`,
		"a path of letters, digits and _.,+@=- that begins and ends with a slash").
		WithExample("/example/")
	description = props.NewFormat(`[\t\n\r\x20-\x7e\xa1-\xff]*`, "")
)

// DecodeSpec reads the properties that roles and managed policies have in common.
func DecodeSpec(o *props.Object, hasPolicy bool) Spec {
	pathFormat := rolePath
	if hasPolicy {
		pathFormat = policyPath
	}
	s := Spec{
		Description: o.Get("Description").Text(),
		Tags:        decodeTags(o.Get("Tags")),
		Path:        cmp.Or(o.Get("Path").Match(pathFormat), "/"),
	}
	if len(s.Path) > 512 {
		o.Get("Path").Failf("is longer than 512 characters")
	}
	if utf8.RuneCountInString(s.Description) > 1000 || !description.Matches(s.Description) {
		o.Get("Description").Failf("may have at most 1000 characters, all of them in Latin-1")
	}
	return s
}

func decodeTags(v props.Value) iamapi.Tags {
	const reserved = 2 // the managed tag, and one owner's
	tags := iamapi.Tags(v.Tags())
	if len(tags) > iamapi.TagQuota-reserved {
		v.Failf("has %d tags; IAM allows %d, and Stackhand needs at least two of them", len(tags), iamapi.TagQuota)
	}
	return tags
}
