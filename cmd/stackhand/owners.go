package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/base/terminal"
	"github.com/stackhand/stackhand/internal/cfn/liveness"
	"github.com/stackhand/stackhand/internal/live/owners"
	"github.com/stackhand/stackhand/internal/props"
)

type ownersFlags struct {
	placeFlags
	orphaned bool
}

// ownersResult is the command's JSON.
type ownersResult struct {
	Things []owners.Thing
	Errors []owners.Problem
}

func ownersCommand(c *console) *cobra.Command {
	var f ownersFlags
	cmd := &cobra.Command{
		Use:   "owners",
		Short: "List who holds each role, policy, mapping and sync",
		Long: `List each role, policy, attachment, aws-auth row, access entry and synced stack with
the resources that hold it, and whether their stacks still have them. It only reads,
with your AWS credentials.

With --orphaned it exits with 1 if it lists anything.`,
		Example: "  stackhand owners\n  stackhand owners --orphaned --regions us-east-1,eu-west-1",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			places, err := f.places(cmd.Context())
			if err != nil {
				return err
			}
			progress, erase := c.progress()
			survey := owners.Take(cmd.Context(), places, progress)
			erase()

			things := survey.Things(f.orphaned)
			c.result(ownersResult{Things: things, Errors: survey.Problems})
			f.show(c, survey, things)
			c.showOwnerProblems(survey.Problems)
			foundOrphans := f.orphaned && len(things) > 0
			return failUnless(len(survey.Problems) == 0 && !foundOrphans)
		},
	}
	f.addTo(cmd)
	cmd.Flags().BoolVar(&f.orphaned, "orphaned", false, "list only what has an owner that its stack no longer has")
	return cmd
}

var ownerStateStyles = map[liveness.OwnerState]style{
	liveness.Alive:    green,
	liveness.Orphaned: red,
	liveness.Unknown:  yellow,
}

func (f *ownersFlags) show(c *console, survey owners.Survey, things []owners.Thing) {
	var commands []string
	for _, thing := range things {
		c.printf("%s\n", c.paint(bold, terminal.Plain(f.heading(thing))))
		for _, o := range thing.Owners {
			c.showOwner(o)
			if o.Orphaned() {
				commands = append(commands, f.releaseCommandLine(o))
			}
		}
	}
	switch {
	case len(survey.Problems) > 0: // what could not be read may have owners
	case len(things) == 0 && f.orphaned:
		c.printf("Found no orphaned owner.\n")
	case len(things) == 0:
		c.printf("Found no owner.\n")
	}
	if len(commands) > 0 {
		c.printf("\nTo see what a release would change, and then make it:\n")
	}
	for _, command := range lists.SortedSet(commands) {
		c.printf("  %s\n", terminal.Plain(command))
	}
	anyUnknown := slices.ContainsFunc(survey.Owners, func(o *owners.Owner) bool { return o.State == liveness.Unknown })
	if f.orphaned && anyUnknown {
		c.showNotes([]string{"the state of some owners is unknown; stackhand owners lists those too"})
	}
}

func (f *ownersFlags) heading(thing owners.Thing) string {
	heading := thing.Thing
	if len(f.roleARNs) > 1 {
		heading += " in " + thing.Account
	}
	if len(f.regions) > 1 && thing.Region != "" {
		heading += " in " + thing.Region
	}
	return heading
}

func (c *console) showOwner(o *owners.Owner) {
	text := o.String()
	if o.Region != "" {
		text += " in " + o.Region
	}
	if o.State != liveness.Alive {
		text += ": " + o.Reason
	}
	c.printf("  %s  %s\n", c.paint(ownerStateStyles[o.State], fmt.Sprintf("%-8s", o.State)), terminal.Plain(text))
}

// releaseCommandLine has a word in capitals for whatever could not be found.
func (f *ownersFlags) releaseCommandLine(o *owners.Owner) string {
	stackID := cmp.Or(o.StackID, "ID_OF_"+o.StackName)
	line := "stackhand release --stack-id " + props.ShellWord(stackID) +
		" --logical-id " + props.ShellWord(cmp.Or(o.LogicalID, "LOGICAL_ID"))
	if role := o.RoleARN(); role != "" {
		line += " --role-arn " + props.ShellWord(role)
	}
	if f.prefix != defaultPrefix {
		line += " --prefix " + props.ShellWord(f.prefix)
	}
	return line
}

func (c *console) showOwnerProblems(problems []owners.Problem) {
	for _, p := range problems {
		line := fmt.Sprintf("%s in %s: %s", cmp.Or(p.Account, "your account"), p.Region, p.Error)
		c.printf("%s %s\n", c.paint(red, "error:"), terminal.Plain(line))
	}
}
