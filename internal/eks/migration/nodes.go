package migration

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/stackhand/stackhand/internal/base/pages"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

var errEitherType = errors.New("the cluster has remote networks, so these may be hybrid nodes or EC2 nodes " +
	"named by instance id; give the Type " + cluster.Hybrid + " or " + cluster.EC2 + " in Overrides")

// namedBySession reports whether a type is one of the two that have the same row in aws-auth.
func namedBySession(entryType string) bool {
	return entryType == cluster.EC2 || entryType == cluster.Hybrid
}

// overridesSessionType reports whether Overrides gives a principal one of those two types.
func (r *reporter) overridesSessionType(key string) bool {
	return namedBySession(accessentry.NodeType(r.options.Overrides[key]))
}

// typeOfSessionNodes chooses the type for a row whose nodes are named by their session.
func (f Facts) typeOfSessionNodes(key string) (string, error) {
	_, ofEKS := f.entryOfEKS(key)
	switch {
	case ofEKS != nil && ofEKS.Type == cluster.Fargate: // its row lacks system:node-proxier
		return cluster.Fargate, nil
	case ofEKS != nil, !f.RemoteNetworks:
		return cluster.EC2, nil
	case f.TypesByTrust[key] != "":
		return f.TypesByTrust[key], nil
	}
	return "", errEitherType
}

// readTypesByTrust finds the roles that only EC2 nodes, or only hybrid nodes, can assume.
func readTypesByTrust(ctx context.Context, c *cluster.Cluster) (map[string]string, error) {
	paginator := iam.NewListRolesPaginator(iam.NewFromConfig(c.AWS), &iam.ListRolesInput{MaxItems: new(int32(1000))})
	roles, err := pages.All(ctx, paginator, func(page *iam.ListRolesOutput) []types.Role { return page.Roles })
	if err != nil {
		return nil, fmt.Errorf("list the trust policies of the account's roles: %w", err)
	}
	byKey := map[string]string{}
	for _, role := range roles {
		if entryType := typeByTrust(aws.ToString(role.AssumeRolePolicyDocument)); entryType != "" {
			byKey[awsauth.KeyOf(aws.ToString(role.Arn))] = entryType
		}
	}
	return byKey, nil
}

// typeByTrust is empty unless a trust policy names the services of just one kind of node.
// Any mention counts, so that an intricate policy leads to a question. URL encoding leaves these names as they are.
func typeByTrust(trustPolicy string) string {
	namesEC2 := strings.Contains(trustPolicy, "ec2.amazonaws.com")
	namesHybrid := strings.Contains(trustPolicy, "ssm.amazonaws.com") ||
		strings.Contains(trustPolicy, "rolesanywhere.amazonaws.com")
	switch {
	case namesEC2 == namesHybrid:
		return ""
	case namesEC2:
		return cluster.EC2
	}
	return cluster.Hybrid
}

// warnOfHybridEntries names the hybrid entries of a cluster that can have no hybrid nodes.
func (r *reporter) warnOfHybridEntries() {
	if r.Principals == nil || r.RemoteNetworks {
		return
	}
	for _, line := range r.report.Lines {
		if line.entry != nil && line.entry.Type == cluster.Hybrid {
			r.warn("the entry of %s is of type %s, but the cluster has no remote networks; "+
				"EC2 nodes named by instance id take the type %s", line.Principal, cluster.Hybrid, cluster.EC2)
		}
	}
}

// entryOfEKS is the entry that EKS makes for a node group or a Fargate profile.
// Of several that share a role, it is the one that gives least.
func (f Facts) entryOfEKS(key string) (user cluster.NodeRole, made *accessentry.Entry) {
	for _, node := range f.NodeRoles {
		if awsauth.KeyOf(node.ARN) != key {
			continue
		}
		if made == nil || node.Type == cluster.Linux {
			user = node
			made = &accessentry.Entry{ARN: node.ARN, Type: node.Type, Username: awsauth.NodeMapping("", node.Type).Username}
		}
	}
	return user, made
}
