//go:build e2e

package source

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/testkit/sourcetest"
)

// It is with the end-to-end tests because the race detector would take a minute over it.
func TestAHundredMegabyteCommitIsNotHeldInMemory(t *testing.T) {
	w, g := newWorld(t), sourcetest.NewGit(t)
	id, url := g.Commit(files{"template.yaml": "a", "big": noise(100 * megabyte)}), g.HTTP()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	w.gives(Spec{Git: &Git{URL: url}}, "a", "main@sha1:"+id)
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(32*megabyte), "allocated by client and server together")
}
