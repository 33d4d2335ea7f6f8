package main

import (
	"context"
	_ "embed"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/eks/migration"
	"github.com/stackhand/stackhand/internal/live"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/templates/examples"
)

const examplesFolder = "templates/examples/"

// demoPart is one example, with the parameters of each of its deployments.
type demoPart struct {
	file, title string
	// planCluster, if set, is a cluster whose migration plan is shown first.
	planCluster string
	// moreRegions are deployed to as well as the default one.
	moreRegions []string
	deployments []map[string]string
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

var demoParts = []demoPart{
	{
		file:        "register-types.yaml",
		title:       "Register two resource types, a hook and a module, then upgrade them.",
		deployments: []map[string]string{{"Version": "1.0.0"}, {"Version": "1.1.0", "RandomStr": "second"}},
	},
	{
		file:        "shared-iam.yaml",
		title:       "Declare one role, one policy and some attachments from two Regions at once.",
		moreRegions: []string{"eu-west-1"},
		deployments: []map[string]string{nil, {"DeployerAccess": "SupportUser"}},
	},
	{
		file:        "sync-from-s3.yaml",
		title:       "Keep a stack in step with a template in S3, through change sets.",
		deployments: []map[string]string{nil, {"RetentionDays": "14"}},
	},
	{
		file:        "team-access.yaml",
		title:       "Let a team into a cluster whose aws-auth others write to as well.",
		deployments: []map[string]string{nil, {"DeveloperGroups": "payments-view,payments-debug"}},
	},
	{
		file:        "migrate-to-access-entries.yaml",
		title:       "Plan that cluster's move to access entries, and then make it.",
		planCluster: "prod",
		deployments: []map[string]string{{"Target": "API", "Approve": "true"}},
	},
}

type demoResult struct {
	Succeeded  bool
	Rehearsals []rehearse.Rehearsal
}

func demoCommand(c *console) *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Rehearse the built-in examples in the sandbox",
		Example: "  stackhand demo\n  stackhand demo --output json",
		Args:    takes(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return runDemo(cmd.Context(), c) },
	}
}

func runDemo(ctx context.Context, c *console) error {
	auth, err := awsauth.ParseFile(demoAWSAuth)
	if err != nil {
		return err
	}
	w := rehearse.NewQuickWorld(rehearse.DefaultRegion, auth)
	defer w.Close()
	w.SyncedTemplate = []byte(demoQueues)

	result := demoResult{Succeeded: true}
	for i, part := range demoParts {
		script, err := part.script()
		if err != nil {
			return err
		}
		c.showDemoTitle(i+1, part.title, examplesFolder+part.file)
		if part.planCluster != "" && !c.json() {
			if err := showDemoMigration(ctx, c, w, part.planCluster); err != nil {
				return err
			}
		}
		rehearsal := c.showRehearsal(ctx, w, script, false)
		result.Rehearsals = append(result.Rehearsals, rehearsal)
		result.Succeeded = result.Succeeded && rehearsal.Succeeded
		c.printf("\n")
	}
	if !c.json() {
		if err := runLiveDemo(ctx, c, len(demoParts)+1); err != nil {
			return err
		}
		if err := runAccessDemo(ctx, c, len(demoParts)+liveScenes+1); err != nil {
			return err
		}
	}
	c.printf("All of that ran in memory. Try your own template: stackhand rehearse TEMPLATE\n")
	c.result(result)
	return failUnless(result.Succeeded)
}

func (c *console) showDemoTitle(number int, title, templatePath string) {
	c.printf("%s\n", c.paint(bold, fmt.Sprintf("== %d. %s", number, title)))
	c.printf("%s\n\n", c.paint(faint, "   "+templatePath))
}

// showDemoMigration shows what stackhand plan would for a cluster of the sandbox.
func showDemoMigration(ctx context.Context, c *console, w *rehearse.World, name string) error {
	target, err := w.AsAdmin(ctx, rehearse.DefaultRegion, name)
	if err != nil {
		return err
	}
	defer target.Close()
	facts, err := live.MigrationFacts(ctx, accessentry.Client{Cluster: target})
	if err != nil {
		return err
	}
	c.showMigration(migration.NewReport(facts, migration.Options{Target: cluster.APIMode}), facts)
	c.printf("\n")
	return nil
}

func readExample(file string) (*template.Template, error) {
	source, err := examples.Files.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return template.Parse(source)
}

func (p demoPart) script() (rehearse.Script, error) {
	parsed, err := readExample(p.file)
	if err != nil {
		return rehearse.Script{}, err
	}
	script := rehearse.Script{
		StackName: strings.TrimSuffix(p.file, ".yaml"),
		Regions:   append([]string{rehearse.DefaultRegion}, p.moreRegions...),
	}
	for _, parameters := range p.deployments {
		script.Steps = append(script.Steps, rehearse.Step{Template: parsed, Parameters: parameters})
	}
	return script, nil
}
