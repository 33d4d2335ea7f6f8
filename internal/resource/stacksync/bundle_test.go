package stacksync_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// withNestedStack adds a nested stack whose template is at path.
func withNestedStack(template, path string) string {
	return with(template, "Child: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: "+path+"}}")
}

// countNestedUploads counts what is put under the prefix that does not expire.
func countNestedUploads(s *scenario.Sync, do func()) (count int) {
	for _, c := range s.Calls(do) {
		if c.Action == "s3:PutObject" && strings.Contains(string(scenario.Payload(c.Input)), `"Key":"nested/`) {
			count++
		}
	}
	return count
}

func TestANestedTemplateIsUploadedOnceAndOnlyFromASoundRevision(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		s.Publish("app", withNestedStack(v1, "parts/child.yaml"))
		s.PutObject("sources/app/parts/child.yaml", []byte(withNestedStack(v1, "leaf.yaml")))
		s.PutObject("sources/app/parts/leaf.yaml", []byte(v1))
		assert.Equal(t, 2, countNestedUploads(s, func() { synced(s, "") }))
		syncs := func() { assert.Equal(t, "Ready", s.Now("app").State) }

		s.Publish("app", withNestedStack(v2, "parts/child.yaml"))
		assert.Zero(t, countNestedUploads(s, syncs))
		assert.Equal(t, "2", version(s, "app"))

		s.PutObject("sources/app/parts/leaf.yaml", []byte(v2))
		assert.Equal(t, 2, countNestedUploads(s, syncs), "the leaf, and the child that has its URL")

		s.PutObject("sources/app/parts/leaf.yaml", []byte(v2+"\n# new\n"))
		broken := with(v2, "Lost: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: lost.yaml}}")
		s.Publish("app", withNestedStack(broken, "parts/child.yaml"))
		assert.Zero(t, countNestedUploads(s, func() {
			assert.Contains(t, s.Now("app").Reason, "Lost.TemplateURL: reading s3://sources/app/lost.yaml")
		}))
	})
}

func TestAParameterFileInUTF16IsDeployedAndMasked(t *testing.T) {
	const secret = "hunter2-hunter2"
	asPowerShellSaves := func(text string) []byte {
		encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(text))
		require.NoError(t, err)
		return encoded
	}
	run(t, func(s *scenario.Sync) {
		declared := "Parameters: {Token: {Type: String}, Size: {Type: String}}\n"
		template := declared + strings.Replace(v1, "Value: 1", `Value: !Sub "${Token} ${Size}"`, 1)
		s.PutObject("sources/app/template.yaml", asPowerShellSaves(template))
		s.PutObject("sources/app/prod.yaml", asPowerShellSaves("Size: small\r\nToken: "+secret))
		synced(s, "LogLevel: DEBUG\nParametersPath: prod.yaml\nParameters: {Size: large}")
		assert.Equal(t, secret+" large", version(s, "app"))

		s.Publish("app", fated(template, `FailsWith: !Sub "${Token} is wrong"`))
		status := s.Now("app")
		assert.Contains(t, status.Reason, "**** is wrong")
		assert.NotContains(t, fmt.Sprint(status, s.Logged(), s.Messages(s.Topic)), secret)
	})
}
