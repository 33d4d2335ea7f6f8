// Package version says which build of Stackhand a function is.
package version

import "cmp"

// Version is set by the linker:
//
//	-X github.com/stackhand/stackhand/internal/base/version.Version=v1.2.3
var Version string

// Unknown is the version of a build that was given none, as by sam build.
const Unknown = "unknown"

// String is the version of the running build.
func String() string { return cmp.Or(Version, Unknown) }
