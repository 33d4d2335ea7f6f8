package source

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/source/fetch"
	"github.com/stackhand/stackhand/internal/testkit/sourcetest"
)

func TestLinksAreFollowedOnlyWithinTheSource(t *testing.T) {
	link := sourcetest.Link
	content := files{
		"a/b/real.yaml": "real",
		"file":          link("a/b/real.yaml"),
		"folder":        link("a/b"),
		"a/up":          link("../folder/../b/real.yaml"),
		"out":           link("../x"),
		"absolute":      link("/x"),
		"a/top":         link(".."),
		"round":         link("a/top/../x"),
		"loop":          link("loop"),
		"dangling":      link("gone"),
	}
	eachTree(t, content, func(w *world, s Spec) {
		for _, path := range []string{"a/b/real.yaml", "file", "folder/real.yaml", "a/up", "a/top/file"} {
			s.Path = path
			text, _, err := w.read(s)
			require.NoError(w.t, err)
			assert.Equal(w.t, "real", text)
		}
		for path, reason := range map[string]string{
			"out":      "leaves the source",
			"absolute": "leaves the source",
			"round":    "leaves the source",
			"loop":     "look for a loop",
			"dangling": `no file "gone"`,
			"a":        "is a folder",
			"file/x":   "no file",
		} {
			s.Path = path
			_ = w.refuses(s, reason)
		}
	})
}

func TestLimitsAreKeptAndNothingStaysOnDisk(t *testing.T) {
	temp := t.TempDir()
	usual := fetch.DownloadLimit
	t.Setenv("TMPDIR", temp)
	fetch.DownloadLimit = fetch.Megabyte
	t.Cleanup(func() { fetch.DownloadLimit = usual })

	full := strings.Repeat("a", fetch.TemplateLimit)
	eachTree(t, files{"template.yaml": full + "a", "full.yaml": full}, func(w *world, s Spec) {
		_ = w.refuses(s, "the template is larger than the limit of 1 MB")
		s.Path = "full.yaml"
		text, _, err := w.read(s)
		require.NoError(w.t, err)
		assert.Len(w.t, text, fetch.TemplateLimit)
	})
	eachTree(t, files{"template.yaml": "a", "big": incompressible(2 * fetch.Megabyte)}, func(w *world, s Spec) {
		_ = w.refuses(s, "it is larger than the limit of 1 MB")
	})
	eachTree(t, files{"template.yaml": "a", "zeros": strings.Repeat("0", 6*fetch.Megabyte)}, func(w *world, s Spec) {
		_ = w.refuses(s, "unpacks to more than the limit of 5 MB")
	})
	left, err := os.ReadDir(temp)
	require.NoError(t, err)
	assert.Empty(t, left)
}
