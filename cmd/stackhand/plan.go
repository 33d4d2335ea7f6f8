package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/eks/migration"
	"github.com/stackhand/stackhand/internal/live"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/resource/accessentrymigration"
)

type planFlags struct {
	authPath, account       string
	cluster, region, prefix string
	target, overridesPath   string
	abandon                 []string
}

func planCommand(c *console) *cobra.Command {
	var f planFlags
	cmd := &cobra.Command{
		Use:   "plan (--aws-auth FILE | --cluster NAME)",
		Short: "Show what a migration to access entries would do to each row of aws-auth",
		Long: `Show what Custom::AccessEntryMigration would do to each row of aws-auth. It changes
nothing. From a file it needs no AWS, and says what it could not check.

It exits with 1 if a row is blocked and not abandoned, or if something else stands in the way.`,
		Example: "  kubectl get configmap aws-auth -n kube-system -o yaml | stackhand plan --aws-auth -\n" +
			"  stackhand plan --cluster prod --target API --abandon 444455556666 --overrides overrides.yaml",
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context(), c) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.authPath, "aws-auth", "", "a saved aws-auth ConfigMap, as YAML or JSON; - for standard input")
	flags.StringVar(&f.account, "account", "",
		"with --aws-auth, the cluster's account; by default that of its nodes, or of most rows")
	flags.StringVar(&f.cluster, "cluster", "", "a cluster to read with your AWS credentials")
	flags.StringVar(&f.region, "region", "", "the cluster's Region; by default your profile's")
	flags.StringVar(&f.prefix, "prefix", defaultPrefix, "the Prefix that Stackhand was installed with")
	flags.StringVar(&f.target, "target", string(cluster.MixedMode), "TargetAuthenticationMode: API_AND_CONFIG_MAP or API")
	flags.StringSliceVar(&f.abandon, "abandon", nil, "Abandon: ARNs or account ids whose blocked rows may be left behind")
	flags.StringVar(&f.overridesPath, "overrides", "", "a YAML or JSON file with the list for Overrides")
	return cmd
}

func (f *planFlags) run(ctx context.Context, c *console) error {
	fromFile := f.authPath != ""
	fromCluster := f.cluster != ""
	if fromFile == fromCluster {
		return errors.New("give either --aws-auth FILE or --cluster NAME")
	}
	options, err := f.options(c)
	if err != nil {
		return err
	}
	var facts migration.Facts
	if fromFile {
		facts, err = f.factsOfFile(c)
	} else {
		facts, err = f.factsOfCluster(ctx, c)
	}
	if err != nil {
		return err
	}
	report := migration.NewReport(facts, options)
	c.showMigration(report, facts)
	return failUnless(report.Blocked == 0 && len(report.Obstacles) == 0)
}

// options reads the flags with the resource's own decoder, so that the hashes agree.
func (f *planFlags) options(c *console) (migration.Options, error) {
	overrides, err := f.readOverrides(c)
	if err != nil {
		return migration.Options{}, err
	}
	properties, err := json.Marshal(struct {
		TargetAuthenticationMode string
		Abandon                  []string
		Overrides                json.RawMessage
	}{TargetAuthenticationMode: f.target, Abandon: f.abandon, Overrides: overrides.JSON()})
	if err != nil {
		return migration.Options{}, err
	}
	options, faults := props.Decode(properties, accessentrymigration.DecodeOptions)
	if len(faults) > 0 {
		return migration.Options{}, faults
	}
	return options, nil
}

// readOverrides takes the bare list, or the list under the key Overrides.
func (f *planFlags) readOverrides(c *console) (template.Value, error) {
	if f.overridesPath == "" {
		return template.Value{}, nil
	}
	source, err := c.read(f.overridesPath)
	if err != nil {
		return template.Value{}, err
	}
	value, err := template.ParseValue(source)
	if err != nil {
		return template.Value{}, fmt.Errorf("%s: %w", f.overridesPath, err)
	}
	if value.Get("Overrides").Kind != template.Absent {
		return value.Get("Overrides"), nil
	}
	return value, nil
}

func (f *planFlags) factsOfFile(c *console) (migration.Facts, error) {
	if f.account != "" && !props.AccountID.Matches(f.account) {
		return migration.Facts{}, fmt.Errorf("--account: %q is not a 12-digit account id", f.account)
	}
	saved, err := c.readAWSAuth(f.authPath)
	if err != nil {
		return migration.Facts{}, err
	}
	partition, account := saved.LikelyAccount()
	return migration.Facts{
		Document:  saved.Document,
		Ledger:    saved.Ledger,
		Partition: partition,
		Account:   cmp.Or(f.account, account),
		Mode:      cluster.ConfigMapMode,
	}, nil
}

func (f *planFlags) factsOfCluster(ctx context.Context, c *console) (migration.Facts, error) {
	if err := checkClusterName(f.cluster); err != nil {
		return migration.Facts{}, err
	}
	install, err := live.Open(ctx, f.region, f.prefix)
	if err != nil {
		return migration.Facts{}, err
	}
	target, err := install.OpenCluster(ctx, f.cluster)
	if err != nil {
		return migration.Facts{}, err
	}
	defer target.Close()

	client := accessentry.Client{Cluster: target}
	show, erase := c.progress()
	defer erase()
	client.Progress = show
	facts, err := live.MigrationFacts(ctx, client)
	if err != nil {
		return migration.Facts{}, err
	}
	facts.Function = install.FunctionRole(target)
	return facts, nil
}
