package shared

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/base/stored"
)

func TestTagsKeepFieldsOfLaterFormats(t *testing.T) {
	assert.Equal(t, "v=2 new=x state=held", stored.Set("v=2 state=leaving at=5 new=x", "state", "held", "at", ""))
}
