package iam

import (
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

const policyVersionQuota = 5

type policyVersion struct {
	id       string
	document string
	created  time.Time
}

func (p *managedPolicy) addVersion(document string, now time.Time) (policyVersion, error) {
	if _, err := parseDocument(document, permissionsPolicy); err != nil {
		return policyVersion{}, err
	}
	if len(p.versions) >= policyVersionQuota {
		return policyVersion{}, conflict("LimitExceeded", "A managed policy can have up to 5 versions. "+
			"Before you create a new version, you must delete an existing version.")
	}
	p.lastVersion++
	added := policyVersion{id: fmt.Sprintf("v%d", p.lastVersion), document: document, created: now.Truncate(time.Second)}
	p.versions = append([]policyVersion{added}, p.versions...)
	return added, nil
}

func (p *managedPolicy) versionIndex(id *string) (int, error) {
	i := slices.IndexFunc(p.versions, func(v policyVersion) bool { return v.id == aws.ToString(id) })
	if i < 0 {
		return 0, noSuchEntity("Policy version %s does not exist or is not attachable.", aws.ToString(id))
	}
	return i, nil
}

// summarize is a version as IAM returns it, without the document.
func (p *managedPolicy) summarize(v policyVersion) types.PolicyVersion {
	return types.PolicyVersion{VersionId: &v.id, CreateDate: &v.created, IsDefaultVersion: v.id == *p.DefaultVersionId}
}

func (s *Service) createPolicyVersion(
	req *core.Request, in *sdk.CreatePolicyVersionInput,
) (*sdk.CreatePolicyVersionOutput, error) {
	p, err := s.Latest().policy(in.PolicyArn)
	if err != nil {
		return nil, err
	}
	added, err := p.addVersion(aws.ToString(in.PolicyDocument), req.Now)
	if err != nil {
		return nil, err
	}
	if in.SetAsDefault {
		p.DefaultVersionId = &added.id
	}
	s.savePolicy(req, p)
	return &sdk.CreatePolicyVersionOutput{PolicyVersion: new(p.summarize(added))}, nil
}

func (s *Service) getPolicyVersion(
	req *core.Request, in *sdk.GetPolicyVersionInput,
) (*sdk.GetPolicyVersionOutput, error) {
	p, err := s.Read(req).policy(in.PolicyArn)
	if err != nil {
		return nil, err
	}
	i, err := p.versionIndex(in.VersionId)
	if err != nil {
		return nil, err
	}
	version := p.summarize(p.versions[i])
	version.Document = percentEncode(p.versions[i].document)
	return &sdk.GetPolicyVersionOutput{PolicyVersion: &version}, nil
}

func (s *Service) listPolicyVersions(
	req *core.Request, in *sdk.ListPolicyVersionsInput,
) (*sdk.ListPolicyVersionsOutput, error) {
	p, err := s.Read(req).policy(in.PolicyArn)
	if err != nil {
		return nil, err
	}
	page, marker, err := core.Page(req, p.versions, in.Marker, in.MaxItems, pages)
	if err != nil {
		return nil, err
	}
	out := &sdk.ListPolicyVersionsOutput{Marker: marker, IsTruncated: marker != nil}
	for _, version := range page {
		out.Versions = append(out.Versions, p.summarize(version))
	}
	return out, nil
}

func (s *Service) deletePolicyVersion(
	req *core.Request, in *sdk.DeletePolicyVersionInput,
) (*sdk.DeletePolicyVersionOutput, error) {
	err := s.changePolicy(req, in.PolicyArn, func(p *managedPolicy) error {
		i, err := p.versionIndex(in.VersionId)
		if err != nil {
			return err
		}
		if *in.VersionId == *p.DefaultVersionId {
			return conflict("DeleteConflict", "Cannot delete the default version of a policy.")
		}
		p.versions = slices.Delete(slices.Clone(p.versions), i, i+1)
		return nil
	})
	return &sdk.DeletePolicyVersionOutput{}, err
}
