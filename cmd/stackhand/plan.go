package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/eks/migration"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/resource/accessentrymigration"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
)

type planFlags struct {
	authPath, account       string
	cluster, region, prefix string
	target, overrides       string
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
		RunE: func(cmd *cobra.Command, _ []string) error {
			if (f.authPath == "") == (f.cluster == "") {
				return errors.New("give either --aws-auth FILE or --cluster NAME")
			}
			options, err := f.options(c)
			if err != nil {
				return err
			}
			gather := f.fromCluster
			if f.authPath != "" {
				gather = f.fromFile
			}
			facts, err := gather(cmd.Context(), c)
			if err != nil {
				return err
			}
			plan := migration.NewReport(facts, options)
			c.showPlan(plan, facts)
			return verdict(plan.Blocked+len(plan.Obstacles) == 0)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.authPath, "aws-auth", "", "a saved aws-auth ConfigMap, as YAML or JSON; - for standard input")
	flags.StringVar(&f.account, "account", "", "with --aws-auth, the cluster's account; by default that of its nodes, or of most rows")
	flags.StringVar(&f.cluster, "cluster", "", "a cluster to read with your AWS credentials")
	flags.StringVar(&f.region, "region", "", "the cluster's Region; by default your profile's")
	flags.StringVar(&f.prefix, "prefix", "stackhand", "the Prefix that Stackhand was installed with")
	flags.StringVar(&f.target, "target", string(cluster.MixedMode), "TargetAuthenticationMode: API_AND_CONFIG_MAP or API")
	flags.StringSliceVar(&f.abandon, "abandon", nil, "Abandon: ARNs or account ids whose blocked rows may be left behind")
	flags.StringVar(&f.overrides, "overrides", "", "a YAML or JSON file with the list for Overrides")
	return cmd
}

// options reads the flags with the resource's own decoder, so that the hashes agree.
func (f *planFlags) options(c *console) (migration.Options, error) {
	var overrides template.Value
	if f.overrides != "" {
		source, err := c.read(f.overrides)
		if err != nil {
			return migration.Options{}, err
		}
		if overrides, err = template.ParseValue(source); err != nil {
			return migration.Options{}, fmt.Errorf("%s: %w", f.overrides, err)
		}
		if within := overrides.Get("Overrides"); within.Kind != template.Absent {
			overrides = within
		}
	}
	raw, _ := json.Marshal(struct { // it is all JSON already
		TargetAuthenticationMode string
		Abandon                  []string
		Overrides                json.RawMessage
	}{f.target, f.abandon, overrides.JSON()})
	options, faults := props.Decode(raw, accessentrymigration.DecodeOptions)
	if len(faults) > 0 {
		return options, faults
	}
	return options, nil
}

func (f *planFlags) fromFile(_ context.Context, c *console) (migration.Facts, error) {
	if f.account != "" && !props.AccountID.Matches(f.account) {
		return migration.Facts{}, fmt.Errorf("--account: %q is not a 12-digit account id", f.account)
	}
	saved, err := c.readAWSAuth(f.authPath)
	partition, account := saved.LikelyAccount()
	return migration.Facts{Document: saved.Document, Ledger: saved.Ledger, Partition: partition, Account: cmp.Or(f.account, account), Mode: cluster.ConfigMapMode}, err
}

func (f *planFlags) fromCluster(ctx context.Context, c *console) (migration.Facts, error) {
	k, err := openCluster(ctx, f.cluster, f.region)
	if err != nil {
		return migration.Facts{}, err
	}
	defer k.Close()
	client := accessentry.Client{Cluster: k}
	if isTerminal(c.err) {
		client.Progress = func(step string, done, total int) {
			_, _ = fmt.Fprintf(c.err, "\r\x1b[K%s: %d of %d", step, done, total)
		}
		defer fmt.Fprint(c.err, "\r\x1b[K")
	}
	facts, err := survey(ctx, client)
	facts.Function = functionRole(k, f.prefix)
	return facts, err
}

// survey gathers a cluster's facts. In API mode aws-auth has no force, so no row is left to plan.
func survey(ctx context.Context, client accessentry.Client) (migration.Facts, error) {
	entries, err := client.Read(ctx, nil)
	if err != nil || client.Mode == cluster.APIMode {
		return migration.Facts{Mode: client.Mode, Entries: entries}, err
	}
	facts, _, err := migration.Survey(ctx, client, entries)
	return facts, err
}

// planIn shows the plan for a cluster of the sandbox.
func (c *console) planIn(ctx context.Context, w *rehearse.World, name string) error {
	k, err := w.AsAdmin(ctx, rehearse.DefaultRegion, name)
	if err != nil {
		return err
	}
	defer k.Close()
	facts, err := survey(ctx, accessentry.Client{Cluster: k})
	if err == nil && !c.json() {
		c.showPlan(migration.NewReport(facts, migration.Options{Target: cluster.APIMode}), facts)
	}
	return err
}

func (c *console) showPlan(plan migration.Report, facts migration.Facts) {
	c.result(struct {
		AuthenticationMode cluster.Mode `json:",omitempty"`
		Account            string       `json:",omitempty"`
		migration.Report
	}{map[bool]cluster.Mode{true: facts.Mode}[facts.Entries != nil], facts.Account, plan})
	if facts.Mode == cluster.APIMode {
		c.printf("The cluster is in API mode already, so there is nothing to migrate.\n")
		return
	}

	colours := map[migration.Verdict]style{migration.Migrate: green, migration.Present: green, migration.Dead: faint, migration.Blocked: red}
	brief := strings.NewReplacer("arn:"+facts.Partition+":iam::"+facts.Account+":", "", "arn:"+facts.Partition+":iam::", "",
		`username `, "", ` with groups `, " ", `"`, "", accessentry.AdminPolicy, "cluster admin").Replace
	rows, counts := [][]cell{{{"PRINCIPAL", bold}, {"TODAY", bold}, {"AFTER", bold}, {"VERDICT", bold}, {"REASON", bold}}}, map[string]int{}
	for _, l := range plan.Lines {
		word, colour, after := string(l.Verdict), colours[l.Verdict], cell{brief(l.After), yellow}
		if l.Abandoned {
			word, colour = "abandoned", yellow
		}
		if counts[word]++; l.NeedsIAM && l.Verdict == migration.Migrate {
			word += " *"
		}
		if !l.Differs {
			after = cell{"the same", ""}
		}
		reason := l.Reason
		if l.Verdict == migration.Dead || l.Verdict == migration.Blocked {
			reason = l.Position + ": " + reason
		}
		rows = append(rows, []cell{{cmp.Or(brief(l.Principal), "(none)"), ""}, {brief(l.Today), ""}, after, {word, colour}, {reason, ""}})
	}
	c.table(rows)

	c.printf("\n%d to migrate, %d present, %d dead, %d blocked, %d abandoned. Target %s, PlanHash %s\n",
		counts["migrate"], counts["present"], counts["dead"], counts["blocked"], counts["abandoned"], plan.Target, plan.Hash)
	for _, warning := range plan.Warnings {
		c.printf("%s %s\n", c.paint(yellow, "warning:"), plain(warning))
	}
	for _, obstacle := range plan.Obstacles {
		c.printf("%s %s\n", c.paint(red, "in the way:"), plain(obstacle))
	}
	if facts.Principals == nil {
		c.notes([]string{
			"the cluster's account is taken to be " + cmp.Or(facts.Account, "unknown") + "; give --account if it is not",
			"* needs IAM, for whether the principal exists and for its path",
			"existing entries, node groups and Fargate profiles need --cluster",
		})
	}
}

// functionRole is the eks function's role, in the cluster's account.
func functionRole(k *cluster.Cluster, prefix string) string {
	return fmt.Sprintf("arn:%s:iam::%s:role/%s-eks-%s", k.Partition, k.Account, prefix, k.AWS.Region)
}
