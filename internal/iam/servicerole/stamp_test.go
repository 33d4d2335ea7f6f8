package servicerole

import (
	"slices"
	"testing"

	"github.com/Masterminds/semver/v3"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/iam/policydoc"
)

func TestStampKeepsTheVersionAndTheUsersSid(t *testing.T) {
	for _, text := range []string{"0.0.1", "10.20.30", "1.0.0-rc.1-Z"} {
		d := policydoc.Document{Statement: []policydoc.Statement{{Sid: "ZMine"}, {}}}
		stamped := withStamp(d, stamp{12, semver.MustParse(text)})
		slices.Reverse(stamped.Statement)
		bare, s := splitStamp(stamped)
		assert.Equal(t, []any{12, text, true}, []any{s.generation, s.version.String(), bare.Equal(d, "aws")})
	}
	_, s := splitStamp(policydoc.Document{Statement: []policydoc.Statement{{Sid: "Stackhand2G0V1x2x3QnewZ"}}})
	assert.Equal(t, "1.2.3", s.version.String(), "a later format")
}
