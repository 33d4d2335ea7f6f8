package iam

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

// checkAttachable accepts every policy that AWS manages, as the sandbox has no list of them.
func (s *Service) checkAttachable(req *core.Request, policyARN string) error {
	if strings.HasPrefix(policyARN, "arn:"+req.Options.Partition+":iam::aws:policy/") {
		return nil
	}
	if _, err := s.Latest().policy(&policyARN); err != nil {
		return noSuchEntity("Policy %s does not exist or is not attachable.", policyARN)
	}
	return nil
}

// setBoundary removes the boundary if there is no ARN.
func (s *Service) setBoundary(req *core.Request, r *role, policyARN *string) error {
	if policyARN == nil {
		r.PermissionsBoundary = nil
		return nil
	}
	if err := s.checkAttachable(req, *policyARN); err != nil {
		return err
	}
	r.PermissionsBoundary = &types.AttachedPermissionsBoundary{
		PermissionsBoundaryArn:  policyARN,
		PermissionsBoundaryType: "Policy",
	}
	return nil
}

func (s *Service) putRolePermissionsBoundary(
	req *core.Request, in *sdk.PutRolePermissionsBoundaryInput,
) (*sdk.PutRolePermissionsBoundaryOutput, error) {
	err := s.changeRole(req, in.RoleName, func(r *role) error {
		return s.setBoundary(req, r, in.PermissionsBoundary)
	})
	return &sdk.PutRolePermissionsBoundaryOutput{}, err
}

func (s *Service) deleteRolePermissionsBoundary(
	req *core.Request, in *sdk.DeleteRolePermissionsBoundaryInput,
) (*sdk.DeleteRolePermissionsBoundaryOutput, error) {
	err := s.changeRole(req, in.RoleName, func(r *role) error {
		if r.PermissionsBoundary == nil {
			return noSuchEntity("The role %s has no permissions boundary.", *in.RoleName)
		}
		r.PermissionsBoundary = nil
		return nil
	})
	return &sdk.DeleteRolePermissionsBoundaryOutput{}, err
}

func (s *Service) attachRolePolicy(
	req *core.Request, in *sdk.AttachRolePolicyInput,
) (*sdk.AttachRolePolicyOutput, error) {
	policyARN := aws.ToString(in.PolicyArn)
	err := s.changeRole(req, in.RoleName, func(r *role) error {
		if err := s.checkAttachable(req, policyARN); err != nil {
			return err
		}
		if slices.Contains(r.attached, policyARN) {
			return nil
		}
		if len(r.attached) >= req.Options.AttachmentQuota {
			return conflict("LimitExceeded", "Cannot exceed quota for PoliciesPerRole: %d", req.Options.AttachmentQuota)
		}
		r.attached = append(slices.Clone(r.attached), policyARN)
		return nil
	})
	return &sdk.AttachRolePolicyOutput{}, err
}

func (s *Service) detachRolePolicy(
	req *core.Request, in *sdk.DetachRolePolicyInput,
) (*sdk.DetachRolePolicyOutput, error) {
	policyARN := aws.ToString(in.PolicyArn)
	err := s.changeRole(req, in.RoleName, func(r *role) error {
		i := slices.Index(r.attached, policyARN)
		if i < 0 {
			return noSuchEntity("Policy %s was not found.", policyARN)
		}
		r.attached = slices.Delete(slices.Clone(r.attached), i, i+1)
		return nil
	})
	return &sdk.DetachRolePolicyOutput{}, err
}

func (s *Service) listAttachedRolePolicies(
	req *core.Request, in *sdk.ListAttachedRolePoliciesInput,
) (*sdk.ListAttachedRolePoliciesOutput, error) {
	r, err := s.Read(req).role(in.RoleName)
	if err != nil {
		return nil, err
	}
	page, marker, err := core.Page(req, r.attached, in.Marker, in.MaxItems, pages)
	if err != nil {
		return nil, err
	}
	out := &sdk.ListAttachedRolePoliciesOutput{Marker: marker, IsTruncated: marker != nil}
	for _, policyARN := range page {
		attached := types.AttachedPolicy{PolicyArn: &policyARN, PolicyName: new(path.Base(policyARN))}
		out.AttachedPolicies = append(out.AttachedPolicies, attached)
	}
	return out, nil
}

func (s *Service) putRolePolicy(req *core.Request, in *sdk.PutRolePolicyInput) (*sdk.PutRolePolicyOutput, error) {
	err := s.changeRole(req, in.RoleName, func(r *role) error {
		if _, err := parseDocument(aws.ToString(in.PolicyDocument), permissionsPolicy); err != nil {
			return err
		}
		r.inline = slices.Compact(append(slices.Clone(r.inline), aws.ToString(in.PolicyName)))
		documents := map[string]string{}
		maps.Copy(documents, r.inlineDocuments)
		documents[aws.ToString(in.PolicyName)] = aws.ToString(in.PolicyDocument)
		r.inlineDocuments = documents
		return nil
	})
	return &sdk.PutRolePolicyOutput{}, err
}

func (s *Service) getRolePolicy(req *core.Request, in *sdk.GetRolePolicyInput) (*sdk.GetRolePolicyOutput, error) {
	r, err := s.Read(req).role(in.RoleName)
	if err != nil {
		return nil, err
	}
	name := aws.ToString(in.PolicyName)
	document, there := r.inlineDocuments[name]
	if !there {
		return nil, noSuchEntity("The role policy with name %s cannot be found.", name)
	}
	return &sdk.GetRolePolicyOutput{RoleName: r.RoleName, PolicyName: &name, PolicyDocument: percentEncode(document)}, nil
}

func (s *Service) listRolePolicies(
	req *core.Request, in *sdk.ListRolePoliciesInput,
) (*sdk.ListRolePoliciesOutput, error) {
	r, err := s.Read(req).role(in.RoleName)
	if err != nil {
		return nil, err
	}
	page, marker, err := core.Page(req, r.inline, in.Marker, in.MaxItems, pages)
	return &sdk.ListRolePoliciesOutput{PolicyNames: page, Marker: marker, IsTruncated: marker != nil}, err
}

func (s *Service) addRoleToInstanceProfile(
	req *core.Request, in *sdk.AddRoleToInstanceProfileInput,
) (*sdk.AddRoleToInstanceProfileOutput, error) {
	err := s.changeRole(req, in.RoleName, func(r *role) error {
		r.profiles = append(slices.Clone(r.profiles), aws.ToString(in.InstanceProfileName))
		return nil
	})
	return &sdk.AddRoleToInstanceProfileOutput{}, err
}

func (s *Service) listInstanceProfilesForRole(
	req *core.Request, in *sdk.ListInstanceProfilesForRoleInput,
) (*sdk.ListInstanceProfilesForRoleOutput, error) {
	r, err := s.Read(req).role(in.RoleName)
	if err != nil {
		return nil, err
	}
	page, marker, err := core.Page(req, r.profiles, in.Marker, in.MaxItems, pages)
	if err != nil {
		return nil, err
	}
	out := &sdk.ListInstanceProfilesForRoleOutput{Marker: marker, IsTruncated: marker != nil}
	for _, name := range page {
		out.InstanceProfiles = append(out.InstanceProfiles, types.InstanceProfile{InstanceProfileName: &name})
	}
	return out, nil
}
