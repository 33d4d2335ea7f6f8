// Command publish uploads a release to the code buckets. It is run by make publish.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/stackhand/stackhand/tools/internal/command"
	"github.com/stackhand/stackhand/tools/release"
)

func main() {
	built := flag.String("built", "build", "the folder that make build wrote")
	prefix := flag.String("bucket-prefix", "", "the buckets are <prefix>-<Region>")
	regions := flag.String("regions", "", "Regions, separated by commas")
	command.Main("publish", func(ctx context.Context) error {
		buckets := release.Buckets{Prefix: *prefix, Regions: command.List(*regions)}
		if err := buckets.Check(); err != nil {
			return err
		}
		r, err := release.Load(*built)
		if err != nil {
			return err
		}
		cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(buckets.Regions[0]))
		if err != nil {
			return fmt.Errorf("cannot read your AWS settings: %w", err)
		}
		url, err := r.Publish(ctx, cfg, buckets, os.Stdout)
		if err != nil {
			return err
		}
		architecture := r.Functions[0].Architecture
		fmt.Printf("\nPublished for %s. Deploy templates/stacksets/stackset.yaml with:\n", architecture)
		fmt.Printf("  TemplateUrl=%s\n  CodeBucketPrefix=%s\n", url, buckets.Prefix)
		return nil
	})
}
