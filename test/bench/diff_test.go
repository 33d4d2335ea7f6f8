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

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/harness"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// rolesTemplate declares some roles, all of which change with the parameter Session.
func rolesTemplate(count int) []byte {
	text := []byte("Parameters: {Session: {Type: Number, Default: 3600}}\nResources:\n")
	for i := range count {
		text = fmt.Appendf(text, `  Role%d:
    Type: Custom::IamRole
    Properties:
      ServiceToken: !ImportValue stackhand-iam
      RoleName: !Sub ${AWS::StackName}-%[1]d
      MaxSessionDuration: !Ref Session
      AssumeRolePolicyDocument: %s
`, i, scenario.Trusting("ec2.amazonaws.com"))
	}
	return text
}

// differ runs the built command against a sandbox.
type differ struct {
	world
	dir string
}

func (d differ) deploy(stack string, roles int, regions ...string) {
	source := rolesTemplate(roles)
	require.NoError(d.T, os.WriteFile(filepath.Join(d.dir, stack), source, 0o600))
	scenario.Together(len(regions), func(i int) {
		scenario.Must(d.NewStack(stack, regions[i]).Deploy(d.T.Context(), scenario.Must(template.Parse(source)), ""))
	})
}

// diff times the diff of a stack, which must show some updates.
func (d differ) diff(stack string, updates int, flags ...string) time.Duration {
	args := append([]string{"diff", filepath.Join(d.dir, stack), "--stack-name", stack, "-p", "Session=7200"}, flags...)
	cmd := exec.CommandContext(d.T.Context(), filepath.Join(d.dir, "stackhand"), args...)
	cmd.Env = harness.Environment(d.endpoint, scenario.Region, d.AccessKey("engineer"))
	start := time.Now()
	output, err := cmd.CombinedOutput()
	took := time.Since(start)
	require.NoError(d.T, err, string(output))
	require.Contains(d.T, string(output), fmt.Sprintf(" %d to update", updates))
	return took
}

func BenchmarkDiff(b *testing.B) {
	heading("stackhand diff, at 50 ms a call")
	d := differ{world: newWorld(b, sandbox.Options{Latency: 50 * time.Millisecond}), dir: b.TempDir()}
	harness.Run(b, "go", "build", "-o", d.dir, "github.com/stackhand/stackhand/cmd/stackhand")
	regions := []string{scenario.Region, "us-east-2", "us-west-2", "eu-west-1", "eu-north-1", "ap-south-1"}
	for _, region := range regions {
		require.NoError(b, d.SeedInstall(b.Context(), region))
	}
	d.deploy("one", 1, regions...)
	d.deploy("hundred", 100, scenario.Region)

	var ones, hundreds []time.Duration
	for range 3 {
		ones = append(ones, d.diff("one", 1))
		hundreds = append(hundreds, d.diff("hundred", 100))
	}
	figure("1 resource that changes", milliseconds(median(ones)), "ms")
	figure("100 resources that change", milliseconds(median(hundreds)), "ms")
	atMost("100 against 1", median(hundreds).Seconds()/median(ones).Seconds(), "x", 5)

	// Each of these roles leads to the sandbox's one account.
	var roles []string
	for i := range 40 {
		roles = append(roles, fmt.Sprintf("arn:aws:iam::%012d:role/reader", 500000000000+i))
	}
	var singles []time.Duration
	for i, region := range regions {
		singles = append(singles, d.diff("one", 1, "--region", region, "--role-arns", roles[i]))
	}
	places := len(roles) * len(regions)
	inTurn := median(singles) * time.Duration(places)
	atOnce := d.diff("one", places, "--regions", strings.Join(regions, ","), "--role-arns", strings.Join(roles, ","))
	figure("40 accounts by 6 Regions, as 240 times one of them", inTurn.Seconds(), "s")
	figure("40 accounts by 6 Regions at once", atOnce.Seconds(), "s")
	atLeast("at once against one at a time", inTurn.Seconds()/atOnce.Seconds(), "x", 10)
}
