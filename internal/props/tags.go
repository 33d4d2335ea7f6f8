package props

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

var (
	tagKey   = NewFormat(`[\p{L}\p{Z}\p{N}_.:/=+@-]+`, "")
	tagValue = NewFormat(`[\p{L}\p{Z}\p{N}_.:/=+@-]*`, "")
)

// Tags reads tags, given as a map or as a list of Key and Value.
func (v Value) Tags() map[string]string {
	tags := map[string]string{}
	seen := map[string]bool{}
	for key, value := range v.Named("Key", "Value") {
		tags[key] = value.Text()
	}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		tag := Value{path: v.path + "." + key, faults: v.faults}
		lower := strings.ToLower(key)
		switch {
		case strings.HasPrefix(lower, "aws:"), strings.HasPrefix(lower, "stackhand:"):
			tag.Failf("begins with a reserved prefix")
		case seen[lower]:
			tag.Failf("is given twice, in different letter case")
		case utf8.RuneCountInString(key) > 128 || utf8.RuneCountInString(tags[key]) > 256:
			tag.Failf("is too long: a key has at most 128 characters, and a value 256")
		case !tagKey.Matches(key) || !tagValue.Matches(tags[key]):
			tag.Failf("may have only letters, digits, spaces and _.:/=+@-")
		}
		seen[lower] = true
	}
	return tags
}
