package source

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/testkit/sourcetest"
)

func TestLinksAreFollowedOnlyWithinTheSource(t *testing.T) {
	to := sourcetest.Link
	eachTree(t, files{
		"a/b/real.yaml": "real", "file": to("a/b/real.yaml"), "folder": to("a/b"), "a/up": to("../folder/../b/real.yaml"),
		"out": to("../x"), "absolute": to("/x"), "a/top": to(".."), "round": to("a/top/../x"), "loop": to("loop"), "dangling": to("gone"),
	}, func(w *world, s Spec) {
		for _, s.Path = range []string{"a/b/real.yaml", "file", "folder/real.yaml", "a/up", "a/top/file"} {
			text, _, err := w.read(s)
			require.NoError(w.t, err)
			assert.Equal(w.t, "real", text)
		}
		for path, reason := range map[string]string{
			"out": "leaves the source", "absolute": "leaves the source", "round": "leaves the source", "loop": "look for a loop",
			"dangling": `no file "gone"`, "a": "is a folder", "file/x": "no file",
		} {
			s.Path = path
			_ = w.refuses(s, reason)
		}
	})
}

func TestLimitsAreKeptAndNothingStaysOnDisk(t *testing.T) {
	temp, usual := t.TempDir(), downloadLimit
	t.Setenv("TMPDIR", temp)
	downloadLimit = megabyte
	t.Cleanup(func() { downloadLimit = usual })

	full := strings.Repeat("a", templateLimit)
	eachTree(t, files{"template.yaml": full + "a", "full.yaml": full}, func(w *world, s Spec) {
		_ = w.refuses(s, "the template is larger than the limit of 1 MB")
		s.Path = "full.yaml"
		text, _, err := w.read(s)
		require.NoError(w.t, err)
		assert.Len(w.t, text, templateLimit)
	})
	eachTree(t, files{"template.yaml": "a", "big": noise(2 * megabyte)}, func(w *world, s Spec) {
		_ = w.refuses(s, "it is larger than the limit of 1 MB")
	})
	eachTree(t, files{"template.yaml": "a", "zeros": strings.Repeat("0", 6*megabyte)}, func(w *world, s Spec) {
		_ = w.refuses(s, "unpacks to more than the limit of 5 MB")
	})
	left, err := os.ReadDir(temp)
	require.NoError(t, err)
	assert.Empty(t, left)
}
