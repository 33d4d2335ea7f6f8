package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/stackhand/stackhand/internal/base/awserr"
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
	EC2      = "EC2" // Auto Mode's nodes, and others that are named by instance id
)

// NodeRole is the role of a managed node group or a Fargate profile.
type NodeRole struct {
	ARN    string
	Type   string // of the entry that EKS makes for it
	UsedBy string
}

// NodeRoles lists the roles that EKS itself runs nodes with. A node group or a
// profile that is deleted meanwhile leaves a NodeRole with no ARN.
func (c *Cluster) NodeRoles(ctx context.Context) ([]NodeRole, error) {
	const (
		maxConcurrent = 8
		failure       = "list the node groups and Fargate profiles: %w"
	)
	groups, profiles, err := c.listNodeGroupsAndProfiles(ctx)
	if err != nil {
		return nil, fmt.Errorf(failure, err)
	}
	names := slices.Concat(groups, profiles)
	roles := make([]NodeRole, len(names))
	err = together.Each(ctx, maxConcurrent, names, func(i int, name string) (err error) {
		if i < len(groups) {
			roles[i], err = c.nodeGroupRole(ctx, name)
		} else {
			roles[i], err = c.fargateRole(ctx, name)
		}
		return awserr.Ignore(err, NotFound)
	})
	if err != nil {
		return nil, fmt.Errorf(failure, err)
	}
	return roles, nil
}

func (c *Cluster) listNodeGroupsAndProfiles(ctx context.Context) (groups, profiles []string, err error) {
	err = together.Do(ctx,
		func() (err error) {
			pager := eks.NewListNodegroupsPaginator(c.EKS, &eks.ListNodegroupsInput{ClusterName: &c.Name})
			groups, err = pages.All(ctx, pager, func(page *eks.ListNodegroupsOutput) []string { return page.Nodegroups })
			return err
		},
		func() (err error) {
			pager := eks.NewListFargateProfilesPaginator(c.EKS, &eks.ListFargateProfilesInput{ClusterName: &c.Name})
			profiles, err = pages.All(ctx, pager, func(page *eks.ListFargateProfilesOutput) []string {
				return page.FargateProfileNames
			})
			return err
		},
	)
	return groups, profiles, err
}

func (c *Cluster) nodeGroupRole(ctx context.Context, name string) (NodeRole, error) {
	out, err := c.EKS.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &c.Name, NodegroupName: &name})
	if err != nil {
		return NodeRole{}, err
	}
	role := NodeRole{ARN: aws.ToString(out.Nodegroup.NodeRole), Type: Linux, UsedBy: "the node group " + name}
	if strings.HasPrefix(string(out.Nodegroup.AmiType), "WINDOWS") { // a custom Windows AMI gets a Linux entry
		role.Type = Windows
	}
	return role, nil
}

func (c *Cluster) fargateRole(ctx context.Context, name string) (NodeRole, error) {
	in := &eks.DescribeFargateProfileInput{ClusterName: &c.Name, FargateProfileName: &name}
	out, err := c.EKS.DescribeFargateProfile(ctx, in)
	if err != nil {
		return NodeRole{}, err
	}
	roleARN := aws.ToString(out.FargateProfile.PodExecutionRoleArn)
	return NodeRole{ARN: roleARN, Type: Fargate, UsedBy: "the Fargate profile " + name}, nil
}
