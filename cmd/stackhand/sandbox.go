package main

import (
	"context"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackhand/stackhand/events"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

type sandboxFlags struct {
	address, region string
	eventPaths      []string
	stacks          []string
}

type sandboxResult struct {
	Endpoint, Region, AccountID string
}

func sandboxCommand(c *console) *cobra.Command {
	var f sandboxFlags
	cmd := &cobra.Command{
		Use:   "sandbox",
		Short: "Serve the sandbox for sam local invoke and the AWS CLI",
		Long: `Serve an in-memory AWS account until interrupted. It holds stand-ins for whatever
the files in events/, and those given with --event, refer to. With --deploy it has
stacks too, on which to try diff, drift and owners.

It accepts any credentials, so listen beyond loopback only on a network you trust.`,
		Example: "  stackhand sandbox\n  stackhand sandbox --deploy payments=team.yaml\n" +
			"  stackhand sandbox --listen 172.17.0.1:4566 --event my-event.json",
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context(), c) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.address, "listen", "127.0.0.1:4566", "the address to serve on")
	flags.StringVar(&f.region, "region", rehearse.DefaultRegion, "the Region that holds the stand-ins")
	flags.StringArrayVar(&f.eventPaths, "event", nil, "an event file to make stand-ins for; may be repeated")
	flags.StringArrayVar(&f.stacks, "deploy", nil, "a stack to deploy, as NAME=TEMPLATE; may be repeated")
	return cmd
}

func (f *sandboxFlags) run(ctx context.Context, c *console) error {
	if err := checkRegion(f.region); err != nil {
		return err
	}
	w := rehearse.NewQuickWorld(f.region, awsauth.File{})
	defer w.Close()
	endpoint, err := w.Listen(ctx, f.address)
	if err != nil {
		return err
	}
	if err := w.SeedInstall(ctx, f.region); err != nil {
		return err
	}
	builtIn, _ := fs.Glob(events.Files, "*/*.json") // the pattern is valid
	if err := f.seed(ctx, w, builtIn, events.Files.ReadFile); err != nil {
		return err
	}
	if err := f.seed(ctx, w, f.eventPaths, c.read); err != nil {
		return err
	}
	if err := f.deploy(ctx, c, w); err != nil {
		return err
	}
	w.AllowWaits()

	c.result(sandboxResult{Endpoint: endpoint, Region: f.region, AccountID: sandbox.AccountID})
	c.printf("The sandbox is serving account %s at %s. In another shell:\n\n", sandbox.AccountID, endpoint)
	c.printf("  unset AWS_PROFILE AWS_SESSION_TOKEN\n")
	c.printf("  export AWS_ENDPOINT_URL=%s AWS_REGION=%s AWS_EC2_METADATA_DISABLED=true\n", endpoint, f.region)
	c.printf("  export AWS_ACCESS_KEY_ID=sandbox AWS_SECRET_ACCESS_KEY=%s\n", sandbox.SecretKey)
	c.printf("\nStop it with Ctrl-C.\n")
	<-ctx.Done()
	return nil
}

// seed adds stand-ins for what the events in some files refer to.
func (f *sandboxFlags) seed(
	ctx context.Context, w *rehearse.World, paths []string, read func(path string) ([]byte, error),
) error {
	for _, path := range paths {
		payload, err := read(path)
		if err != nil {
			return err
		}
		in, err := rehearse.ReadInvocation(payload)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if err := w.SeedForEvent(ctx, f.region, in, rehearse.NoNotes); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

// deploy creates the stacks of --deploy, with their parameters' defaults. A name that is given again is an update.
func (f *sandboxFlags) deploy(ctx context.Context, c *console, w *rehearse.World) error {
	stacks := map[string]*rehearse.Stack{}
	for _, assignment := range f.stacks {
		name, path, isAssignment := strings.Cut(assignment, "=")
		if !isAssignment || !props.StackName.Matches(name) {
			return fmt.Errorf("--deploy takes a stack's name and its template, as NAME=TEMPLATE, not %q", assignment)
		}
		t, err := c.readTemplate(path)
		if err != nil {
			return err
		}
		if stacks[name] == nil {
			stacks[name] = w.NewStack(name, f.region)
		}
		status, err := stacks[name].Deploy(ctx, t, "")
		if err != nil {
			return fmt.Errorf("deploy %s: %w", name, err)
		}
		c.printf("The stack %s is in %s.\n", name, status)
	}
	return nil
}
