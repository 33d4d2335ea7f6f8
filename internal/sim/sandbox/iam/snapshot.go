package iam

import (
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/policy"
)

// Snapshot is IAM at one moment. Nothing in it is changed in place. Its maps
// are keyed by lower-case name, since names are unique whatever their case.
type Snapshot struct {
	roles    map[string]role
	policies map[string]managedPolicy
	users    map[string]types.User
}

// TrustPolicy returns a role's trust policy. It is empty if no role has the ARN.
func (s Snapshot) TrustPolicy(roleARN string) string {
	r, _ := s.roleByARN(roleARN)
	return r.trust
}

// TrustsService reports whether a role exists and its trust policy allows a service.
func (s Snapshot) TrustsService(roleARN, service string) bool {
	r, exists := s.roleByARN(roleARN)
	if !exists {
		return false
	}
	document, _ := parseDocument(r.trust, trustPolicy) // it was checked when it was stored
	return slices.ContainsFunc(document.Statement, func(statement policy.Statement) bool {
		return statement.Effect == "Allow" && slices.Contains(statement.Principal["Service"], service)
	})
}

// PrincipalID returns the unique id of a role or user, by its exact ARN.
func (s Snapshot) PrincipalID(principal string) (id string, exists bool) {
	if r, exact := s.roleByARN(principal); exact {
		return *r.RoleId, true
	}
	user, found := s.users[keyOfARN(principal)]
	if found && *user.Arn == principal {
		return *user.UserId, true
	}
	return "", false
}

func keyOfARN(entityARN string) string {
	return strings.ToLower(path.Base(entityARN))
}

func (s Snapshot) role(name *string) (role, error) {
	r, found := s.roles[strings.ToLower(aws.ToString(name))]
	if !found {
		return role{}, noSuchEntity("The role with name %s cannot be found.", aws.ToString(name))
	}
	return r, nil
}

// roleByARN finds a role by the name in an ARN, and reports whether the rest of the ARN is the role's too.
func (s Snapshot) roleByARN(roleARN string) (r role, exact bool) {
	r, found := s.roles[keyOfARN(roleARN)]
	return r, found && *r.Arn == roleARN
}

func (s Snapshot) policy(policyARN *string) (managedPolicy, error) {
	wanted := aws.ToString(policyARN)
	p, found := s.policies[keyOfARN(wanted)]
	if !found || *p.Arn != wanted {
		return managedPolicy{}, noSuchEntity("Policy %s was not found.", wanted)
	}
	return p, nil
}

// rolesUsing lists the roles that have the policy attached, then those that have it as their boundary.
func (s Snapshot) rolesUsing(policyARN string) []types.PolicyRole {
	var attached, bounded []types.PolicyRole
	for _, r := range core.SortedValues(s.roles) {
		summary := types.PolicyRole{RoleName: r.RoleName, RoleId: r.RoleId}
		if slices.Contains(r.attached, policyARN) {
			attached = append(attached, summary)
		}
		if r.boundary() == policyARN {
			bounded = append(bounded, summary)
		}
	}
	return append(attached, bounded...)
}
