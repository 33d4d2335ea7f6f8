//go:build e2e

package harness

import (
	"context"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// firstRelease is the commit whose functions are in users' accounts.
const firstRelease = "bad02c5faed7c1305222b340e4ca47b249bb12be"

// Root is the top of the repository.
var Root = sync.OnceValue(func() string {
	goMod, err := exec.CommandContext(context.Background(), "go", "env", "GOMOD").Output()
	if err != nil {
		panic(err)
	}
	return filepath.Dir(strings.TrimSpace(string(goMod)))
})

// Run runs a command in the repository's root and returns its output.
func Run(t testing.TB, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir = Root()
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

// build is a set of functions that is built once for all tests.
type build struct {
	folder string // within build/
	mu     sync.Mutex
	done   bool
}

var (
	current  = &build{folder: ".local"}
	released = &build{folder: ".release"}
)

// bootstrap is a function's binary. The first call runs make build in the folder that source returns.
func (b *build) bootstrap(t testing.TB, function string, source func() string) string {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	out := filepath.Join(Root(), "build", b.folder)
	if !b.done {
		Run(t, "make", "-C", source(), "build", "ARCH="+runtime.GOARCH, "OUT="+out)
		b.done = true
	}
	return filepath.Join(out, function, "bootstrap")
}

// Bootstrap is a function's binary for this machine, as make build makes it.
func Bootstrap(t testing.TB, function string) string {
	t.Helper()
	return current.bootstrap(t, function, Root)
}

// ReleasedBootstrap is Bootstrap for the first release, whose source is in the repository's history.
func ReleasedBootstrap(t testing.TB, function string) string {
	t.Helper()
	return released.bootstrap(t, function, func() string { return releasedSource(t) })
}

func releasedSource(t testing.TB) string {
	t.Helper()
	lookUp := exec.CommandContext(t.Context(), "git", "-C", Root(), "cat-file", "-e", firstRelease+"^{commit}")
	require.NoError(t, lookUp.Run(),
		"this test builds commit %s, which this copy of the repository lacks. In a shallow clone, run: git fetch --unshallow",
		firstRelease)

	archive := filepath.Join(t.TempDir(), "source.tar")
	source := t.TempDir()
	Run(t, "git", "archive", "--output", archive, firstRelease)
	Run(t, "tar", "-xf", archive, "-C", source)
	return source
}
