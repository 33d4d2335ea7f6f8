package source

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/source/fetch"
	"github.com/stackhand/stackhand/internal/testkit/sourcetest"
)

// fetch returns a source's files, which stay open until the test ends.
func (w *world) fetch(s Spec) Files {
	w.t.Helper()
	opened, err := w.open(s)
	require.NoError(w.t, err)
	fetched, _, err := opened.Fetch(w.t.Context())
	require.NoError(w.t, err)
	w.t.Cleanup(fetched.Close)
	return fetched
}

func (w *world) holds(fetched Files, want files) {
	w.t.Helper()
	for path, text := range want {
		got, err := fetched.Read(w.t.Context(), path)
		require.NoError(w.t, err, path)
		assert.Equal(w.t, text, string(got), path)
	}
}

// similarFiles are stored by Git as deltas. An artifact keeps only those named .yaml in memory.
func similarFiles() files {
	content := template("root")
	for i := range 12 {
		content[fmt.Sprintf("nested/%d/stack.yaml", i)] = incompressible(2000 + 100*i)
		content[fmt.Sprintf("nested/%d/other", i)] = strings.Repeat("other\n", 200+10*i)
	}
	return content
}

func TestOneDownloadGivesEveryFileOfOneRevision(t *testing.T) {
	w := newWorld(t)
	content := similarFiles()
	g := sourcetest.NewGit(t)
	r := sourcetest.NewRegistry(t)
	commit := g.Commit(content)
	digest := r.Push("latest", content)
	byRevision := map[string]Files{
		"main@sha1:" + commit: w.fetch(Spec{Git: &Git{URL: g.HTTP()}}),
		"latest@" + digest:    w.fetch(Spec{Oci: &Oci{URL: r.URL()}}),
	}
	g.Commit(template("later"))
	r.Push("latest", template("later"))

	for want, fetched := range byRevision {
		w.holds(fetched, content)
		w.holds(fetched, content) // what has been found once is found again
		revision, watch := fetched.Revision()
		assert.Equal(t, want, revision)
		assert.Empty(t, watch)
	}
	assert.Equal(t, 1, g.Fetches())
	assert.Equal(t, 1, r.Downloads())
}

func TestAPathCannotLeaveTheSourceAndAMissingFileIsNamed(t *testing.T) {
	check := func(w *world, s Spec) {
		fetched := w.fetch(s)
		w.holds(fetched, files{"./a/../a//b.yaml": "b"})
		for _, path := range []string{"..", "../outside.yaml", "a/../../outside.yaml", "/template.yaml"} {
			_, err := fetched.Read(w.t.Context(), path)
			require.ErrorContains(w.t, err, "leaves the source", path)
			assert.NotErrorIs(w.t, err, fs.ErrNotExist)
		}
		_, err := fetched.Read(w.t.Context(), "")
		require.ErrorContains(w.t, err, "is a folder")
		_, err = fetched.Read(w.t.Context(), "a/gone.yaml")
		require.ErrorIs(w.t, err, fs.ErrNotExist)
		assert.ErrorContains(w.t, err, "a/gone.yaml")
	}
	eachTree(t, files{"template.yaml": "a", "a/b.yaml": "b"}, check)

	w := newWorld(t)
	w.PutObject("bucket/outside.yaml", []byte("outside"))
	w.PutObject("bucket/stacks/template.yaml", []byte("a"))
	w.PutObject("bucket/stacks/a/b.yaml", []byte("b"))
	check(w, Spec{S3: &S3{Bucket: "bucket", Prefix: "stacks"}})
}

func TestAnArtifactsHardLinksAndNamesStayWithinIt(t *testing.T) {
	w := newWorld(t)
	r := sourcetest.NewRegistry(t)
	r.Push("latest", files{
		"a/real.yaml":     "real",
		"../outside.yaml": "outside",
		"/a/real.yaml":    "absolute",
		"b/same":          sourcetest.HardLink("a/real.yaml"),
		"b/out":           sourcetest.HardLink("../outside.yaml"),
		"b/absolute":      sourcetest.HardLink("/a/real.yaml"),
		"./twice.yaml":    "earlier",
		"twice.yaml":      strings.Repeat("a", fetch.TemplateLimit+1),
	})
	fetched := w.fetch(Spec{Oci: &Oci{URL: r.URL()}})
	w.holds(fetched, files{"a/real.yaml": "real", "b/same": "real"})
	for path, reason := range map[string]string{
		"b/out":      "leaves the source",
		"b/absolute": "leaves the source",
		"twice.yaml": "larger than the limit",
	} {
		_, err := fetched.Read(t.Context(), path)
		assert.ErrorContains(t, err, reason, path)
	}
}
