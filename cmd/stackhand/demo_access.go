package main

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/live"
	"github.com/stackhand/stackhand/internal/live/access"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
)

// demoTeamPolicies lets the role payments view a cluster, and edit some namespaces.
//
//go:embed demo-access.yaml
var demoTeamPolicies []byte

// demoForgottenRow is the aws-auth of a cluster that no stack looks after.
const demoForgottenRow = `kind: ConfigMap
metadata: {name: aws-auth}
data:
  mapRoles: |
    - {rolearn: "arn:aws:iam::111122223333:role/payments", username: payments, groups: ["system:masters"]}
`

// runAccessDemo gives a team access policies in two clusters, and finds its forgotten row in a third.
func runAccessDemo(ctx context.Context, c *console, number int) error {
	c.showDemoTitle(number, "Give a team access policies in two clusters, then ask where it can get in.",
		"cmd/stackhand/demo-access.yaml")
	auth, err := awsauth.ParseFile([]byte(demoForgottenRow))
	if err != nil {
		return err
	}
	w := rehearse.NewQuickWorld(rehearse.DefaultRegion, auth)
	defer w.Close()
	if err := w.SeedCluster(ctx, rehearse.DefaultRegion, "legacy"); err != nil {
		return err
	}

	w.AWSAuth = awsauth.File{}
	w.ClusterMode = cluster.APIMode
	if err := deployTeamPolicies(ctx, w, "prod", "payments"); err != nil {
		return err
	}
	if err := deployTeamPolicies(ctx, w, "staging", "payments,payments-*"); err != nil {
		return err
	}

	filter, err := access.ParseFilter("payments")
	if err != nil {
		return err
	}
	admin := live.Install{Env: w.Env("", rehearse.DefaultRegion), Prefix: defaultPrefix}
	admin.Env.AWS = w.Config(rehearse.DefaultRegion, "") // the clusters' creator
	noProgress := func(string, int, int) {}
	c.showCommand("access --all-clusters --principal payments")
	c.showAccess(access.Read(ctx, live.Fleet{Places: admin.Places(nil, nil)}, filter, noProgress))
	c.printf("\n")
	return nil
}

func deployTeamPolicies(ctx context.Context, w *rehearse.World, clusterName, namespaces string) error {
	t, err := template.Parse(demoTeamPolicies)
	if err != nil {
		return err
	}
	stack := w.NewStack("payments-"+clusterName, rehearse.DefaultRegion)
	stack.Parameters = map[string]string{"ClusterName": clusterName, "Namespaces": namespaces}
	if _, err := stack.Deploy(ctx, t, ""); err != nil {
		return fmt.Errorf("deploy %s: %w", stack.Name, err)
	}
	return nil
}
