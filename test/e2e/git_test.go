//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stackhand/stackhand/internal/base/awsenv"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/source"
	"github.com/stackhand/stackhand/internal/testkit/sourcetest"
)

func runGit(t *testing.T, dir string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	command.Dir, command.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := command.CombinedOutput()
	require.NoError(t, err, string(out))
	return strings.TrimSpace(string(out))
}

func TestGitSourceReadsFromRealGit(t *testing.T) {
	dir := t.TempDir()
	// Files that are alike, so that Git sends deltas.
	body := func(version string, i int) string { return strings.Repeat("Resources: {}\n", 500+i) + version }
	commit := func(version string) string {
		for i := range 5 {
			folder := filepath.Join(dir, fmt.Sprint(i))
			require.NoError(t, os.MkdirAll(folder, 0o755))
			require.NoError(t, os.WriteFile(filepath.Join(folder, "app.yaml"), []byte(body(version, i)), 0o644))
		}
		runGit(t, dir, "add", ".")
		runGit(t, dir, "commit", "-m", version)
		return runGit(t, dir, "rev-parse", "HEAD")
	}
	runGit(t, dir, "init", "-b", "trunk")
	runGit(t, dir, "config", "uploadpack.allowReachableSHA1InWant", "true")
	require.NoError(t, os.Symlink("3", filepath.Join(dir, "link")))
	annotated := commit("annotated")
	runGit(t, dir, "tag", "-m", "Release", "v1.0.0")
	light := commit("light")
	runGit(t, dir, "tag", "v1.1.0")
	untagged, head := commit("untagged"), commit("head")
	runGit(t, dir, "gc")

	binary, err := exec.LookPath("git")
	require.NoError(t, err)
	server := httptest.NewServer(&cgi.Handler{Path: binary, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"}})
	defer server.Close()
	address, secret := sourcetest.ServeSSH(t, func(_ string, channel ssh.Channel) {
		command := exec.CommandContext(t.Context(), binary, "upload-pack", dir)
		command.Stdout, command.Stderr = channel, channel.Stderr()
		stdin, _ := command.StdinPipe()
		go func() { _, _ = io.Copy(stdin, channel); _ = stdin.Close() }()
		_ = command.Run()
	})
	account := sandbox.New(sandbox.Options{})
	env := awsenv.Env{AWS: account.Config("us-east-1", "")}

	for url, arn := range map[string]string{server.URL + "/.git": "", "ssh://git@" + address + "/repo": account.PutSecret("us-east-1", "git", secret)} {
		fetch := func(g source.Git, path string) (string, string, error) {
			g.URL, g.SecretARN = url, arn
			s, err := source.Open(t.Context(), env, source.Spec{Git: &g, Path: path})
			require.NoError(t, err)
			resolved, err := s.Resolve(t.Context())
			require.NoError(t, err)
			text, _, err := s.Fetch(t.Context())
			return string(text), resolved, err
		}
		for g, want := range map[source.Git]struct{ version, revision string }{
			{}:                  {"head", "trunk@sha1:" + head},
			{Tag: "v1.0.0"}:     {"annotated", "v1.0.0@sha1:" + annotated},
			{Semver: "1.x"}:     {"light", "v1.1.0@sha1:" + light},
			{Commit: untagged}:  {"untagged", "sha1:" + untagged},
			{Commit: annotated}: {"annotated", "sha1:" + annotated},
		} {
			for path, i := range map[string]int{"0/app.yaml": 0, "link/app.yaml": 3, "4/app.yaml": 4} {
				text, revision, err := fetch(g, path)
				require.NoError(t, err)
				assert.Equal(t, want.revision, revision)
				assert.Equal(t, body(want.version, i), text)
			}
		}
		_, _, err := fetch(source.Git{Commit: strings.Repeat("a", 40)}, "0/app.yaml")
		assert.ErrorContains(t, err, "check that the commit is pushed")
	}
}

func TestGitClonesFromTheTestServer(t *testing.T) {
	g, dir := sourcetest.NewGit(t), t.TempDir()
	g.Commit(map[string]string{"a": "old"})
	head := g.Commit(map[string]string{"a/b": "new", "a.yaml": sourcetest.Link("a/b")})
	runGit(t, dir, "clone", "--depth=1", g.HTTP(), ".")
	runGit(t, dir, "fsck", "--strict")
	assert.Equal(t, head, runGit(t, dir, "rev-list", "HEAD"))
}
