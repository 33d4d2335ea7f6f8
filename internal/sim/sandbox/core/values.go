package core

import (
	"maps"
	"regexp"
	"slices"
)

// Value returns what p points to, or the zero value if p is nil.
func Value[T any](p *T) T {
	if p == nil {
		var zero T
		return zero
	}
	return *p
}

// NilIfZero makes an optional member, which is left out when it is zero.
func NilIfZero[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

// SortedKeys lists a map's keys in order.
func SortedKeys[V any](m map[string]V) []string {
	return slices.Sorted(maps.Keys(m))
}

// SortedValues lists a map's values in the order of their keys.
func SortedValues[V any](m map[string]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range SortedKeys(m) {
		values = append(values, m[key])
	}
	return values
}

// TagQuota is how many tags a resource may have.
const TagQuota = 50

var tagText = regexp.MustCompile(`^[\p{L}\p{Z}\p{N}_.:/=+\-@]*$`)

// ValidTagText reports whether text has only the characters that AWS allows in a tag.
func ValidTagText(text string) bool {
	return tagText.MatchString(text)
}
