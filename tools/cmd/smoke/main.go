// Command smoke tries the examples in a scratch AWS account. It is run by make smoke.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/tools/internal/command"
	"github.com/stackhand/stackhand/tools/release"
	"github.com/stackhand/stackhand/tools/smoke"
)

func main() {
	var o smoke.Options
	built := flag.String("built", "build", "the folder that make build wrote")
	flag.StringVar(&o.Account, "account", "", "the id of the scratch account, which your credentials must match")
	flag.BoolVar(&o.ExamplesOnly, "examples-only", false, "leave out doctor and the checks on a new role")
	flag.StringVar(&o.Boundary, "permissions-boundary", "", "the name of a boundary for every role that the run makes")
	flag.StringVar(&o.Cluster, "cluster", "", "a scratch EKS cluster with a public endpoint, which you administer")
	flag.BoolVar(&o.AccessEntries, "access-entries", false, "the cluster is in API or API_AND_CONFIG_MAP mode")
	flag.StringVar(&o.PermissionSet, "permission-set", "", "a permission set that is assigned to the account")
	flag.StringVar(&o.PackageBucket, "package-bucket", "", "the PackageBucket of register-types.yaml")
	flag.StringVar(&o.GitURL, "git-url", "",
		"a repository whose branch main has stacks/network.yaml and stacks/app.yaml")
	flag.StringVar(&o.GitSecretARN, "git-secret-arn", "", "the secret for -git-url, if it is private")
	flag.StringVar(&o.OCIURL, "oci-url", "", "an oci:// repository with a 1.x release of a template")
	flag.StringVar(&o.ServiceRole, "service-role", "",
		"the name of the role that provisions the templates of -git-url and -oci-url")

	// Ctrl-C also ends a tee that the output goes through, and the clean-up must outlive it.
	signal.Ignore(syscall.SIGPIPE)
	command.Main("smoke", func(ctx context.Context) error {
		code, err := release.Load(*built)
		if err != nil {
			return err
		}
		cfg, err := config.LoadDefaultConfig(ctx, config.WithRetryer(retry.NewRetryer))
		if err != nil {
			return fmt.Errorf("cannot read your AWS settings: %w", err)
		}
		return smoke.Run(ctx, awsenv.Env{AWS: cfg, Getenv: os.Getenv, Log: os.Stdout}, code, o)
	})
}
