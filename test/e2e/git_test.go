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

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/source"
	"github.com/stackhand/stackhand/internal/testkit/sourcetest"
)

func runGit(t *testing.T, dir string, args ...string) string {
	t.Helper()
	author := []string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}
	command := exec.CommandContext(t.Context(), "git", append(author, args...)...)
	command.Dir = dir
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := command.CombinedOutput()
	require.NoError(t, err, string(out))
	return strings.TrimSpace(string(out))
}

// similarBody is the content of a file. The files are alike, so that Git sends deltas.
func similarBody(version string, folder int) string {
	return strings.Repeat("Resources: {}\n", 500+folder) + version
}

// commitVersion commits an app.yaml in each of the folders 0 to 4, and returns the commit's id.
func commitVersion(t *testing.T, dir, version string) string {
	for i := range 5 {
		folder := filepath.Join(dir, fmt.Sprint(i))
		require.NoError(t, os.MkdirAll(folder, 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(folder, "app.yaml"), []byte(similarBody(version, i)), 0o644))
	}
	runGit(t, dir, "add", ".")
	runGit(t, dir, "commit", "-m", version)
	return runGit(t, dir, "rev-parse", "HEAD")
}

// serveWithRealGit serves a repository over HTTP and over SSH, whose secret it puts into the account.
func serveWithRealGit(t *testing.T, dir string, account *sandbox.Account) []source.Git {
	binary, err := exec.LookPath("git")
	require.NoError(t, err)
	server := httptest.NewServer(&cgi.Handler{
		Path: binary,
		Args: []string{"http-backend"},
		Env:  []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"},
	})
	t.Cleanup(server.Close)
	address, secret := sourcetest.ServeSSH(t, func(_ string, channel ssh.Channel) {
		command := exec.CommandContext(t.Context(), binary, "upload-pack", dir)
		command.Stdout = channel
		command.Stderr = channel.Stderr()
		stdin, _ := command.StdinPipe()
		go func() {
			_, _ = io.Copy(stdin, channel)
			_ = stdin.Close()
		}()
		_ = command.Run()
	})
	return []source.Git{
		{URL: server.URL + "/.git"},
		{URL: "ssh://git@" + address + "/repo", SecretARN: account.PutSecret("us-east-1", "git", secret)},
	}
}

func TestGitSourceReadsFromRealGit(t *testing.T) {
	dir := t.TempDir()
	runGit(t, dir, "init", "-b", "trunk")
	runGit(t, dir, "config", "uploadpack.allowReachableSHA1InWant", "true")
	require.NoError(t, os.Symlink("3", filepath.Join(dir, "link")))
	annotated := commitVersion(t, dir, "annotated")
	runGit(t, dir, "tag", "-m", "Release", "v1.0.0")
	light := commitVersion(t, dir, "light")
	runGit(t, dir, "tag", "v1.1.0")
	untagged := commitVersion(t, dir, "untagged")
	head := commitVersion(t, dir, "head")
	runGit(t, dir, "gc")

	account := sandbox.New(sandbox.Options{})
	env := awsenv.Env{AWS: account.Config("us-east-1", "")}

	for _, remote := range serveWithRealGit(t, dir, account) {
		fetch := func(g source.Git, path string) (string, string, error) {
			g.URL = remote.URL
			g.SecretARN = remote.SecretARN
			s, err := source.Open(t.Context(), env, source.Spec{Git: &g, Path: path})
			require.NoError(t, err)
			resolved, err := s.Resolve(t.Context())
			require.NoError(t, err)
			files, _, err := s.Fetch(t.Context())
			if err != nil {
				return "", resolved, err
			}
			defer files.Close()
			text, err := files.Read(t.Context(), path)
			return string(text), resolved, err
		}
		for g, want := range map[source.Git]struct{ version, revision string }{
			{}:                  {version: "head", revision: "trunk@sha1:" + head},
			{Tag: "v1.0.0"}:     {version: "annotated", revision: "v1.0.0@sha1:" + annotated},
			{Semver: "1.x"}:     {version: "light", revision: "v1.1.0@sha1:" + light},
			{Commit: untagged}:  {version: "untagged", revision: "sha1:" + untagged},
			{Commit: annotated}: {version: "annotated", revision: "sha1:" + annotated},
		} {
			for path, i := range map[string]int{"0/app.yaml": 0, "link/app.yaml": 3, "4/app.yaml": 4} {
				text, revision, err := fetch(g, path)
				require.NoError(t, err)
				assert.Equal(t, want.revision, revision)
				assert.Equal(t, similarBody(want.version, i), text)
			}
		}
		_, _, err := fetch(source.Git{Commit: strings.Repeat("a", 40)}, "0/app.yaml")
		assert.ErrorContains(t, err, "check that the commit is pushed")
	}
}

func TestGitClonesFromTheTestServer(t *testing.T) {
	g := sourcetest.NewGit(t)
	dir := t.TempDir()
	g.Commit(map[string]string{"a": "old"})
	head := g.Commit(map[string]string{"a/b": "new", "a.yaml": sourcetest.Link("a/b")})
	runGit(t, dir, "clone", "--depth=1", g.HTTP(), ".")
	runGit(t, dir, "fsck", "--strict")
	assert.Equal(t, head, runGit(t, dir, "rev-list", "HEAD"))
}
