package main

import (
	"regexp"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackhand/stackhand/internal/live"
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
			install, err := live.Open(cmd.Context(), region, prefix)
			if err != nil {
				return err
			}
			statuses, err := install.SyncStatuses(cmd.Context())
			if err != nil {
				return err
			}
			c.showStatuses(statuses)
			anyFailed := slices.ContainsFunc(statuses, func(s stacksync.Status) bool { return s.State == "Failed" })
			return failUnless(!anyFailed)
		},
	}
	cmd.Flags().StringVar(&region, "region", "", "the Region; by default your profile's")
	cmd.Flags().StringVar(&prefix, "prefix", defaultPrefix, "the Prefix that Stackhand was installed with")
	return cmd
}

func (c *console) showStatuses(statuses []stacksync.Status) {
	c.result(stacksync.Report{Stacks: statuses})
	if len(statuses) == 0 {
		c.printf("No stack is synced.\n")
		return
	}
	rows := [][]cell{headerRow("STACK", "STATE", "APPLIED", "ATTEMPTED", "CHECKED", "REASON")}
	for _, status := range statuses {
		rows = append(rows, statusRow(status))
	}
	c.table(rows)
}

var syncStateStyles = map[string]style{
	"Ready":     green,
	"Failed":    red,
	"Suspended": faint,
	"Waiting":   yellow,
	"Syncing":   yellow,
}

func statusRow(s stacksync.Status) []cell {
	attempted := ""
	if s.LastAttemptedRevision != s.LastAppliedRevision {
		attempted = shortRevision(s.LastAttemptedRevision)
	}
	checked := "never"
	if !s.LastChecked.IsZero() {
		checked = time.Since(s.LastChecked).Round(time.Second).String() + " ago"
	}
	return []cell{
		{text: s.StackName},
		{text: s.State, style: syncStateStyles[s.State]},
		{text: orNone(shortRevision(s.LastAppliedRevision))},
		{text: attempted},
		{text: checked},
		{text: s.Reason},
	}
}

var longDigest = regexp.MustCompile(`([0-9a-f]{12})[0-9a-f]{20,}`)

// shortRevision keeps the first twelve digits of a revision's digest.
func shortRevision(revision string) string {
	return longDigest.ReplaceAllString(revision, "$1")
}
