//go:build e2e

package source

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/source/fetch"
	"github.com/stackhand/stackhand/internal/testkit/sourcetest"
)

// It is with the end-to-end tests because the race detector would take a minute over it.
func TestAHundredMegabyteCommitIsNotHeldInMemory(t *testing.T) {
	w := newWorld(t)
	g := sourcetest.NewGit(t)
	id := g.Commit(files{"template.yaml": "a", "big": incompressible(100 * fetch.Megabyte)})
	url := g.HTTP()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	w.gives(Spec{Git: &Git{URL: url}}, "a", "main@sha1:"+id)
	runtime.ReadMemStats(&after)
	allocated := after.TotalAlloc - before.TotalAlloc
	assert.Less(t, allocated, uint64(32*fetch.Megabyte), "allocated by client and server together")
}
