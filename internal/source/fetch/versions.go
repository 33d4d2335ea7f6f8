package fetch

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/stackhand/stackhand/internal/props"
)

// HighestVersion returns the tag with the highest version in a range.
func HighestVersion(tags []string, within string) (string, error) {
	constraint, err := semver.NewConstraint(within)
	if err != nil {
		return "", fmt.Errorf("reading the range in Semver: %w", err)
	}
	var best *semver.Version
	var bestTag string
	for _, tag := range tags {
		version, err := parseVersion(tag)
		if err != nil || !constraint.Check(version) {
			continue
		}
		// The tag's text breaks a tie, so that the order of the list does not matter.
		if best == nil || cmp.Or(version.Compare(best), cmp.Compare(tag, bestTag)) > 0 {
			best = version
			bestTag = tag
		}
	}
	if best == nil {
		return "", fmt.Errorf("none of its %d tags is a version within %s: push one, or change Semver",
			len(tags), props.Quote(within))
	}
	return bestTag, nil
}

// parseVersion is strict, or a tag such as 20260101 would outrank every release.
func parseVersion(tag string) (*semver.Version, error) {
	text := strings.TrimPrefix(tag, "v")
	text = strings.Replace(text, "_", "+", 1) // a registry's tag cannot have a +, so an _ stands for it
	return semver.StrictNewVersion(text)
}
