package sandbox

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
)

type role struct {
	types.Role
	trust                      string
	attached, inline, profiles []string
}

func (s iamState) role(name *string) (role, error) {
	r, ok := s.roles[strings.ToLower(val(name))]
	if !ok {
		return r, noSuchEntity("The role with name %s cannot be found.", val(name))
	}
	return r, nil
}

func (s iamState) roleByARN(arn string) (role, bool) {
	r, ok := s.roles[strings.ToLower(path.Base(arn))]
	return r, ok && *r.Arn == arn
}

func (r role) described() *types.Role {
	r.AssumeRolePolicyDocument = percentEncode(r.trust)
	return &r.Role
}

// trusts reports whether the role's trust policy allows the service.
func (r role) trusts(service string) bool {
	d, _ := parseDocument(r.trust, true)
	return slices.ContainsFunc(d.Statement, func(s statement) bool {
		return s.Effect == "Allow" && slices.Contains(s.Principal["Service"], service)
	})
}

func (c *call) saveRole(r role) {
	s := c.iam.latest()
	s.roles = with(s.roles, strings.ToLower(*r.RoleName), r)
	c.iam.write(c, s)
}

func (c *call) changeRole(name *string, change func(*role) error) error {
	r, err := c.iam.latest().role(name)
	if err != nil {
		return err
	}
	if strings.HasPrefix(*r.Path, "/aws-service-role/") {
		return refuse(http.StatusBadRequest, "UnmodifiableEntity", "Cannot perform the operation on the protected role '%s' - this role is only modifiable by AWS", *name)
	}
	if err := change(&r); err != nil {
		return err
	}
	c.saveRole(r)
	return nil
}

func (r *role) configure(description *string, session *int32) error {
	if session != nil && (*session < 3600 || *session > 43200) {
		return invalid("Value at 'maxSessionDuration' failed to satisfy constraint: 3600 to 43200")
	}
	if len([]rune(val(description))) > 1000 || !latinOne.MatchString(val(description)) {
		return invalid("Value at 'description' failed to satisfy constraint")
	}
	r.Description = opt(val(cmp.Or(description, r.Description)))
	r.MaxSessionDuration = cmp.Or(session, r.MaxSessionDuration, new(int32(3600)))
	return nil
}

func (c *call) bound(r *role, arn *string) error {
	r.PermissionsBoundary = nil
	if arn == nil {
		return nil
	}
	r.PermissionsBoundary = &types.AttachedPermissionsBoundary{PermissionsBoundaryArn: arn, PermissionsBoundaryType: "Policy"}
	return c.attachable(*arn)
}

func (c *call) createRole(in *iam.CreateRoleInput) (*iam.CreateRoleOutput, error) {
	arn, rolePath, err := c.entityARN("role", in.Path, val(in.RoleName), 64)
	if err != nil {
		return nil, err
	}
	r := role{Role: types.Role{RoleName: in.RoleName, Arn: &arn, Path: &rolePath, RoleId: c.entityID("AROA"), CreateDate: &c.now}}
	if r.trust, err = c.storedTrust(val(in.AssumeRolePolicyDocument)); err != nil {
		return nil, err
	}
	r.Tags, err = tagged(nil, in.Tags)
	if err := cmp.Or(err, r.configure(in.Description, in.MaxSessionDuration), c.bound(&r, in.PermissionsBoundary)); err != nil {
		return nil, err
	}
	if _, err := c.iam.latest().role(in.RoleName); err == nil {
		return nil, conflict("EntityAlreadyExists", "Role with name %s already exists.", *in.RoleName)
	}
	c.saveRole(r)
	r.Description, r.MaxSessionDuration = nil, nil // CreateRole's answer lacks them
	return &iam.CreateRoleOutput{Role: r.described()}, nil
}

func (c *call) getRole(in *iam.GetRoleInput) (*iam.GetRoleOutput, error) {
	r, err := c.iam.read(c).role(in.RoleName)
	return &iam.GetRoleOutput{Role: r.described()}, err
}

func (c *call) listRoles(in *iam.ListRolesInput) (*iam.ListRolesOutput, error) {
	var roles []types.Role
	for _, r := range sortedValues(c.iam.read(c).roles) {
		if strings.HasPrefix(*r.Path, val(in.PathPrefix)) {
			r.Tags, r.PermissionsBoundary = nil, nil
			roles = append(roles, *r.described())
		}
	}
	items, marker, err := page(c, roles, in.Marker, in.MaxItems, 100, 1000)
	return &iam.ListRolesOutput{Roles: items, Marker: marker, IsTruncated: marker != nil}, err
}

func (c *call) deleteRole(in *iam.DeleteRoleInput) (*iam.DeleteRoleOutput, error) {
	s := c.iam.latest()
	r, err := s.role(in.RoleName)
	switch {
	case err != nil:
		return nil, err
	case len(r.attached) > 0:
		return nil, conflict("DeleteConflict", "Cannot delete entity, must detach all policies first.")
	case len(r.inline) > 0:
		return nil, conflict("DeleteConflict", "Cannot delete entity, must delete policies first.")
	case len(r.profiles) > 0:
		return nil, conflict("DeleteConflict", "Cannot delete entity, must remove roles from instance profile first.")
	}
	s.roles = without(s.roles, strings.ToLower(*r.RoleName))
	c.iam.write(c, s)
	return &iam.DeleteRoleOutput{}, nil
}

func (c *call) updateRole(in *iam.UpdateRoleInput) (*iam.UpdateRoleOutput, error) {
	return &iam.UpdateRoleOutput{}, c.changeRole(in.RoleName, func(r *role) error {
		return r.configure(in.Description, cmp.Or(in.MaxSessionDuration, new(int32(3600))))
	})
}

func (c *call) updateAssumeRolePolicy(in *iam.UpdateAssumeRolePolicyInput) (*iam.UpdateAssumeRolePolicyOutput, error) {
	return &iam.UpdateAssumeRolePolicyOutput{}, c.changeRole(in.RoleName, func(r *role) (err error) {
		r.trust, err = c.storedTrust(val(in.PolicyDocument))
		return err
	})
}

func (c *call) tagRole(in *iam.TagRoleInput) (*iam.TagRoleOutput, error) {
	return &iam.TagRoleOutput{}, c.changeRole(in.RoleName, func(r *role) (err error) {
		r.Tags, err = tagged(r.Tags, in.Tags)
		return err
	})
}

func (c *call) untagRole(in *iam.UntagRoleInput) (*iam.UntagRoleOutput, error) {
	return &iam.UntagRoleOutput{}, c.changeRole(in.RoleName, func(r *role) error {
		r.Tags = untagged(r.Tags, in.TagKeys)
		return nil
	})
}

func (c *call) putRolePermissionsBoundary(in *iam.PutRolePermissionsBoundaryInput) (*iam.PutRolePermissionsBoundaryOutput, error) {
	return &iam.PutRolePermissionsBoundaryOutput{}, c.changeRole(in.RoleName, func(r *role) error { return c.bound(r, in.PermissionsBoundary) })
}

func (c *call) deleteRolePermissionsBoundary(in *iam.DeleteRolePermissionsBoundaryInput) (*iam.DeleteRolePermissionsBoundaryOutput, error) {
	return &iam.DeleteRolePermissionsBoundaryOutput{}, c.changeRole(in.RoleName, func(r *role) error {
		if r.PermissionsBoundary == nil {
			return noSuchEntity("The role %s has no permissions boundary.", *in.RoleName)
		}
		return c.bound(r, nil)
	})
}

func (c *call) attachRolePolicy(in *iam.AttachRolePolicyInput) (*iam.AttachRolePolicyOutput, error) {
	return &iam.AttachRolePolicyOutput{}, c.changeRole(in.RoleName, func(r *role) error {
		if err := c.attachable(val(in.PolicyArn)); err != nil || slices.Contains(r.attached, *in.PolicyArn) {
			return err
		}
		if len(r.attached) >= c.opts.AttachmentQuota {
			return conflict("LimitExceeded", "Cannot exceed quota for PoliciesPerRole: %d", c.opts.AttachmentQuota)
		}
		r.attached = append(slices.Clone(r.attached), *in.PolicyArn)
		return nil
	})
}

func (c *call) detachRolePolicy(in *iam.DetachRolePolicyInput) (*iam.DetachRolePolicyOutput, error) {
	return &iam.DetachRolePolicyOutput{}, c.changeRole(in.RoleName, func(r *role) error {
		i := slices.Index(r.attached, val(in.PolicyArn))
		if i < 0 {
			return noSuchEntity("Policy %s was not found.", val(in.PolicyArn))
		}
		r.attached = slices.Delete(slices.Clone(r.attached), i, i+1)
		return nil
	})
}

func (c *call) listAttachedRolePolicies(in *iam.ListAttachedRolePoliciesInput) (*iam.ListAttachedRolePoliciesOutput, error) {
	r, missing := c.iam.read(c).role(in.RoleName)
	arns, marker, err := page(c, r.attached, in.Marker, in.MaxItems, 100, 1000)
	out := &iam.ListAttachedRolePoliciesOutput{Marker: marker, IsTruncated: marker != nil}
	for _, arn := range arns {
		out.AttachedPolicies = append(out.AttachedPolicies, types.AttachedPolicy{PolicyArn: &arn, PolicyName: new(path.Base(arn))})
	}
	return out, cmp.Or(missing, err)
}

func (c *call) putRolePolicy(in *iam.PutRolePolicyInput) (*iam.PutRolePolicyOutput, error) {
	return &iam.PutRolePolicyOutput{}, c.changeRole(in.RoleName, func(r *role) error {
		r.inline = slices.Compact(append(slices.Clone(r.inline), val(in.PolicyName)))
		_, err := parseDocument(val(in.PolicyDocument), false)
		return err
	})
}

func (c *call) listRolePolicies(in *iam.ListRolePoliciesInput) (*iam.ListRolePoliciesOutput, error) {
	r, missing := c.iam.read(c).role(in.RoleName)
	names, marker, err := page(c, r.inline, in.Marker, in.MaxItems, 100, 1000)
	return &iam.ListRolePoliciesOutput{PolicyNames: names, Marker: marker, IsTruncated: marker != nil}, cmp.Or(missing, err)
}

func (c *call) addRoleToInstanceProfile(in *iam.AddRoleToInstanceProfileInput) (*iam.AddRoleToInstanceProfileOutput, error) {
	return &iam.AddRoleToInstanceProfileOutput{}, c.changeRole(in.RoleName, func(r *role) error {
		r.profiles = append(slices.Clone(r.profiles), val(in.InstanceProfileName))
		return nil
	})
}

func (c *call) listInstanceProfilesForRole(in *iam.ListInstanceProfilesForRoleInput) (*iam.ListInstanceProfilesForRoleOutput, error) {
	r, missing := c.iam.read(c).role(in.RoleName)
	names, marker, err := page(c, r.profiles, in.Marker, in.MaxItems, 100, 1000)
	out := &iam.ListInstanceProfilesForRoleOutput{Marker: marker, IsTruncated: marker != nil}
	for _, name := range names {
		out.InstanceProfiles = append(out.InstanceProfiles, types.InstanceProfile{InstanceProfileName: &name})
	}
	return out, cmp.Or(missing, err)
}
