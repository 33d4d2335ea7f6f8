package accessentry

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

func (c Client) policyARN(name string) *string {
	return new("arn:" + c.Partition + ":eks::aws:cluster-access-policy/" + name)
}

func (c Client) associateAll(ctx context.Context, e *Entry, policies awsauth.AccessPolicies) error {
	for _, policy := range policies {
		if err := c.associate(ctx, e, policy); err != nil {
			return err
		}
	}
	return nil
}

// associate adds a policy, or replaces its scope.
func (c Client) associate(ctx context.Context, e *Entry, policy awsauth.AccessPolicy) error {
	scope := &types.AccessScope{Type: types.AccessScopeTypeNamespace, Namespaces: policy.Namespaces}
	if policy.ClusterWide() {
		scope = &types.AccessScope{Type: types.AccessScopeTypeCluster}
	}
	err := retry.For(ctx, c.Lag(), func() error {
		_, err := c.EKS.AssociateAccessPolicy(ctx, &eks.AssociateAccessPolicyInput{
			ClusterName:  &c.Name,
			PrincipalArn: &e.ARN,
			PolicyArn:    c.policyARN(policy.Name),
			AccessScope:  scope,
		})
		return retry.AgainOn(err, cluster.NotFound) // a new entry takes some seconds to be found
	})
	// EKS has one code for a missing entry and a missing policy. Only the first is worth another round.
	if awserr.HasCode(err, cluster.NotFound) && policy.Name != AdminPolicy && c.exists(ctx, e) {
		return fmt.Errorf("EKS does not find the access policy %s; aws eks list-access-policies lists those that it has",
			policy.Name)
	}
	return err
}

func (c Client) exists(ctx context.Context, e *Entry) bool {
	_, err := c.EKS.DescribeAccessEntry(ctx, &eks.DescribeAccessEntryInput{ClusterName: &c.Name, PrincipalArn: &e.ARN})
	return err == nil
}

func (c Client) disassociateAll(ctx context.Context, e *Entry, policies awsauth.AccessPolicies) error {
	for _, policy := range policies {
		_, err := c.EKS.DisassociateAccessPolicy(ctx, &eks.DisassociateAccessPolicyInput{
			ClusterName:  &c.Name,
			PrincipalArn: &e.ARN,
			PolicyArn:    c.policyARN(policy.Name),
		})
		if awserr.Ignore(err, cluster.NotFound) != nil {
			return err
		}
	}
	return nil
}

// awaitEffect lets the calls that gave access take effect, if any did, before access is taken away.
// EKS needs some seconds for that, and does not show when it is done.
func (c Client) awaitEffect(ctx context.Context, gaveAccess bool) error {
	const longest = 5 * time.Second
	if !gaveAccess {
		return nil
	}
	select {
	case <-time.After(min(c.Lag(), longest)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
