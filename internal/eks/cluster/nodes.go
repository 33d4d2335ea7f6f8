package cluster

import (
	"context"
	"fmt"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awserr"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/stackhand/stackhand/internal/base/pages"
	"github.com/stackhand/stackhand/internal/base/together"
)

// The types of access entry.
const (
	Standard = "STANDARD"
	Linux    = "EC2_LINUX"
	Windows  = "EC2_WINDOWS"
	Fargate  = "FARGATE_LINUX"
	Hybrid   = "HYBRID_LINUX"
)

// NodeRole is the role of a managed node group or a Fargate profile.
type NodeRole struct {
	ARN    string
	Type   string // of the entry that EKS makes for it
	UsedBy string
}

// NodeRoles lists the roles that EKS itself runs nodes with.
func (c *Cluster) NodeRoles(ctx context.Context) ([]NodeRole, error) {
	var groups, profiles []string
	err := together.Do(ctx,
		func() (err error) {
			groups, err = pages.All(ctx, eks.NewListNodegroupsPaginator(c.EKS, &eks.ListNodegroupsInput{ClusterName: &c.Name}),
				func(page *eks.ListNodegroupsOutput) []string { return page.Nodegroups })
			return err
		},
		func() (err error) {
			profiles, err = pages.All(ctx, eks.NewListFargateProfilesPaginator(c.EKS, &eks.ListFargateProfilesInput{ClusterName: &c.Name}),
				func(page *eks.ListFargateProfilesOutput) []string { return page.FargateProfileNames })
			return err
		},
	)
	roles := make([]NodeRole, len(groups)+len(profiles))
	if err == nil {
		err = together.Each(ctx, 8, append(groups, profiles...), func(i int, name string) (err error) {
			if i < len(groups) {
				roles[i], err = c.nodeGroupRole(ctx, name)
			} else {
				roles[i], err = c.fargateRole(ctx, name)
			}
			return awserr.Ignore(err, NotFound)
		})
	}
	if err != nil {
		return nil, fmt.Errorf("list the node groups and Fargate profiles: %w", err)
	}
	return roles, nil
}

func (c *Cluster) nodeGroupRole(ctx context.Context, name string) (NodeRole, error) {
	out, err := c.EKS.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &c.Name, NodegroupName: &name})
	if err != nil {
		return NodeRole{}, err
	}
	role := NodeRole{aws.ToString(out.Nodegroup.NodeRole), Linux, "the node group " + name}
	if strings.HasPrefix(string(out.Nodegroup.AmiType), "WINDOWS") { // a custom Windows AMI gets a Linux entry
		role.Type = Windows
	}
	return role, nil
}

func (c *Cluster) fargateRole(ctx context.Context, name string) (NodeRole, error) {
	out, err := c.EKS.DescribeFargateProfile(ctx, &eks.DescribeFargateProfileInput{ClusterName: &c.Name, FargateProfileName: &name})
	if err != nil {
		return NodeRole{}, err
	}
	return NodeRole{aws.ToString(out.FargateProfile.PodExecutionRoleArn), Fargate, "the Fargate profile " + name}, nil
}
