package stacksync_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/testkit/scenario"
	"github.com/stackhand/stackhand/internal/testkit/sourcetest"
)

// The files outside the source are good ones, so that only a refusal explains a failure.
const outsideParameters = "RetentionDays: 7\n"

func templateThatNests(path string) string {
	return "Resources:\n  Child: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: '" + path + "'}}\n"
}

func TestNoPathLeavesARepository(t *testing.T) {
	outside := t.TempDir()
	parameters := filepath.Join(outside, "parameters.yaml")
	child := filepath.Join(outside, "child.yaml")
	require.NoError(t, os.WriteFile(parameters, []byte(outsideParameters), 0o600))
	require.NoError(t, os.WriteFile(child, []byte(v1), 0o600))
	up := strings.Repeat("../", 12)

	onPlatform(t, func(p *platform) {
		p.files["absolute.yaml"] = templateThatNests(child)
		p.files["upward.yaml"] = templateThatNests(up + child[1:])
		p.files["deeper.yaml"] = templateThatNests("upward.yaml")
		p.files["linked.yaml"] = templateThatNests("child-link.yaml")
		p.files["child-link.yaml"] = sourcetest.Link(child)
		p.files["parameters-link.yaml"] = sourcetest.Link(up + parameters[1:])
		p.files["folder"] = sourcetest.Link(outside)
		p.commit()

		const audit = "TemplatePath: stacks/audit.yaml\nParametersPath: "
		for properties, named := range map[string]string{
			audit + parameters:               "ParametersPath",
			audit + up + parameters[1:]:      "ParametersPath",
			audit + "parameters-link.yaml":   "parameters-link.yaml",
			audit + "folder/parameters.yaml": "folder",
			"TemplatePath: absolute.yaml":    "child.yaml",
			"TemplatePath: upward.yaml":      "child.yaml",
			"TemplatePath: deeper.yaml":      "child.yaml",
			"TemplatePath: linked.yaml":      "child-link.yaml",
		} {
			r := p.resource("app")
			assert.Empty(p.T, p.changeSetsDuring(func() { r.Create(p.fromGit("app", properties)).Fails(named) }), properties)
			r.Delete().Succeeds()
		}
	})
}

func TestNoPathLeavesAPrefixOfABucket(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		s.PutObject("sources/app-private/parameters.yaml", []byte("{}"))
		s.Publish("app-private", v1)
		s.PublishFile("app", "nests.yaml", templateThatNests("../app-private/template.yaml"))
		s.PublishFile("app", "roundabout.yaml", templateThatNests("a/../../app-private/template.yaml"))

		for properties, named := range map[string]string{
			"ParametersPath: ../app-private/parameters.yaml":      "ParametersPath",
			"ParametersPath: a/../../app-private/parameters.yaml": "ParametersPath",
			"TemplatePath: nests.yaml":                            "../app-private/template.yaml",
			"TemplatePath: roundabout.yaml":                       "../app-private/template.yaml",
		} {
			r := s.Resource(kind, "parent")
			for _, call := range s.Calls(func() { r.Create(s.FromS3("app", properties)).Fails(named) }) {
				assert.NotContains(s.T, call.Member("Key"), "app-private", properties)
				assert.NotEqual(s.T, createChangeSet, call.Action, properties)
			}
			r.Delete().Succeeds()
		}
	})
}

// Both secrets have this in them, and nothing else does.
const secretMark = "s3cr3t"

const (
	vaultTemplate = "Resources: {Key: {Type: AWS::KMS::Key}}\nOutputs: {Token: {Value: output-" + secretMark + "}}\n"
	// clientTemplate takes one secret from a file and one from an output.
	clientTemplate = `Parameters:
  Password: {Type: String}
  Token: {Type: String}
Resources:
  Queue: {Type: AWS::SQS::Queue, Properties: {Tags: [{Key: a, Value: !Sub "${Password} ${Token}"}]}}
`
	clientProperties = "TemplatePath: client.yaml\nParametersPath: client-parameters.yaml\n" +
		"ParametersFrom: {Token: {Stack: vault, Output: Token}}\n"
	quotesBoth = `!Sub "cannot use ${Password} with ${Token}"`
	maskedBoth = "cannot use **** with ****"
)

// withSecrets runs a test once the stack client has both secrets, and then looks for them in all that was said.
func withSecrets(t *testing.T, test func(*platform)) {
	t.Helper()
	onPlatform(t, func(p *platform) {
		p.files["vault.yaml"] = vaultTemplate
		p.files["client.yaml"] = clientTemplate
		p.files["client-parameters.yaml"] = "Password: file-" + secretMark + "\n"
		p.commit()
		p.resource("vault").Create(p.fromGit("vault", "TemplatePath: vault.yaml")).Succeeds()
		p.assertNoSecret(p.resource("client").Create(p.fromGit("client", clientProperties)).Succeeds().Reply)

		test(p)
		p.assertNoSecret(p.resource("client").Delete().Succeeds().Reply)
		p.assertNoSecret(p.Messages(p.Topic))
		for line := range strings.Lines(p.Logged()) {
			assert.NotContains(p.T, line, secretMark)
		}
	})
}

func (p *platform) assertNoSecret(said any) {
	p.T.Helper()
	assert.NotContains(p.T, string(scenario.Payload(said)), secretMark)
}

// quotingCommit is a commit whose failure tempts someone to quote a value.
type quotingCommit struct {
	change func(*platform)
	reason string
}

func parameterFileOf(content string) quotingCommit {
	return quotingCommit{
		change: func(p *platform) { p.files["client-parameters.yaml"] = content },
		reason: "client-parameters.yaml",
	}
}

var quotingCommits = map[string]quotingCommit{
	"a resource fails": {
		change: func(p *platform) { p.files["client.yaml"] = fated(clientTemplate, "FailsWith: "+quotesBoth) },
		reason: maskedBoth,
	},
	"validation fails": {
		change: func(p *platform) { p.files["client.yaml"] = fated(clientTemplate, "Invalid: "+quotesBoth) },
		reason: maskedBoth,
	},
	"a nested resource fails": {
		change: func(p *platform) {
			p.files["child.yaml"] = fated(clientTemplate, "FailsWith: "+quotesBoth)
			p.files["client.yaml"] = with(clientTemplate, "Child: {Type: AWS::CloudFormation::Stack, Properties: "+
				"{TemplateURL: child.yaml, Parameters: {Password: !Ref Password, Token: !Ref Token}}}")
		},
		reason: "Child",
	},
	"the file's value is not allowed": {
		change: func(p *platform) { p.edit("client.yaml", "Password: {", "Password: {AllowedValues: [a], ") },
		reason: "and is ****",
	},
	"the output's value is not allowed": {
		change: func(p *platform) { p.edit("client.yaml", "Token: {", "Token: {AllowedValues: [a], ") },
		reason: "and is ****",
	},
	"the file is not valid JSON":     parameterFileOf(`{"Password": "file-` + secretMark),
	"a value is taken for an alias":  parameterFileOf("Password: *" + secretMark),
	"a value is taken for a tag":     parameterFileOf("Password: !" + secretMark + " x"),
	"a value is taken for a map":     parameterFileOf("Password: {" + secretMark + "}"),
	"the file is only a value":       parameterFileOf("file-" + secretMark),
	"a line lacks its colon's space": parameterFileOf("{Password:file-" + secretMark + "}"),
}

func TestValuesFromFilesAndOutputsAreNeverQuoted(t *testing.T) {
	for name, commit := range quotingCommits {
		t.Run(name, func(t *testing.T) {
			withSecrets(t, func(p *platform) {
				commit.change(p)
				status := p.push().statuses["client"]
				assert.Equal(p.T, "Failed", status.State)
				assert.Contains(p.T, status.Reason, commit.reason)
				p.assertNoSecret(status)

				client := p.resource("client")
				p.assertNoSecret(client.Update(p.fromGit("client", clientProperties+"RandomStr: b")).Fails(commit.reason).Reply)
				p.assertNoSecret(client.RollBack().Succeeds().Reply)
			})
		})
	}
}

// The sync that sees the failure has read neither the file nor the output that went into the change set.
func TestValuesStayMaskedWhenALaterSyncSeesTheFailure(t *testing.T) {
	withSecrets(t, func(p *platform) {
		p.files["client.yaml"] = fated(clientTemplate, "Takes: 12m, FailsWith: "+quotesBoth)
		p.edit("client-parameters.yaml", "file-", "second-")
		p.commit()
		p.Now("vault")
		assert.Equal(p.T, "Syncing", p.Now("client").State)

		p.edit("client-parameters.yaml", "second-", "third-")
		p.edit("vault.yaml", "output-", "rotated-")
		p.files["client.yaml"] = clientTemplate
		p.commit()
		p.Now("vault")
		p.Pass(30 * time.Minute)
		p.assertNoSecret(p.Now("client"))
		assert.Contains(p.T, strings.Join(p.Messages(p.Topic), "\n"), maskedBoth)
	})
}
