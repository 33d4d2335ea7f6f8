package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awsenv"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/spf13/cobra"

	"github.com/stackhand/stackhand/events"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/resource/catalog"
	"github.com/stackhand/stackhand/internal/resource/stacksync"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// invoked is the outcome of one event.
type invoked struct {
	Function string
	Result   json.RawMessage  `json:",omitempty"` // the reply, or an action's result
	Error    string           `json:",omitempty"` // if the function returned one
	Changes  []sandbox.Change `json:",omitempty"`
	Notes    []string         `json:",omitempty"`
}

func invokeCommand(c *console) *cobra.Command {
	var inAWS, verbose bool
	var region, prefix string
	cmd := &cobra.Command{
		Use:   "invoke EVENT",
		Short: "Run one event through its function, with no Docker",
		Long: `Run one event through the function that serves it. EVENT is a file, or - for
standard input.

In the sandbox, an Update or Delete is preceded by its Create, and no reply is sent.
With --aws the event acts on the account of your credentials, and the reply goes to
the event's ResponseURL if it has one. It runs with your rights, which nothing in the
provider's template confines: to bound the roles that it makes, set PERMISSIONS_BOUNDARY.

The files in the repository's events/ are built in, and can be named from anywhere.`,
		Example: "  stackhand invoke events/registry/create.json\n  stackhand invoke --aws --region eu-west-1 event.json",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			payload, err := c.read(args[0])
			if name, fixture := strings.CutPrefix(args[0], "events/"); fixture && !inAWS && errors.Is(err, fs.ErrNotExist) {
				payload, err = events.Files.ReadFile(name)
			}
			if err != nil {
				return err
			}
			in, err := rehearse.ReadInvocation(payload)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			log := io.Discard
			if verbose {
				log = c.err
			}
			var outcome invoked
			if inAWS {
				outcome, err = invokeInAWS(cmd.Context(), in, region, prefix, log)
			} else {
				outcome, err = invokeInSandbox(cmd.Context(), in, region, log)
			}
			if err != nil {
				return err
			}
			return c.showInvoked(outcome, !inAWS, verbose)
		},
	}
	cmd.Flags().BoolVar(&inAWS, "aws", false, "act on the real account of your AWS credentials")
	cmd.Flags().StringVar(&region, "region", "", "the Region; by default the event's in the sandbox, and your profile's with --aws")
	cmd.Flags().StringVar(&prefix, "prefix", "stackhand", "with --aws, the Prefix of the install whose synced stacks the event is about")
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "show values in full, and the function's log on standard error")
	return cmd
}

func (c *console) showInvoked(outcome invoked, sandboxed, verbose bool) error {
	c.result(outcome)
	if outcome.Error != "" {
		c.printf("%s %s\n", c.paint(red, "The function failed:"), plain(outcome.Error))
	} else if !c.json() {
		c.encode(outcome.Result)
	}
	if sandboxed {
		c.changes(outcome.Changes, verbose)
	}
	c.notes(outcome.Notes)
	var reply provider.Reply
	_ = json.Unmarshal(outcome.Result, &reply) // an action's result has no Status
	return verdict(outcome.Error == "" && reply.Status != provider.Failed)
}

func (i *invoked) take(result []byte, err error) {
	if i.Result = result; err != nil {
		i.Error = err.Error()
	}
}

func invokeInSandbox(ctx context.Context, in rehearse.Invocation, region string, log io.Writer) (invoked, error) {
	outcome := invoked{Function: in.Function}
	region = cmp.Or(region, in.Region, rehearse.DefaultRegion)
	if err := checkRegions([]string{region}); err != nil {
		return outcome, err
	}
	w := newWorld(region, awsauth.File{})
	defer w.Close()
	w.Log = log
	err := w.Prepare(ctx, region, &in, func(format string, args ...any) { outcome.Notes = append(outcome.Notes, fmt.Sprintf(format, args...)) })
	if err != nil {
		return outcome, err
	}
	outcome.Notes = slices.Compact(outcome.Notes)
	before := w.State()
	outcome.take(w.Invoke(ctx, region, rehearse.FunctionName(in.Function), in.Payload))
	w.Idle()
	outcome.Changes = before.Changes(w.State())
	return outcome, nil
}

func invokeInAWS(ctx context.Context, in rehearse.Invocation, region, prefix string, log io.Writer) (invoked, error) {
	outcome := invoked{Function: in.Function}
	env, err := userEnv(ctx, region)
	if err != nil {
		return outcome, err
	}
	if env.Log = log; in.Function == "stacksync" {
		bucket, err := syncBucket(ctx, env, prefix)
		if err != nil {
			return outcome, err
		}
		installed := map[string]string{stacksync.BucketVariable: bucket, "AWS_LAMBDA_FUNCTION_NAME": prefix + "-stacksync"}
		env.Getenv = func(name string) string { return cmp.Or(installed[name], os.Getenv(name)) }
	}
	outcome.take(catalog.Handler(in.Function, env)(ctx, in.Payload))
	return outcome, nil
}

// userEnv reaches AWS with the user's own credentials and settings.
func userEnv(ctx context.Context, region string) (awsenv.Env, error) {
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(region), config.WithRetryer(retry.NewRetryer))
	if err != nil {
		return awsenv.Env{}, fmt.Errorf("load your AWS settings: %w", err)
	}
	if cfg.Region == "" {
		return awsenv.Env{}, errors.New("no Region is set; give --region, or set AWS_REGION")
	}
	if cfg.HTTPClient == nil {
		cfg.HTTPClient = awsenv.NewHTTPClient()
	}
	return awsenv.Env{AWS: cfg, Getenv: os.Getenv, Log: io.Discard}, nil
}
