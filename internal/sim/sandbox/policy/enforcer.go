package policy

import (
	"maps"
	"slices"
)

// Need is one permission that a call takes.
type Need struct {
	Action, Resource string
	// Context has the condition keys that AWS supplies with it.
	Context map[string]string
}

// PassRole is what it takes to hand a role to a service. Without a role it takes nothing.
func PassRole(roleARN, service string) []Need {
	if roleARN == "" {
		return nil
	}
	return []Need{{
		Action:   "iam:PassRole",
		Resource: roleARN,
		Context:  map[string]string{"iam:PassedToService": service},
	}}
}

// Enforcer holds roles, by name, to their policies. A role without one may do anything.
type Enforcer struct {
	policies map[string]Policy
	used     map[string]map[string]bool // each role's grants that have allowed something
}

// NewEnforcer returns an enforcer that has no policies yet.
func NewEnforcer() *Enforcer {
	return &Enforcer{policies: map[string]Policy{}, used: map[string]map[string]bool{}}
}

// Enforce gives a role a policy, in place of any earlier one.
func (e *Enforcer) Enforce(role string, p Policy) {
	e.policies[role] = p
	e.used[role] = map[string]bool{}
}

// Enforces reports whether a role has a policy.
func (e *Enforcer) Enforces(role string) bool {
	_, enforced := e.policies[role]
	return enforced
}

// Authorize judges a need of a role, and records the grants that allow it as used.
func (e *Enforcer) Authorize(role string, need Need) (allowed bool) {
	if !e.Enforces(role) {
		return true
	}
	grants := e.policies[role].grantsFor(need)
	for _, grant := range grants {
		e.used[role][grant] = true
	}
	return len(grants) > 0
}

// UsedGrants lists those of a role's grants that have allowed something.
func (e *Enforcer) UsedGrants(role string) []string {
	return slices.Sorted(maps.Keys(e.used[role]))
}
