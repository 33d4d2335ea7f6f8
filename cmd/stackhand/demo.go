package main

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/templates/examples"
)

// act is one example, with the parameters of each of its deployments.
type act struct {
	file, story string
	planFor     string // a cluster whose plan is shown first
	regions     []string
	steps       []map[string]string
}

// demoAWSAuth is what the demo's cluster starts with.
//
//go:embed demo-aws-auth.yaml
var demoAWSAuth []byte

// demoQueues is what the demo's source holds.
const demoQueues = `Parameters: {RetentionDays: {Type: Number}}
Resources: {Orders: {Type: AWS::SQS::Queue, Metadata: {Days: !Ref RetentionDays}}}
Outputs: {QueueUrl: {Value: !Ref Orders}, RetentionDays: {Value: !Ref RetentionDays}}
`

var acts = []act{
	{
		file: "register-types.yaml", story: "Register two resource types, a hook and a module, then upgrade them.",
		steps: []map[string]string{{"Version": "1.0.0"}, {"Version": "1.1.0", "RandomStr": "second"}},
	},
	{
		file: "shared-iam.yaml", story: "Declare one role, one policy and some attachments from two Regions at once.", regions: []string{"eu-west-1"},
		steps: []map[string]string{nil, {"DeployerAccess": "SupportUser"}},
	},
	{
		file: "sync-from-s3.yaml", story: "Keep a stack in step with a template in S3, through change sets.",
		steps: []map[string]string{nil, {"RetentionDays": "14"}},
	},
	{
		file: "team-access.yaml", story: "Let a team into a cluster whose aws-auth others write to as well.",
		steps: []map[string]string{nil, {"DeveloperGroups": "payments-view,payments-debug"}},
	},
	{
		file: "migrate-to-access-entries.yaml", story: "Plan that cluster's move to access entries, and then make it.", planFor: "prod",
		steps: []map[string]string{{"Target": "API", "Approve": "true"}},
	},
}

func demoCommand(c *console) *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Rehearse the built-in examples in the sandbox",
		Example: "  stackhand demo\n  stackhand demo --output json",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			auth, err := awsauth.ParseFile(demoAWSAuth)
			if err != nil {
				return err
			}
			w := newWorld(rehearse.DefaultRegion, auth)
			defer w.Close()
			w.SyncedTemplate = []byte(demoQueues)
			result := struct {
				Succeeded  bool
				Rehearsals []rehearse.Rehearsal
			}{Succeeded: true}
			for i, a := range acts {
				script, err := a.script()
				if err != nil {
					return err
				}
				c.printf("%s\n%s\n\n", c.paint(bold, fmt.Sprintf("== %d. %s", i+1, a.story)), c.paint(faint, "   templates/examples/"+a.file))
				if a.planFor != "" {
					if err := c.planIn(cmd.Context(), w, a.planFor); err != nil {
						return err
					}
					c.printf("\n")
				}
				rehearsal := c.play(cmd.Context(), w, script, false)
				result.Succeeded, result.Rehearsals = result.Succeeded && rehearsal.Succeeded, append(result.Rehearsals, rehearsal)
				c.printf("\n")
			}
			c.printf("All of that ran in memory. Try your own template: stackhand rehearse TEMPLATE\n")
			c.result(result)
			return verdict(result.Succeeded)
		},
	}
}

func (a act) script() (rehearse.Script, error) {
	script := rehearse.Script{StackName: strings.TrimSuffix(a.file, ".yaml"), Regions: append([]string{rehearse.DefaultRegion}, a.regions...)}
	source, err := examples.Files.ReadFile(a.file)
	if err != nil {
		return script, err
	}
	t, err := template.Parse(source)
	for _, parameters := range a.steps {
		script.Steps = append(script.Steps, rehearse.Step{Template: t, Parameters: parameters})
	}
	return script, err
}
