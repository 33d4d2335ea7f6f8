package eks

import (
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

// association is a policy of an entry.
type association struct {
	Policy
	associatedAt time.Time
	worksFrom    time.Time // a new policy takes some seconds to work
}

func policyPrefix(req *core.Request) string {
	return "arn:" + req.Options.Partition + ":eks::aws:cluster-access-policy/"
}

// policyName is empty if the ARN is not that of an access policy in the cluster's partition.
func policyName(req *core.Request, policyARN *string) string {
	name, isPolicy := strings.CutPrefix(aws.ToString(policyARN), policyPrefix(req))
	if !isPolicy {
		return ""
	}
	return name
}

func (a association) describe(req *core.Request) types.AssociatedAccessPolicy {
	scope := types.AccessScope{Type: types.AccessScopeTypeCluster, Namespaces: []string{}}
	if a.Namespaces != nil {
		scope = types.AccessScope{Type: types.AccessScopeTypeNamespace, Namespaces: a.Namespaces}
	}
	return types.AssociatedAccessPolicy{
		PolicyArn:    new(policyPrefix(req) + a.Name),
		AccessScope:  &scope,
		AssociatedAt: &a.associatedAt,
	}
}

// namespacesOf is nil for the whole cluster.
func namespacesOf(scope types.AccessScope) ([]string, error) {
	switch {
	case scope.Type == types.AccessScopeTypeCluster && len(scope.Namespaces) == 0:
		return nil, nil
	case scope.Type == types.AccessScopeTypeNamespace && len(scope.Namespaces) > 0:
		return scope.Namespaces, nil
	}
	return nil, invalidParameter("The scope must be cluster with no namespaces, or namespace with some.")
}

// associateAccessPolicy replaces the scope of a policy that the entry has already.
func (s *Service) associateAccessPolicy(
	req *core.Request, in *sdk.AssociateAccessPolicyInput,
) (*sdk.AssociateAccessPolicyOutput, error) {
	e, err := s.findEntry(req.Region, in.ClusterName, in.PrincipalArn)
	if err != nil {
		return nil, err
	}
	name := policyName(req, in.PolicyArn)
	takesPolicy := *e.Type == standardEntry || (*e.Type == ec2Entry && name == autoNodePolicy)
	if !takesPolicy {
		return nil, invalidParameter("This operation can only be performed on Access Entries with a type of STANDARD.")
	}
	if !s.clusters[req.Region][*in.ClusterName].Offers(name) {
		return nil, resourceNotFound("The specified policyArn could not be found.")
	}
	namespaces, err := namespacesOf(core.Value(in.AccessScope))
	if err != nil {
		return nil, err
	}

	associated, exists := e.policies[name]
	if !exists {
		associated.associatedAt = req.Now
	}
	if !exists && !req.Admin {
		associated.worksFrom = req.Now.Add(req.Options.Lag)
	}
	associated.Policy = Policy{Name: name, Namespaces: namespaces}
	e.policies[name] = associated
	return &sdk.AssociateAccessPolicyOutput{
		ClusterName:            in.ClusterName,
		PrincipalArn:           in.PrincipalArn,
		AssociatedAccessPolicy: new(associated.describe(req)),
	}, nil
}

func (s *Service) disassociateAccessPolicy(
	req *core.Request, in *sdk.DisassociateAccessPolicyInput,
) (*sdk.DisassociateAccessPolicyOutput, error) {
	e, err := s.findEntry(req.Region, in.ClusterName, in.PrincipalArn)
	if err != nil {
		return nil, err
	}
	delete(e.policies, policyName(req, in.PolicyArn))
	return &sdk.DisassociateAccessPolicyOutput{}, nil
}

func (s *Service) listAssociatedAccessPolicies(
	req *core.Request, in *sdk.ListAssociatedAccessPoliciesInput,
) (*sdk.ListAssociatedAccessPoliciesOutput, error) {
	e, err := s.findEntry(req.Region, in.ClusterName, in.PrincipalArn)
	if err != nil {
		return nil, err
	}
	var policies []types.AssociatedAccessPolicy
	for _, associated := range core.SortedValues(e.policies) {
		policies = append(policies, associated.describe(req))
	}
	page, next, err := core.Page(req, policies, in.NextToken, in.MaxResults, pages)
	return &sdk.ListAssociatedAccessPoliciesOutput{AssociatedAccessPolicies: page, NextToken: next}, err
}
