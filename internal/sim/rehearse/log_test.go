package rehearse

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

func TestAFunctionThatOutlivesItsWorldLogsNothing(t *testing.T) {
	var log bytes.Buffer
	w := NewWorld(sandbox.Options{})
	w.Log = &log
	env := w.Env("iam", DefaultRegion)

	_, _ = fmt.Fprint(env.Log, "before")
	w.Close()
	_, _ = fmt.Fprint(env.Log, "after")

	assert.Equal(t, "before", log.String())
}
