package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/stackhand/stackhand/internal/base/terminal"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/grant"
	"github.com/stackhand/stackhand/internal/live"
	"github.com/stackhand/stackhand/internal/props"
)

type grantFlags struct {
	cluster, region, prefix string
	role                    string
	dryRun, readOnly        bool
}

type grantResult struct {
	Cluster  string
	RoleArn  string
	Group    string
	MappedBy string
}

func grantCommand(c *console) *cobra.Command {
	var f grantFlags
	cmd := &cobra.Command{
		Use:   "grant --cluster NAME",
		Short: "Give the eks function its rights in a cluster",
		Long: `Give the eks function's role rights on three ConfigMaps in kube-system, and on
nothing else. Run it once for each cluster, with the AWS credentials of one of the
cluster's administrators. It works in every authentication mode.

A row replaces the rights that the cluster's creator has without one. So if the role
created the cluster, run this as that role, which keeps it an administrator.

With --read-only, the read-only role may get those ConfigMaps, for diff, drift and owners.`,
		Example: "  stackhand grant --cluster prod\n  stackhand grant --cluster prod --dry-run > rbac.yaml",
		Args:    takes(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context(), c) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.cluster, "cluster", "", "the cluster's name")
	flags.StringVar(&f.region, "region", "", "the cluster's Region; by default your profile's")
	flags.StringVar(&f.prefix, "prefix", defaultPrefix, "the Prefix that Stackhand was installed with")
	flags.StringVar(&f.role, "role-arn", "", "the role to grant to, if it is not the function's: that of AssumeRoleArn")
	flags.BoolVar(&f.readOnly, "read-only", false, "let the read-only role, or that of --role-arn, only read")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the manifests, and make no call")
	return cmd
}

func (f *grantFlags) run(ctx context.Context, c *console) error {
	if f.role != "" && !props.RoleARN.Matches(f.role) {
		return fmt.Errorf("--role-arn: %q is not the ARN of a role", f.role)
	}
	if f.dryRun {
		return c.showManifests(f.group(), cmp.Or(f.role, "the role "+f.defaultRole(cmp.Or(f.region, "REGION"))))
	}
	if err := checkClusterName(f.cluster); err != nil {
		return err
	}
	install, err := live.Open(ctx, f.region, f.prefix)
	if err != nil {
		return err
	}
	target, err := install.OpenCluster(ctx, f.cluster)
	if err != nil {
		return err
	}
	defer target.Close()

	role := cmp.Or(f.role, install.FunctionRole(target))
	if f.readOnly && f.role == "" {
		role = fmt.Sprintf("arn:%s:iam::%s:role/%s", target.Partition, target.Account, f.defaultRole(target.AWS.Region))
	}
	mappedBy, err := f.group().Grant(ctx, target, role)
	if err != nil {
		return err
	}
	c.result(grantResult{Cluster: f.cluster, RoleArn: role, Group: string(f.group()), MappedBy: mappedBy})
	c.printf("In %s, %s is in the group %s through %s.\n", f.cluster, role, f.group(), mappedBy)
	c.printf("The group has rights on the ConfigMaps %s, %s and %s.\n",
		awsauth.Name, awsauth.LastHandledName, awsauth.BackupName)
	return nil
}

func (f *grantFlags) group() grant.Group {
	if f.readOnly {
		return grant.Readers
	}
	return grant.Functions
}

// defaultRole is the name of the role that gets the rights, unless --role-arn gives another.
func (f *grantFlags) defaultRole(region string) string {
	if f.readOnly {
		return f.prefix + "-read-only"
	}
	return f.prefix + "-eks-" + region
}

func (c *console) showManifests(group grant.Group, role string) error {
	manifests := group.Manifests()
	c.result(struct{ Manifests []grant.Manifest }{Manifests: manifests})
	c.printf("# Besides applying these, stackhand grant puts %s\n", terminal.Plain(role))
	c.printf("# in the group %s, by a row of aws-auth or an access entry.\n", group)
	for _, manifest := range manifests {
		text, err := yaml.Marshal(manifest)
		if err != nil {
			return err
		}
		c.printf("---\n%s", text)
	}
	return nil
}
