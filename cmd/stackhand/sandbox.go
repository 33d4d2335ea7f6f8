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

func sandboxCommand(c *console) *cobra.Command {
	var address, region string
	var paths []string
	cmd := &cobra.Command{
		Use:   "sandbox",
		Short: "Serve the sandbox for sam local invoke and the AWS CLI",
		Long: `Serve an in-memory AWS account until interrupted. It holds stand-ins for whatever
the files in events/, and those given with --event, refer to.

It accepts any credentials, so listen beyond loopback only on a network you trust.`,
		Example: "  stackhand sandbox\n  stackhand sandbox --listen 172.17.0.1:4566 --event my-event.json",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			if err := checkRegions([]string{region}); err != nil {
				return err
			}
			w := newWorld(region, awsauth.File{})
			defer w.Close()
			endpoint, err := w.Listen(ctx, address)
			if err != nil {
				return err
			}
			if err := c.furnish(ctx, w, region, paths); err != nil {
				return err
			}
			c.result(struct{ Endpoint, Region, AccountID string }{endpoint, region, sandbox.AccountID})
			c.printf("The sandbox is serving account %s at %s. In another shell:\n\n", sandbox.AccountID, endpoint)
			c.printf("  unset AWS_PROFILE AWS_SESSION_TOKEN\n  export AWS_ENDPOINT_URL=%s AWS_REGION=%s AWS_EC2_METADATA_DISABLED=true\n", endpoint, region)
			c.printf("  export AWS_ACCESS_KEY_ID=sandbox AWS_SECRET_ACCESS_KEY=%s\n\nStop it with Ctrl-C.\n", sandbox.SecretKey)
			<-ctx.Done()
			return nil
		},
	}
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:4566", "the address to serve on")
	cmd.Flags().StringVar(&region, "region", rehearse.DefaultRegion, "the Region that holds the stand-ins")
	cmd.Flags().StringArrayVar(&paths, "event", nil, "an event file to make stand-ins for; may be repeated")
	return cmd
}

func (c *console) furnish(ctx context.Context, w *rehearse.World, region string, paths []string) error {
	w.Install(region)
	fixtures, _ := fs.Glob(events.Files, "*/*.json") // the pattern is valid
	for i, path := range append(fixtures, paths...) {
		read := c.read
		if i < len(fixtures) {
			read = events.Files.ReadFile
		}
		payload, err := read(path)
		if err != nil {
			return err
		}
		in, err := rehearse.ReadInvocation(payload)
		if err == nil {
			err = w.FurnishFor(ctx, region, in, func(string, ...any) {})
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}
