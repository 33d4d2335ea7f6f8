package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/terminal"
	"github.com/stackhand/stackhand/internal/live"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/resource/stacksync"
)

type syncFlags struct {
	installFlags
	approve string
	timeout time.Duration
}

func syncCommand(c *console) *cobra.Command {
	var flags syncFlags
	cmd := &cobra.Command{
		Use:   "sync NAME",
		Short: "Sync a stack now, and follow it to the end",
		Long: `Have the stacksync function bring a stack to its source's present revision, and wait
until it has. It exits with 1 if the sync fails, if the stack is suspended, or if it has to
wait for another stack. Interrupting the command does not stop the sync.`,
		Example: "  stackhand sync acme-network\n  stackhand sync acme-network --approve main@sha1:9ab2c41f07de",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case !props.StackName.Matches(args[0]):
				return fmt.Errorf("%s is not the name of a stack", props.Quote(args[0]))
			case cmd.Flags().Changed("approve") && flags.approve == "":
				return errors.New("--approve takes the revision that stackhand status lists")
			case flags.timeout <= 0:
				return errors.New("--timeout takes a time such as 30m")
			}
			return c.sync(cmd.Context(), args[0], flags)
		},
	}
	flags.addTo(cmd)
	cmd.Flags().StringVar(&flags.approve, "approve", "",
		"let this `revision` make the destructive changes that status lists for it; its start will do")
	cmd.Flags().DurationVar(&flags.timeout, "timeout", 2*time.Hour, "how long to follow the sync")
	return cmd
}

func (c *console) sync(ctx context.Context, name string, flags syncFlags) error {
	install, err := live.Open(ctx, flags.region, flags.prefix)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, flags.timeout)
	defer cancel()
	status, err := install.Sync(ctx, live.SyncRequest{StackName: name, Approve: flags.approve, Progress: c.syncProgress()})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("stopped following %s. A sync that has begun goes on; see stackhand status", name)
	}
	if err != nil {
		return errors.New(terminal.Plain(awserr.Explain(err))) // it may quote a revision or a template
	}
	c.result(stacksync.Report{Stacks: []stacksync.Status{status}})
	c.showSynced(status)
	c.showRefusal(status, flags.installFlags)
	return failUnless(status.State == "Ready")
}

// syncProgress writes whole lines, which suit the log of a pipeline as well as a terminal.
func (c *console) syncProgress() func(live.SyncProgress) {
	start := time.Now()
	return func(p live.SyncProgress) {
		line := shortRevision(p.Revision) + ": " + cmp.Or(p.StackStatus, "syncing")
		c.errorf("%6s  %s\n", time.Since(start).Round(time.Second), terminal.Plain(line))
	}
}

func (c *console) showSynced(status stacksync.Status) {
	state := c.paint(syncStateStyles[status.State], terminal.Plain(status.State))
	revision := orNone(shortRevision(status.LastAppliedRevision))
	c.printf("%s: %s, at revision %s\n", terminal.Plain(status.StackName), state, terminal.Plain(revision))
	if status.Reason != "" {
		c.printf("  %s\n", terminal.Plain(status.Reason))
	}
	switch status.State {
	case "Waiting":
		c.printf("  The schedule syncs it when the wait is over.\n")
	case "Suspended":
		c.printf("  Nothing is deployed while its resource sets Suspend.\n")
	}
}
