package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"

	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/spf13/cobra"

	"github.com/stackhand/stackhand/internal/resource/stacksync"
)

func statusCommand(c *console) *cobra.Command {
	var region, prefix string
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each synced stack's revision and state",
		Long: `Show each stack that a Custom::StackSync keeps, with your AWS credentials. It exits
with 1 if the last sync of any of them failed.`,
		Example: "  stackhand status --region eu-west-1\n  stackhand status --output json",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			env, err := userEnv(ctx, region)
			if err != nil {
				return err
			}
			bucket, err := syncBucket(ctx, env, prefix)
			if err != nil {
				return err
			}
			store, err := stacksync.NewStore(env, bucket)
			if err != nil {
				return err
			}
			statuses, err := store.Statuses(ctx)
			if err != nil {
				return err
			}
			c.showStatuses(statuses)
			return verdict(!slices.ContainsFunc(statuses, func(s stacksync.Status) bool { return s.State == "Failed" }))
		},
	}
	cmd.Flags().StringVar(&region, "region", "", "the Region; by default your profile's")
	cmd.Flags().StringVar(&prefix, "prefix", "stackhand", "the Prefix that Stackhand was installed with")
	return cmd
}

// syncBucket finds the bucket of an install's stacksync function.
func syncBucket(ctx context.Context, env awsenv.Env, prefix string) (string, error) {
	out, err := ssm.NewFromConfig(env.AWS).GetParameter(ctx, &ssm.GetParameterInput{Name: new(stacksync.BucketParameter(prefix))})
	if awserr.HasCode(err, "ParameterNotFound") {
		return "", fmt.Errorf("%s has no stacksync function under the prefix %q; check --region and --prefix", env.AWS.Region, prefix)
	} else if err != nil {
		return "", err
	}
	return *out.Parameter.Value, nil
}

var longDigest = regexp.MustCompile(`([0-9a-f]{12})[0-9a-f]{20,}`)

func (c *console) showStatuses(statuses []stacksync.Status) {
	c.result(stacksync.Report{Stacks: statuses})
	if len(statuses) == 0 {
		c.printf("No stack is synced.\n")
		return
	}
	colours := map[string]style{"Ready": green, "Failed": red, "Suspended": faint, "Waiting": yellow, "Syncing": yellow}
	rows := [][]cell{{{"STACK", bold}, {"STATE", bold}, {"APPLIED", bold}, {"ATTEMPTED", bold}, {"CHECKED", bold}, {"REASON", bold}}}
	for _, s := range statuses {
		attempted, checked := "", "never"
		if s.LastAttemptedRevision != s.LastAppliedRevision {
			attempted = longDigest.ReplaceAllString(s.LastAttemptedRevision, "$1")
		}
		if !s.LastChecked.IsZero() {
			checked = time.Since(s.LastChecked).Round(time.Second).String() + " ago"
		}
		applied := orNone(longDigest.ReplaceAllString(s.LastAppliedRevision, "$1"))
		rows = append(rows, []cell{{s.StackName, ""}, {s.State, colours[s.State]}, {applied, ""}, {attempted, ""}, {checked, ""}, {s.Reason, ""}})
	}
	c.table(rows)
}
