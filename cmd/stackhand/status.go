package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackhand/stackhand/internal/base/terminal"
	"github.com/stackhand/stackhand/internal/live"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/resource/stacksync"
)

// installFlags choose one install of Stackhand.
type installFlags struct{ region, prefix string }

func (f *installFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.region, "region", "", "the Region; by default your profile's")
	cmd.Flags().StringVar(&f.prefix, "prefix", defaultPrefix, "the Prefix that Stackhand was installed with")
}

func statusCommand(c *console) *cobra.Command {
	var where installFlags
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each synced stack's revision and state",
		Long: `Show each stack that a Custom::StackSync keeps, with your AWS credentials. If a revision
was refused for its destructive changes, it lists them, with the command that approves them.
It exits with 1 if the last sync of any stack failed.`,
		Example: "  stackhand status --region eu-west-1\n  stackhand status --output json",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			install, err := live.Open(cmd.Context(), where.region, where.prefix)
			if err != nil {
				return err
			}
			statuses, err := install.SyncStatuses(cmd.Context())
			if err != nil {
				return err
			}
			c.showStatuses(statuses)
			for _, status := range statuses {
				c.showRefusal(status, where)
			}
			anyFailed := slices.ContainsFunc(statuses, func(s stacksync.Status) bool { return s.State == "Failed" })
			return failUnless(!anyFailed)
		},
	}
	where.addTo(cmd)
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

// showRefusal lists the destructive changes that a stack's revision was refused for, if it was.
func (c *console) showRefusal(status stacksync.Status, where installFlags) {
	refused := status.Refused
	if refused == nil {
		return
	}
	heading := fmt.Sprintf("%s: revision %s would", status.StackName, shortRevision(refused.Revision))
	if refused.OfUpdate {
		heading = fmt.Sprintf("%s: the Update to revision %s would", status.StackName, shortRevision(refused.Revision))
	}
	c.printf("\n%s\n", c.paint(bold, terminal.Plain(heading)))
	for _, change := range refused.Changes {
		c.printf("  %s\n", c.paint(red, terminal.Plain(change.Action+" "+change.Resource+" ("+change.Type+")")))
	}
	command := approveCommand(status.StackName, refused.Revision, where)
	switch {
	case refused.Approved && refused.OfUpdate:
		c.printf("That is approved. Repeat the Update.\n")
	case refused.Approved:
		c.printf("That is approved.\n")
	case refused.OfUpdate:
		c.printf("To approve that, run this and then repeat the Update:\n  %s\n", command)
	default:
		c.printf("To approve that:\n  %s\n", command)
	}
}

// approveCommand gives the revision in full, so that it cannot come to mean a later one.
func approveCommand(stackName, revision string, where installFlags) string {
	words := []string{"stackhand", "sync", shellWord(stackName), "--approve", shellWord(revision)}
	if where.region != "" {
		words = append(words, "--region", shellWord(where.region))
	}
	if where.prefix != defaultPrefix {
		words = append(words, "--prefix", shellWord(where.prefix))
	}
	return strings.Join(words, " ")
}

// shellWord is props.ShellWord for a terminal. Text that cannot be shown as it is goes in $'...', byte by byte.
func shellWord(text string) string {
	if terminal.Plain(text) == text {
		return props.ShellWord(text)
	}
	var escaped strings.Builder
	for _, b := range []byte(text) {
		standsForItself := b >= ' ' && b <= '~' && !strings.ContainsRune(`'\!`, rune(b))
		if standsForItself {
			escaped.WriteByte(b)
		} else {
			fmt.Fprintf(&escaped, `\%03o`, b)
		}
	}
	return "$'" + escaped.String() + "'"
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
