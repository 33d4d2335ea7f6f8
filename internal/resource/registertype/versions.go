package registertype

import (
	"cmp"
	"path"
	"strings"

	"github.com/Masterminds/semver/v3"
)

const longestVersion = 64

// parseVersion reads 0.0.0 as no version.
func parseVersion(text string) (*semver.Version, error) {
	if len(text) > longestVersion {
		return nil, semver.ErrInvalidSemVer
	}
	version, err := semver.NewVersion(strings.TrimPrefix(text, "V"))
	if err != nil || version.Equal(&semver.Version{}) {
		return nil, err
	}
	return version, nil
}

func versionText(v *semver.Version) string {
	if v == nil {
		return ""
	}
	return v.String()
}

// compareVersions puts no version before all others.
func compareVersions(a, b string) int {
	first, _ := parseVersion(a)
	second, _ := parseVersion(b)
	switch {
	case first == nil && second == nil:
		return 0
	case first == nil:
		return -1
	case second == nil:
		return 1
	}
	return first.Compare(second)
}

// compareARNs orders a type's versions as they were registered: their ids are
// zero-padded numbers.
func compareARNs(a, b string) int {
	return cmp.Compare(path.Base(a), path.Base(b))
}
