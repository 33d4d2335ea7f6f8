package stacksync_test

import (
	"fmt"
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

func branchOverHTTP(t *testing.T, _ *scenario.Sync) origin {
	git := sourcetest.NewGit(t)
	return origin{
		source:    "{Git: {Url: '" + git.HTTP() + "', Branch: main}}",
		release:   func(version string) string { return "main@sha1:" + git.Commit(files(version)) },
		downloads: git.Fetches,
	}
}

func tagsOverSSH(t *testing.T, s *scenario.Sync) origin {
	git := sourcetest.NewGit(t)
	url, secret := git.SSH()
	secretARN := s.PutSecret(scenario.Region, "git", secret)
	return origin{
		source: "{Git: {Url: '" + url + "', Semver: 1.x, SecretArn: '" + secretARN + "'}}",
		release: func(version string) string {
			sha := git.Commit(files(version))
			tag := "v1." + version + ".0"
			git.Tag(tag)
			return tag + "@sha1:" + sha
		},
		downloads: git.Fetches,
	}
}

func artifact(t *testing.T, _ *scenario.Sync) origin {
	registry := sourcetest.NewRegistry(t)
	return origin{
		source:    "{Oci: {Url: '" + registry.URL() + "'}}",
		release:   func(version string) string { return "latest@" + registry.Push("latest", files(version)) },
		downloads: registry.Downloads,
	}
}

func TestEachKindOfSourceIsFollowed(t *testing.T) {
	for name, start := range map[string]func(*testing.T, *scenario.Sync) origin{
		"a branch over HTTP": branchOverHTTP,
		"tags over SSH":      tagsOverSSH,
		"an artifact":        artifact,
	} {
		t.Run(name, func(t *testing.T) {
			s := listening(t)
			o := start(t, s)
			first := o.release("1")
			reply := s.Resource(kind, "parent").Create(s.From("app", o.source, "TemplatePath: app.yaml")).Succeeds()
			assert.Equal(t, first, reply.Data["Revision"])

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
	s := listening(t)
	git := sourcetest.NewGit(t)
	git.Commit(files("1"))
	source := "{Git: {Url: '" + git.HTTP() + "'}}"
	s.Resource(kind, "parent/Base").Create(s.From("base", source, "TemplatePath: base.yaml\nInterval: 5m")).Succeeds()
	afterBase := s.From("app", source, "TemplatePath: app.yaml\nInterval: 5m\nWaitForStacks: base")
	s.Resource(kind, "parent/App").Create(afterBase).Succeeds()

	git.Commit(files("2"))
	assert.Contains(t, s.Now("app").Reason, "has not reached the same revision")
	s.Now("base")
	s.Tick(0)
	assert.Equal(t, "2", version(s, "app"))
}

func TestAnS3SourceIsFollowedThroughItsNestedTemplateAndParameterFile(t *testing.T) {
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) { followObjectsInS3(w.Sync()) })
}

func followObjectsInS3(s *scenario.Sync) {
	t := s.T
	const root = `
Parameters: {Suffix: {Type: String}}
Resources:
  Queue: {Type: AWS::SQS::Queue}
  Child: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: %s}}
Outputs:
  Version: {Value: {"Fn::Join": ["", [{"Fn::GetAtt": [Child, Outputs.Version]}, {Ref: Suffix}]]}}
`
	put := func(path, text string) { s.PutObject("sources/app/"+path, []byte(text)) }
	s.Publish("app", "Parameters: {Suffix: {Type: String}}\nResources: {Queue: {Type: AWS::SQS::Queue}}")
	put("prod.yaml", "Suffix: a")
	s.Resource(kind, "parent").Create(s.FromS3("app", "ParametersPath: prod.yaml")).Succeeds()

	put("child.yaml", scenario.Versioned("1"))
	s.Publish("app", fmt.Sprintf(root, "child.yaml"))
	s.Now("app")
	assert.Equal(t, "1a", version(s, "app"))

	put("unrelated.yaml", "Suffix: z")
	assert.Empty(t, touching(s, func() { assert.Equal(t, "Ready", s.Now("app").State) }))

	put("child.yaml", scenario.Versioned("2"))
	s.Now("app")
	assert.Equal(t, "2a", version(s, "app"))

	put("prod.yaml", "Suffix: b")
	s.Now("app")
	assert.Equal(t, "2b", version(s, "app"))

	// The template is uploaded before the file that it names.
	s.Publish("app", fmt.Sprintf(root, "renamed.yaml"))
	assert.Contains(t, s.Now("app").Reason, "s3://sources/app/renamed.yaml")
	put("renamed.yaml", scenario.Versioned("3"))
	s.Now("app")
	assert.Equal(t, "3b", version(s, "app"))

	put("child.yaml", scenario.Versioned("4"))
	assert.Empty(t, touching(s, func() { assert.Equal(t, "Ready", s.Now("app").State) }))
}
