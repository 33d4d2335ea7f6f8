package servicerole

import (
	"slices"
	"testing"

	"github.com/Masterminds/semver/v3"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/iam/policydoc"
)

func TestStampKeepsTheVersionAndTheUsersSid(t *testing.T) {
	for _, version := range []string{"0.0.1", "10.20.30", "1.0.0-rc.1-Z"} {
		declared := policydoc.Document{Statement: []policydoc.Statement{{Sid: "ZMine"}, {}}}
		stamped := withStamp(declared, stamp{generation: 12, version: semver.MustParse(version)})
		slices.Reverse(stamped.Statement)

		bare, found := splitStamp(stamped)
		assert.Equal(t, 12, found.generation)
		assert.Equal(t, version, found.version.String())
		assert.True(t, bare.Equal(declared, "aws"))
	}
}

func TestStampOfALaterFormatIsRead(t *testing.T) {
	_, found := splitStamp(policydoc.Document{Statement: []policydoc.Statement{{Sid: "Stackhand2G0V1x2x3QnewZ"}}})
	assert.Equal(t, "1.2.3", found.version.String())
}
