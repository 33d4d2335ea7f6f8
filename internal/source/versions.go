package source

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/stackhand/stackhand/internal/props"
)

// highest returns the tag with the highest version in a range.
func highest(tags []string, within string) (string, error) {
	constraint, err := semver.NewConstraint(within)
	if err != nil {
		return "", fmt.Errorf("reading the range in Semver: %w", err)
	}
	var best *semver.Version
	var chosen string
	for _, tag := range tags {
		// A registry's tag cannot have a +, so an _ stands for it. Parsing is strict,
		// or a tag such as 20260101 would outrank every release.
		v, err := semver.StrictNewVersion(strings.Replace(strings.TrimPrefix(tag, "v"), "_", "+", 1))
		if err == nil && constraint.Check(v) && (best == nil || cmp.Or(v.Compare(best), cmp.Compare(tag, chosen)) > 0) {
			best, chosen = v, tag
		}
	}
	if best == nil {
		return "", fmt.Errorf("none of its %d tags is a version within %s: push one, or change Semver", len(tags), props.Quote(within))
	}
	return chosen, nil
}
