package main

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/live/diff"
	"github.com/stackhand/stackhand/internal/live/drift"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
)

// trustAnotherAccount is what someone writes over the trust policy of the demo's role.
const trustAnotherAccount = `{"Version": "2012-10-17", "Statement": [{
	"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"AWS": "arn:aws:iam::444455556666:root"}}]}`

// liveDemo is the part of the demo that uses the commands for real accounts, on stacks that stay deployed.
type liveDemo struct {
	*console
	world    *rehearse.World
	readOnly awsenv.Env
}

const liveScenes = 2

// runLiveDemo shows its scenes, numbered from first.
func runLiveDemo(ctx context.Context, c *console, first int) error {
	w := rehearse.NewQuickWorld(rehearse.DefaultRegion, awsauth.File{})
	defer w.Close()
	if err := w.SeedInstall(ctx, rehearse.DefaultRegion); err != nil {
		return err
	}
	readOnly, err := w.ReadOnlyEnv(rehearse.DefaultRegion)
	if err != nil {
		return err
	}
	d := liveDemo{console: c, world: w, readOnly: readOnly}

	c.showDemoTitle(first, "Preview a change to a deployed stack, as a pull request would.",
		examplesFolder+"team-access.yaml")
	if err := d.previewRiskyChange(ctx); err != nil {
		return err
	}
	c.showDemoTitle(first+1, "Find that a role was edited by hand, and put it back.", examplesFolder+"shared-iam.yaml")
	return d.findAndRepairDrift(ctx)
}

func (d liveDemo) previewRiskyChange(ctx context.Context) error {
	t, err := d.deploy(ctx, "payments", "team-access.yaml")
	if err != nil {
		return err
	}
	if err := d.world.GrantReadOnly(ctx, rehearse.DefaultRegion, "prod"); err != nil {
		return err
	}
	d.showCommand("diff team-access.yaml --stack-name payments -p DeveloperGroups=system:masters")
	d.showDiff(diff.Of(ctx, d.readOnly, "stackhand", diff.Request{
		Template:   t,
		StackName:  "payments",
		Parameters: map[string]string{"DeveloperGroups": "system:masters"},
	}))
	d.printf("\n")
	return nil
}

func (d liveDemo) findAndRepairDrift(ctx context.Context) error {
	if _, err := d.deploy(ctx, "roles", "shared-iam.yaml"); err != nil {
		return err
	}
	admin := d.world.Env("", rehearse.DefaultRegion)
	_, err := iam.NewFromConfig(admin.AWS).UpdateAssumeRolePolicy(ctx, &iam.UpdateAssumeRolePolicyInput{
		RoleName:       new("acme-deployer"),
		PolicyDocument: new(trustAnotherAccount),
	})
	if err != nil {
		return err
	}
	d.printf("Someone lets another account assume acme-deployer.\n\n")

	d.showCommand("drift")
	d.showDrift(drift.CheckIn(ctx, d.readOnly, drift.Options{}))
	d.printf("\n")
	d.showCommand("drift --repair")
	d.showDrift(drift.CheckIn(ctx, admin, drift.Options{Repair: true}))
	d.printf("\n")
	return nil
}

// deploy creates a stack from an example, and returns the example.
func (d liveDemo) deploy(ctx context.Context, stackName, file string) (*template.Template, error) {
	t, err := readExample(file)
	if err != nil {
		return nil, err
	}
	if _, err := d.world.NewStack(stackName, rehearse.DefaultRegion).Deploy(ctx, t, ""); err != nil {
		return nil, fmt.Errorf("deploy %s: %w", stackName, err)
	}
	return t, nil
}

func (c *console) showCommand(arguments string) {
	c.printf("%s\n", c.paint(faint, "$ stackhand "+arguments))
}
