package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/eks/grant"
	"github.com/stackhand/stackhand/internal/props"
)

func grantCommand(c *console) *cobra.Command {
	var name, region, role, prefix string
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "grant --cluster NAME",
		Short: "Give the eks function its rights in a cluster",
		Long: `Give the eks function's role rights on three ConfigMaps in kube-system, and on
nothing else. Run it once for each cluster, with the AWS credentials of one of the
cluster's administrators. It works in every authentication mode.

A row replaces the rights that the cluster's creator has without one. So if the role
created the cluster, run this as that role, which keeps it an administrator.`,
		Example: "  stackhand grant --cluster prod\n  stackhand grant --cluster prod --dry-run > rbac.yaml",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if role != "" && !props.RoleARN.Matches(role) {
				return fmt.Errorf("--role-arn: %q is not the ARN of a role", role)
			}
			if dryRun {
				return c.showManifests(cmp.Or(role, "the role "+prefix+"-eks-"+cmp.Or(region, "REGION")))
			}
			k, err := openCluster(cmd.Context(), name, region)
			if err != nil {
				return err
			}
			defer k.Close()
			role = cmp.Or(role, functionRole(k, prefix))
			where, err := grant.Grant(cmd.Context(), k, role)
			if err != nil {
				return err
			}
			c.result(struct{ Cluster, RoleArn, Group, MappedBy string }{name, role, awsauth.FunctionGroup, where})
			c.printf("In %s, %s is in the group %s through %s.\n", name, role, awsauth.FunctionGroup, where)
			c.printf("The group has rights on the ConfigMaps %s, %s and %s.\n", awsauth.Name, awsauth.LastHandledName, awsauth.BackupName)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&name, "cluster", "", "the cluster's name")
	flags.StringVar(&region, "region", "", "the cluster's Region; by default your profile's")
	flags.StringVar(&prefix, "prefix", "stackhand", "the Prefix that Stackhand was installed with")
	flags.StringVar(&role, "role-arn", "", "the role to grant to, if it is not the function's: that of AssumeRoleArn")
	flags.BoolVar(&dryRun, "dry-run", false, "print the manifests, and make no call")
	return cmd
}

func (c *console) showManifests(role string) error {
	c.result(struct{ Manifests []grant.Manifest }{grant.Manifests()})
	c.printf("# Besides applying these, stackhand grant puts %s\n# in the group %s, by a row of aws-auth or an access entry.\n", plain(role), awsauth.FunctionGroup)
	for _, m := range grant.Manifests() {
		text, err := yaml.Marshal(m)
		if err != nil {
			return err
		}
		c.printf("---\n%s", text)
	}
	return nil
}

// openCluster reaches a cluster with the user's own credentials.
func openCluster(ctx context.Context, name, region string) (*cluster.Cluster, error) {
	if name == "" {
		return nil, errors.New("--cluster NAME is required")
	}
	if !cluster.Name.Matches(name) {
		return nil, fmt.Errorf("--cluster: %q is not a cluster's name", name)
	}
	env, err := userEnv(ctx, region)
	if err != nil {
		return nil, err
	}
	k, err := cluster.Open(ctx, env, cluster.Address{Name: name})
	if err == nil {
		k.CallerIsPerson = true
	}
	return k, err
}

// readAWSAuth reads a saved aws-auth.
func (c *console) readAWSAuth(path string) (awsauth.File, error) {
	source, err := c.read(path)
	if err != nil {
		return awsauth.File{}, err
	}
	doc, err := awsauth.ParseFile(source)
	if err != nil {
		return doc, fmt.Errorf("%s: %w", path, err)
	}
	return doc, nil
}
