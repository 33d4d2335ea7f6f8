package stacksync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
	"github.com/stackhand/stackhand/internal/testkit/sourcetest"
)

// origin is a real server on loopback, with a way to release a version there.
type origin struct {
	source    string
	release   func(version string) (revision string)
	downloads func() int
}

func files(version string) map[string]string {
	return map[string]string{"app.yaml": scenario.Versioned(version), "base.yaml": scenario.Versioned(version)}
}

func listening(t *testing.T) *scenario.Sync {
	w := scenario.New(t, sandbox.Options{})
	scenario.Must(w.Listen(t.Context(), "127.0.0.1:0"))
	return w.Sync()
}

func TestEachKindOfSourceIsFollowed(t *testing.T) {
	for name, start := range map[string]func(*testing.T, *scenario.Sync) origin{
		"a branch over HTTP": func(t *testing.T, _ *scenario.Sync) origin {
			git := sourcetest.NewGit(t)
			return origin{"{Git: {Url: '" + git.HTTP() + "', Branch: main}}", func(v string) string { return "main@sha1:" + git.Commit(files(v)) }, git.Fetches}
		},
		"tags over SSH": func(t *testing.T, s *scenario.Sync) origin {
			git := sourcetest.NewGit(t)
			url, secret := git.SSH()
			return origin{"{Git: {Url: '" + url + "', Semver: 1.x, SecretArn: '" + s.PutSecret(scenario.Region, "git", secret) + "'}}", func(v string) string {
				sha := git.Commit(files(v))
				git.Tag("v1." + v + ".0")
				return "v1." + v + ".0@sha1:" + sha
			}, git.Fetches}
		},
		"an artifact": func(t *testing.T, _ *scenario.Sync) origin {
			registry := sourcetest.NewRegistry(t)
			return origin{"{Oci: {Url: '" + registry.URL() + "'}}", func(v string) string { return "latest@" + registry.Push("latest", files(v)) }, registry.Downloads}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := listening(t)
			o := start(t, s)
			first := o.release("1")
			assert.Equal(t, first, s.Resource(kind, "parent").Create(s.From("app", o.source, "TemplatePath: app.yaml")).Succeeds().Data["Revision"])

			downloads := o.downloads()
			assert.Empty(t, touching(s, func() { assert.Equal(t, "Ready", s.Now("app").State) }))
			assert.Equal(t, downloads, o.downloads())

			second := o.release("2")
			assert.Equal(t, second, s.Now("app").LastAppliedRevision)
			assert.Equal(t, "2", version(s, "app"))
		})
	}
}

func TestACommitReachesStacksInTheOrderThatTheyWait(t *testing.T) {
	s, git := listening(t), sourcetest.NewGit(t)
	git.Commit(files("1"))
	source := "{Git: {Url: '" + git.HTTP() + "'}}"
	s.Resource(kind, "parent/Base").Create(s.From("base", source, "TemplatePath: base.yaml\nInterval: 5m")).Succeeds()
	s.Resource(kind, "parent/App").Create(s.From("app", source, "TemplatePath: app.yaml\nInterval: 5m\nWaitForStacks: base")).Succeeds()

	git.Commit(files("2"))
	assert.Contains(t, s.Now("app").Reason, "has not reached the same revision")
	s.Now("base")
	s.Tick(0)
	assert.Equal(t, "2", version(s, "app"))
}
