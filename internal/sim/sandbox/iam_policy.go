package sandbox

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
)

type policy struct {
	types.Policy
	versions []policyVersion // newest first
	made     int             // versions ever made; ids are not reused
}

type policyVersion struct {
	id, document string
	created      time.Time
}

const policyVersionQuota = 5

func (s iamState) policy(arn *string) (policy, error) {
	p, ok := s.policies[strings.ToLower(path.Base(val(arn)))]
	if !ok || *p.Arn != *arn {
		return policy{}, noSuchEntity("Policy %s was not found.", val(arn))
	}
	return p, nil
}

// attachable accepts every policy that AWS manages, as the sandbox has no list of them.
func (c *call) attachable(arn string) error {
	if _, err := c.iam.latest().policy(&arn); err != nil && !strings.HasPrefix(arn, "arn:"+c.opts.Partition+":iam::aws:policy/") {
		return noSuchEntity("Policy %s does not exist or is not attachable.", arn)
	}
	return nil
}

// usersOf returns the roles that have the policy attached, and those that it bounds.
func (s iamState) usersOf(arn string) (attached, bounded []types.PolicyRole) {
	for _, r := range sortedValues(s.roles) {
		if slices.Contains(r.attached, arn) {
			attached = append(attached, types.PolicyRole{RoleName: r.RoleName, RoleId: r.RoleId})
		}
		if val(val(r.PermissionsBoundary).PermissionsBoundaryArn) == arn {
			bounded = append(bounded, types.PolicyRole{RoleName: r.RoleName, RoleId: r.RoleId})
		}
	}
	return attached, bounded
}

func (c *call) savePolicy(p policy) {
	s := c.iam.latest()
	s.policies = with(s.policies, strings.ToLower(*p.PolicyName), p)
	c.iam.write(c, s)
}

func (c *call) changePolicy(arn *string, change func(*policy) error) error {
	p, err := c.iam.latest().policy(arn)
	if err != nil {
		return err
	}
	if err := change(&p); err != nil {
		return err
	}
	c.savePolicy(p)
	return nil
}

func (c *call) addVersion(p *policy, text string, asDefault bool) error {
	if _, err := parseDocument(text, false); err != nil {
		return err
	}
	if len(p.versions) >= policyVersionQuota {
		return conflict("LimitExceeded", "A managed policy can have up to 5 versions. Before you create a new version, you must delete an existing version.")
	}
	p.made++
	v := policyVersion{id: fmt.Sprintf("v%d", p.made), document: text, created: c.now.Truncate(time.Second)}
	p.versions = append([]policyVersion{v}, p.versions...)
	if asDefault {
		p.DefaultVersionId = &v.id
	}
	return nil
}

func (p policy) describe(v policyVersion) types.PolicyVersion {
	return types.PolicyVersion{VersionId: &v.id, CreateDate: &v.created, IsDefaultVersion: v.id == *p.DefaultVersionId}
}

func (p policy) version(id *string) (int, error) {
	i := slices.IndexFunc(p.versions, func(v policyVersion) bool { return v.id == val(id) })
	if i < 0 {
		return 0, noSuchEntity("Policy version %s does not exist or is not attachable.", val(id))
	}
	return i, nil
}

func (c *call) createPolicy(in *iam.CreatePolicyInput) (*iam.CreatePolicyOutput, error) {
	arn, policyPath, err := c.entityARN("policy", in.Path, val(in.PolicyName), 128)
	if err != nil {
		return nil, err
	}
	p := policy{Policy: types.Policy{
		PolicyName: in.PolicyName, Arn: &arn, Path: &policyPath, PolicyId: c.entityID("ANPA"),
		Description: opt(val(in.Description)), CreateDate: &c.now, IsAttachable: true,
	}}
	p.Tags, err = tagged(nil, in.Tags)
	if err := cmp.Or(err, c.addVersion(&p, val(in.PolicyDocument), true)); err != nil {
		return nil, err
	}
	if _, exists := c.iam.latest().policies[strings.ToLower(*in.PolicyName)]; exists {
		return nil, conflict("EntityAlreadyExists", "A policy called %s already exists. Duplicate names are not allowed.", *in.PolicyName)
	}
	c.savePolicy(p)
	p.Description = nil // only GetPolicy returns it
	return &iam.CreatePolicyOutput{Policy: &p.Policy}, nil
}

func (c *call) getPolicy(in *iam.GetPolicyInput) (*iam.GetPolicyOutput, error) {
	p, err := c.iam.read(c).policy(in.PolicyArn)
	return &iam.GetPolicyOutput{Policy: &p.Policy}, err
}

func (c *call) listPolicies(in *iam.ListPoliciesInput) (*iam.ListPoliciesOutput, error) {
	policies, marker, err := page(c, sortedValues(c.iam.read(c).policies), in.Marker, in.MaxItems, 100, 1000)
	out := &iam.ListPoliciesOutput{Marker: marker, IsTruncated: marker != nil}
	for _, p := range policies {
		p.Tags, p.Description = nil, nil
		out.Policies = append(out.Policies, p.Policy)
	}
	return out, err
}

func (c *call) deletePolicy(in *iam.DeletePolicyInput) (*iam.DeletePolicyOutput, error) {
	s := c.iam.latest()
	p, err := s.policy(in.PolicyArn)
	attached, bounded := s.usersOf(val(in.PolicyArn))
	switch {
	case err != nil:
		return nil, err
	case len(attached)+len(bounded) > 0:
		return nil, conflict("DeleteConflict", "Cannot delete a policy attached to entities.")
	case len(p.versions) > 1:
		return nil, conflict("DeleteConflict", "This policy has more than one version. Before you delete a policy, you must delete the policy's versions.")
	}
	s.policies = without(s.policies, strings.ToLower(*p.PolicyName))
	c.iam.write(c, s)
	return &iam.DeletePolicyOutput{}, nil
}

func (c *call) tagPolicy(in *iam.TagPolicyInput) (*iam.TagPolicyOutput, error) {
	return &iam.TagPolicyOutput{}, c.changePolicy(in.PolicyArn, func(p *policy) (err error) {
		p.Tags, err = tagged(p.Tags, in.Tags)
		return err
	})
}

func (c *call) untagPolicy(in *iam.UntagPolicyInput) (*iam.UntagPolicyOutput, error) {
	return &iam.UntagPolicyOutput{}, c.changePolicy(in.PolicyArn, func(p *policy) error {
		p.Tags = untagged(p.Tags, in.TagKeys)
		return nil
	})
}

func (c *call) listEntitiesForPolicy(in *iam.ListEntitiesForPolicyInput) (*iam.ListEntitiesForPolicyOutput, error) {
	s := c.iam.read(c)
	_, missing := s.policy(in.PolicyArn)
	attached, bounded := s.usersOf(val(in.PolicyArn))
	roles, marker, err := page(c, append(attached, bounded...), in.Marker, in.MaxItems, 100, 1000)
	return &iam.ListEntitiesForPolicyOutput{PolicyRoles: roles, Marker: marker, IsTruncated: marker != nil}, cmp.Or(missing, err)
}

func (c *call) createPolicyVersion(in *iam.CreatePolicyVersionInput) (*iam.CreatePolicyVersionOutput, error) {
	out := &iam.CreatePolicyVersionOutput{}
	return out, c.changePolicy(in.PolicyArn, func(p *policy) error {
		err := c.addVersion(p, val(in.PolicyDocument), in.SetAsDefault)
		out.PolicyVersion = new(p.describe(p.versions[0]))
		return err
	})
}

func (c *call) getPolicyVersion(in *iam.GetPolicyVersionInput) (*iam.GetPolicyVersionOutput, error) {
	p, missing := c.iam.read(c).policy(in.PolicyArn)
	i, err := p.version(in.VersionId)
	if err != nil {
		return nil, cmp.Or(missing, err)
	}
	v := p.describe(p.versions[i])
	v.Document = percentEncode(p.versions[i].document)
	return &iam.GetPolicyVersionOutput{PolicyVersion: &v}, nil
}

func (c *call) listPolicyVersions(in *iam.ListPolicyVersionsInput) (*iam.ListPolicyVersionsOutput, error) {
	p, missing := c.iam.read(c).policy(in.PolicyArn)
	versions, marker, err := page(c, p.versions, in.Marker, in.MaxItems, 100, 1000)
	out := &iam.ListPolicyVersionsOutput{Marker: marker, IsTruncated: marker != nil}
	for _, v := range versions {
		out.Versions = append(out.Versions, p.describe(v))
	}
	return out, cmp.Or(missing, err)
}

func (c *call) deletePolicyVersion(in *iam.DeletePolicyVersionInput) (*iam.DeletePolicyVersionOutput, error) {
	return &iam.DeletePolicyVersionOutput{}, c.changePolicy(in.PolicyArn, func(p *policy) error {
		i, err := p.version(in.VersionId)
		if err != nil {
			return err
		}
		if *in.VersionId == *p.DefaultVersionId {
			return conflict("DeleteConflict", "Cannot delete the default version of a policy.")
		}
		p.versions = slices.Delete(slices.Clone(p.versions), i, i+1)
		return nil
	})
}
