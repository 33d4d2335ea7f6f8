package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackhand/stackhand/internal/base/terminal"
	"github.com/stackhand/stackhand/internal/live/drift"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
)

func driftCommand(c *console) *cobra.Command {
	var where placeFlags
	var opts drift.Options
	cmd := &cobra.Command{
		Use:   "drift",
		Short: "Show what was changed outside Stackhand, and put it back",
		Long: `Compare each registered type, role, policy, attachment and mapping with what its stack
declared, with your AWS credentials. It writes nothing; --repair asks the functions to put
things back. It exits with 1 if drift remains, or if something could not be read.`,
		Example: "  stackhand drift\n  stackhand drift --stack-name payments --repair\n" +
			"  stackhand drift --regions us-east-1,eu-west-1 --output json",
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			opts.StackName = strings.TrimSpace(opts.StackName)
			// An empty shell variable must not turn the repair of one stack into that of all.
			if cmd.Flags().Changed("stack-name") && opts.StackName == "" || strings.HasPrefix(opts.StackName, "arn:") {
				return errors.New("--stack-name takes the name of a stack")
			}
			places, err := where.places(cmd.Context())
			if err != nil {
				return err
			}
			progress, erase := c.progress()
			opts.Progress = progress
			report := drift.Check(cmd.Context(), places, opts)
			erase()
			c.result(report)
			c.showDrift(report)
			return failUnless(report.InOrder())
		},
	}
	where.addTo(cmd)
	cmd.Flags().StringVar(&opts.StackName, "stack-name", "", "check only this stack's resources")
	cmd.Flags().BoolVar(&opts.Repair, "repair", false, "have the functions put back what was declared")
	return cmd
}

func (c *console) showDrift(report drift.Report) {
	for _, place := range report.Places {
		c.printf("%s\n", c.paint(bold, terminal.Plain(cmp.Or(place.Account, "your account")+" in "+place.Region)))
		c.showFindings(place.Changes)
		c.showNotices(c.paintPlanWord(plan.LabelWarning), place.Warnings)
		c.showNotices(c.paint(faint, "not checked:"), place.NotChecked)
		c.showNotices(c.paintPlanWord(plan.LabelError), place.Failed)
		if place.Error != "" {
			c.printf("  %s %s\n", c.paintPlanWord(plan.LabelError), terminal.Plain(place.Error))
		}
		if place.Error == "" || place.Checked > 0 {
			c.printf("  %s\n", driftSummary(place.DriftReport))
		}
	}
}

// showFindings shows each resource's drift as a plan would, from what is declared to what is there.
func (c *console) showFindings(findings []provider.Finding) {
	var headings []string
	changes := map[string][]plan.Change{}
	for _, f := range findings {
		heading := resourceName(f.Resource) + " (" + f.Type + "): " + outcomeOf(f)
		if changes[heading] == nil {
			headings = append(headings, heading)
		}
		change := plan.Change{Thing: f.Thing(), Field: f.Field, Before: f.Before, After: f.After, Risks: f.Risks}
		changes[heading] = append(changes[heading], change)
	}
	for _, heading := range headings {
		c.printf("  %s\n", terminal.Plain(heading))
		for _, line := range (plan.Renderer{Paint: c.paintPlanWord}).Lines(changes[heading]) {
			c.printf("    %s\n", line)
		}
	}
}

func outcomeOf(f provider.Finding) string {
	switch {
	case f.Repaired:
		return "repaired"
	case f.Unrepairable:
		return "drifted, and --repair leaves this"
	}
	return "drifted"
}

func (c *console) showNotices(label string, notices []provider.Notice) {
	for _, notice := range notices {
		text := notice.Reason
		if notice.StackID != "" {
			text = resourceName(notice.Resource) + ": " + text
		}
		c.printf("  %s %s\n", label, terminal.Plain(text))
	}
}

func resourceName(r provider.Resource) string { return r.Owner().StackName() + "/" + r.LogicalID }

func driftSummary(report provider.DriftReport) string {
	drifted := map[provider.Resource]bool{}
	for _, f := range report.Changes {
		drifted[f.Resource] = true
	}
	summary := fmt.Sprintf("%s checked, %d drifted", plural(report.Checked, "resource"), len(drifted))
	if report.Repaired > 0 {
		summary += ", " + plural(report.Repaired, "thing") + " repaired"
	}
	if len(report.NotChecked) > 0 {
		summary += fmt.Sprintf(", %d not checked", len(report.NotChecked))
	}
	if len(report.Failed) > 0 {
		summary += fmt.Sprintf(", %d failed", len(report.Failed))
	}
	return summary + "."
}
