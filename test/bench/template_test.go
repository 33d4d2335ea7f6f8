//go:build e2e

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/testkit/harness"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// chainedRoles declares roles that each refer to the one before, so that each is a wave of its own.
func chainedRoles(count int) string {
	var text strings.Builder
	text.WriteString("Resources:\n  Role0: {Type: AWS::IAM::Role}\n")
	for i := 1; i <= count; i++ {
		fmt.Fprintf(&text, `  Role%d:
    Type: Custom::IamRole
    Properties:
      ServiceToken: !ImportValue stackhand-iam
      RoleName: role-%[1]d
      Description: !Ref Role%d
      AssumeRolePolicyDocument: %s
`, i, i-1, scenario.Trusting("ec2.amazonaws.com"))
	}
	return text.String()
}

// loopedRoles declares roles with one loop, which looks each up in a mapping as long as itself.
func loopedRoles(count int) string {
	var items, entries strings.Builder
	for i := range count {
		fmt.Fprintf(&items, "t%d, ", i)
		fmt.Fprintf(&entries, "t%d: {Name: team-%[1]d}, ", i)
	}
	return fmt.Sprintf(`Transform: AWS::LanguageExtensions
Mappings: {Teams: {%s}}
Resources:
  Fn::ForEach::Teams:
    - Team
    - [%s]
    - Role${Team}:
        Type: Custom::IamRole
        Properties:
          ServiceToken: !ImportValue stackhand-iam
          RoleName: !FindInMap [Teams, !Ref Team, Name]
          AssumeRolePolicyDocument: %s
`, &entries, &items, scenario.Trusting("ec2.amazonaws.com"))
}

// timeValidate gives the median time that the command built in dir takes to check a template of some roles.
func timeValidate(b *testing.B, dir, source string, roles int) time.Duration {
	path := filepath.Join(dir, "template.yaml")
	require.NoError(b, os.WriteFile(path, []byte(source), 0o600))
	var times []time.Duration
	for range 7 {
		cmd := exec.CommandContext(b.Context(), filepath.Join(dir, "stackhand"), "validate", path)
		start := time.Now()
		output, err := cmd.CombinedOutput()
		times = append(times, time.Since(start))
		require.NoError(b, err, string(output))
		require.Contains(b, string(output), fmt.Sprintf("%d Stackhand resources", roles))
	}
	return median(times)
}

func BenchmarkValidate(b *testing.B) {
	heading("stackhand validate")
	dir := b.TempDir()
	harness.Run(b, "go", "build", "-o", dir, "github.com/stackhand/stackhand/cmd/stackhand")
	for _, shape := range []struct {
		name     string
		template func(count int) string
	}{
		{name: "resources in a chain", template: chainedRoles},
		{name: "loop items", template: loopedRoles},
	} {
		few := timeValidate(b, dir, shape.template(300), 300)
		many := timeValidate(b, dir, shape.template(3000), 3000)
		figure("300 "+shape.name, milliseconds(few), "ms")
		figure("3,000 "+shape.name, milliseconds(many), "ms")
		atMost("3,000 against 300", many.Seconds()/few.Seconds(), "x", 12)
	}
}
