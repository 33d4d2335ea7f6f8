package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/stackhand/stackhand/internal/live"
	"github.com/stackhand/stackhand/internal/live/owners"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
)

type releaseFlags struct {
	stackID, logicalID string
	roleARN, prefix    string
	yes                bool
}

// releaseResult is the command's JSON.
type releaseResult struct {
	Resources []releaseOutcome
	Errors    []owners.Problem
}

// releaseOutcome is what a release did, or else its plan.
type releaseOutcome struct {
	plan.Report
	Released bool
}

func releaseCommand(c *console) *cobra.Command {
	var f releaseFlags
	cmd := &cobra.Command{
		Use:   "release --stack-id ID",
		Short: "Let go of what a deleted stack or a retained resource still holds",
		Long: `Run the Delete that a stack never sent. For each resource that the stack no longer has,
it shows the plan, asks, and has the function release that resource's claims. It refuses
a resource that is alive, or whose state is unknown. stackhand owners --orphaned gives the ids.

A role or policy goes with its last owner. A synced stack is never deleted.
With no terminal to ask on and no --yes, it only shows the plans.`,
		Example: "  stackhand release --stack-id arn:aws:cloudformation:us-east-1:111122223333:stack/payments/0a1b2c3d",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			// An empty shell variable must not turn the release of one resource into that of all.
			if cmd.Flags().Changed("logical-id") && f.logicalID == "" {
				return errors.New("--logical-id takes the logical id of a resource")
			}
			return f.run(cmd.Context(), c)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.stackID, "stack-id", "", "the stack's id, which also gives the Region")
	flags.StringVar(&f.logicalID, "logical-id", "", "one resource; by default all that the stack no longer has")
	flags.BoolVar(&f.yes, "yes", false, "release without asking")
	flags.StringVar(&f.roleARN, "role-arn", "", "a role to assume in the stack's account")
	flags.StringVar(&f.prefix, "prefix", defaultPrefix, "the Prefix that Stackhand was installed with")
	return cmd
}

func (f *releaseFlags) run(ctx context.Context, c *console) error {
	place, err := f.place(ctx)
	if err != nil {
		return err
	}
	progress, erase := c.progress()
	survey := owners.OfStack(ctx, place, f.stackID, f.logicalID, progress)
	erase()
	c.showOwnerProblems(survey.Problems)
	if len(survey.Owners) == 0 && len(survey.Problems) == 0 {
		c.printf("Found nothing to release.\n")
	}

	result := releaseResult{Resources: []releaseOutcome{}, Errors: survey.Problems}
	agrees := f.consent(ctx, c)
	// One at a time, since each plan depends on the releases before it: the last owner's deletes the thing.
	for _, release := range survey.Releases() {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		result.Resources = append(result.Resources, c.release(ctx, release, agrees))
	}
	c.result(result)
	anyLeft := slices.ContainsFunc(result.Resources, func(o releaseOutcome) bool { return !o.Released })
	return failUnless(!anyLeft && len(survey.Problems) == 0)
}

// place is the stack's Region, in the user's account or the role's.
func (f *releaseFlags) place(ctx context.Context) (live.Place, error) {
	if f.stackID == "" {
		return live.Place{}, errors.New("--stack-id ID is required; stackhand owners --orphaned gives it")
	}
	if !provider.StackID.Matches(f.stackID) {
		return live.Place{}, fmt.Errorf("--stack-id: %q is not a stack's id. A name will not do, since a later stack "+
			"may have it; stackhand owners --orphaned gives the id", f.stackID)
	}
	stack, _ := arn.Parse(f.stackID) // it has just been checked
	where := placeFlags{region: stack.Region, prefix: f.prefix}
	if f.roleARN != "" {
		where.roleARNs = []string{f.roleARN}
	}
	places, err := where.places(ctx)
	if err != nil {
		return live.Place{}, err
	}
	return places[0], nil
}

// consent returns what decides whether a plan that has been shown is carried out.
func (f *releaseFlags) consent(ctx context.Context, c *console) func() bool {
	if f.yes {
		return func() bool { return true }
	}
	file, isFile := c.in.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) || c.json() {
		return func() bool { return false }
	}
	answers := bufio.NewReader(file)
	return func() bool { return c.askToRelease(ctx, answers) }
}

// askToRelease takes anything but a yes for a no, and so an interrupt too.
func (c *console) askToRelease(ctx context.Context, answers *bufio.Reader) bool {
	c.errorf("Release it? [y/N] ")
	typed := make(chan string, 1)
	go func() {
		line, _ := answers.ReadString('\n')
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-typed:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}

func (c *console) release(ctx context.Context, release owners.Release, agrees func() bool) releaseOutcome {
	planned := release.Plan(ctx)
	c.showPlans([]plan.Report{planned}, false)
	if planned.Error != "" {
		return releaseOutcome{Report: planned}
	}
	if !agrees() {
		c.printf("  Not released. Answer yes on a terminal, or give --yes.\n")
		return releaseOutcome{Report: planned}
	}
	done := release.Run(ctx)
	if done.Error != "" {
		c.showPlans([]plan.Report{done}, false)
		return releaseOutcome{Report: done}
	}
	c.printf("  %s\n", c.paint(green, "Released."))
	return releaseOutcome{Report: done, Released: true}
}
