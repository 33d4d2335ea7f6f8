package main

import (
	"context"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/stackhand/stackhand/events"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

type sandboxFlags struct {
	address, region string
	eventPaths      []string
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
the files in events/, and those given with --event, refer to.

It accepts any credentials, so listen beyond loopback only on a network you trust.`,
		Example: "  stackhand sandbox\n  stackhand sandbox --listen 172.17.0.1:4566 --event my-event.json",
		Args:    takes(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context(), c) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.address, "listen", "127.0.0.1:4566", "the address to serve on")
	flags.StringVar(&f.region, "region", rehearse.DefaultRegion, "the Region that holds the stand-ins")
	flags.StringArrayVar(&f.eventPaths, "event", nil, "an event file to make stand-ins for; may be repeated")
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
	w.Install(f.region)
	builtIn, _ := fs.Glob(events.Files, "*/*.json") // the pattern is valid
	if err := f.seed(ctx, w, builtIn, events.Files.ReadFile); err != nil {
		return err
	}
	if err := f.seed(ctx, w, f.eventPaths, c.read); err != nil {
		return err
	}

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
