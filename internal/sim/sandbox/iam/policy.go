package iam

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

type managedPolicy struct {
	types.Policy
	versions    []policyVersion // newest first
	lastVersion int             // numbers are not reused
}

func (s *Service) savePolicy(req *core.Request, p managedPolicy) {
	next := s.Latest()
	next.policies = core.With(next.policies, strings.ToLower(*p.PolicyName), p)
	s.history.Write(req, next)
}

// changePolicy hands a copy of a policy to change, and saves it unless that fails.
func (s *Service) changePolicy(req *core.Request, policyARN *string, change func(*managedPolicy) error) error {
	p, err := s.Latest().policy(policyARN)
	if err != nil {
		return err
	}
	if err := change(&p); err != nil {
		return err
	}
	s.savePolicy(req, p)
	return nil
}

func (s *Service) createPolicy(req *core.Request, in *sdk.CreatePolicyInput) (*sdk.CreatePolicyOutput, error) {
	name := aws.ToString(in.PolicyName)
	policyPath := pathOrRoot(in.Path)
	policyARN, err := policyKind.newARN(req, policyPath, name)
	if err != nil {
		return nil, err
	}
	p := managedPolicy{Policy: types.Policy{
		PolicyName:   in.PolicyName,
		Arn:          &policyARN,
		Path:         &policyPath,
		PolicyId:     policyKind.newID(req),
		Description:  core.NilIfZero(aws.ToString(in.Description)),
		CreateDate:   &req.Now,
		IsAttachable: true,
	}}
	p.Tags, err = withTags(nil, in.Tags)
	if err != nil {
		return nil, err
	}
	first, err := p.addVersion(aws.ToString(in.PolicyDocument), req.Now)
	if err != nil {
		return nil, err
	}
	p.DefaultVersionId = &first.id
	if _, exists := s.Latest().policies[strings.ToLower(name)]; exists {
		return nil, conflict("EntityAlreadyExists",
			"A policy called %s already exists. Duplicate names are not allowed.", name)
	}
	s.savePolicy(req, p)
	p.Description = nil // only GetPolicy returns it
	return &sdk.CreatePolicyOutput{Policy: &p.Policy}, nil
}

func (s *Service) getPolicy(req *core.Request, in *sdk.GetPolicyInput) (*sdk.GetPolicyOutput, error) {
	p, err := s.Read(req).policy(in.PolicyArn)
	if err != nil {
		return nil, err
	}
	return &sdk.GetPolicyOutput{Policy: &p.Policy}, nil
}

func (s *Service) listPolicies(req *core.Request, in *sdk.ListPoliciesInput) (*sdk.ListPoliciesOutput, error) {
	page, marker, err := core.Page(req, core.SortedValues(s.Read(req).policies), in.Marker, in.MaxItems, pages)
	if err != nil {
		return nil, err
	}
	out := &sdk.ListPoliciesOutput{Marker: marker, IsTruncated: marker != nil}
	for _, p := range page {
		// A listing lacks these.
		p.Tags = nil
		p.Description = nil
		out.Policies = append(out.Policies, p.Policy)
	}
	return out, nil
}

func (s *Service) deletePolicy(req *core.Request, in *sdk.DeletePolicyInput) (*sdk.DeletePolicyOutput, error) {
	next := s.Latest()
	p, err := next.policy(in.PolicyArn)
	switch {
	case err != nil:
		return nil, err
	case len(next.rolesUsing(*p.Arn)) > 0:
		return nil, conflict("DeleteConflict", "Cannot delete a policy attached to entities.")
	case len(p.versions) > 1:
		return nil, conflict("DeleteConflict",
			"This policy has more than one version. Before you delete a policy, you must delete the policy's versions.")
	}
	next.policies = core.Without(next.policies, strings.ToLower(*p.PolicyName))
	s.history.Write(req, next)
	return &sdk.DeletePolicyOutput{}, nil
}

func (s *Service) tagPolicy(req *core.Request, in *sdk.TagPolicyInput) (*sdk.TagPolicyOutput, error) {
	err := s.changePolicy(req, in.PolicyArn, func(p *managedPolicy) (err error) {
		p.Tags, err = withTags(p.Tags, in.Tags)
		return err
	})
	return &sdk.TagPolicyOutput{}, err
}

func (s *Service) untagPolicy(req *core.Request, in *sdk.UntagPolicyInput) (*sdk.UntagPolicyOutput, error) {
	err := s.changePolicy(req, in.PolicyArn, func(p *managedPolicy) error {
		p.Tags = withoutTags(p.Tags, in.TagKeys)
		return nil
	})
	return &sdk.UntagPolicyOutput{}, err
}

func (s *Service) listEntitiesForPolicy(
	req *core.Request, in *sdk.ListEntitiesForPolicyInput,
) (*sdk.ListEntitiesForPolicyOutput, error) {
	visible := s.Read(req)
	p, err := visible.policy(in.PolicyArn)
	if err != nil {
		return nil, err
	}
	page, marker, err := core.Page(req, visible.rolesUsing(*p.Arn), in.Marker, in.MaxItems, pages)
	return &sdk.ListEntitiesForPolicyOutput{PolicyRoles: page, Marker: marker, IsTruncated: marker != nil}, err
}
