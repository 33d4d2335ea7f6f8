package eks

import (
	"path"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

func clusterAdminPolicy(req *core.Request) string {
	return "arn:" + req.Options.Partition + ":eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"
}

func (s *Service) associateAccessPolicy(
	req *core.Request, in *sdk.AssociateAccessPolicyInput,
) (*sdk.AssociateAccessPolicyOutput, error) {
	e, err := s.findEntry(req.Region, in.ClusterName, in.PrincipalArn)
	if err != nil {
		return nil, err
	}
	policyARN := aws.ToString(in.PolicyArn)
	scope := core.Value(in.AccessScope)
	namespaced := scope.Type == types.AccessScopeTypeNamespace
	hasNamespaces := len(scope.Namespaces) > 0
	switch {
	case *e.Type != standardEntry:
		return nil, invalidParameter("This operation can only be performed on Access Entries with a type of STANDARD.")
	case path.Dir(policyARN) != path.Dir(clusterAdminPolicy(req)):
		return nil, resourceNotFound("The specified policyArn could not be found.")
	case namespaced != hasNamespaces:
		return nil, invalidParameter("Namespaces go with the scope namespace, and only with it.")
	}
	_, associated := e.policies[policyARN]
	if !associated && !req.Admin && req.Options.Lag > 0 {
		e.adminSince = req.Now.Add(req.Options.Lag)
	}
	e.policies[policyARN] = scope
	return &sdk.AssociateAccessPolicyOutput{}, nil
}

func (s *Service) disassociateAccessPolicy(
	req *core.Request, in *sdk.DisassociateAccessPolicyInput,
) (*sdk.DisassociateAccessPolicyOutput, error) {
	e, err := s.findEntry(req.Region, in.ClusterName, in.PrincipalArn)
	if err != nil {
		return nil, err
	}
	delete(e.policies, aws.ToString(in.PolicyArn))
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
	for _, policyARN := range core.SortedKeys(e.policies) {
		scope := e.policies[policyARN]
		policies = append(policies, types.AssociatedAccessPolicy{PolicyArn: &policyARN, AccessScope: &scope})
	}
	page, next, err := core.Page(req, policies, in.NextToken, in.MaxResults, pages)
	return &sdk.ListAssociatedAccessPoliciesOutput{AssociatedAccessPolicies: page, NextToken: next}, err
}
