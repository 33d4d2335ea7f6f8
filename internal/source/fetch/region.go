package fetch

import (
	"strings"

	"github.com/stackhand/stackhand/internal/props"
)

// RegionPattern matches the name of an AWS Region.
const RegionPattern = `[a-z]{2}(-[a-z]+)+-\d+`

var regionName = props.NewFormat(RegionPattern, "a Region")

// RegionOf returns the label of an AWS host name that is its Region, or "".
func RegionOf(host string) string {
	for label := range strings.SplitSeq(host, ".") {
		if regionName.Matches(label) {
			return label
		}
	}
	return ""
}
