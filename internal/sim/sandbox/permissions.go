package sandbox

import (
	"fmt"
	"path"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/policy"
)

type (
	// Need is one permission that a call takes.
	Need = policy.Need
	// Policy is all the statements of a role.
	Policy = policy.Policy
)

// ParsePolicy reads a role's inline policies. It refuses what IAM would, and any
// condition that the sandbox could not judge.
func ParsePolicy(documents ...[]byte) (Policy, error) {
	return policy.Parse(documents...)
}

// Enforce holds the calls of a role's sessions to a policy. Any other caller may do anything.
func (a *Account) Enforce(role string, p Policy) {
	a.core.Lock()
	defer a.core.Unlock()
	a.enforcer.Enforce(role, p)
}

// UsedGrants lists those of a role's Grants that have allowed something.
func (a *Account) UsedGrants(role string) []string {
	a.core.Lock()
	defer a.core.Unlock()
	return a.enforcer.UsedGrants(role)
}

// Permits judges a need of a role, for a service that the sandbox does not
// serve. The grants that allow it count as used.
func (a *Account) Permits(role string, n Need) bool {
	a.core.Lock()
	defer a.core.Unlock()
	return a.enforcer.Authorize(role, n)
}

// Encrypt puts a bucket, or the secret or topic of an ARN, under a customer's KMS key.
func (a *Account) Encrypt(name string) {
	a.core.Lock()
	defer a.core.Unlock()
	a.keys.Encrypt(name)
}

// authorize holds a call to the policy of its caller's role, if that has one.
func (a *Account) authorize(req *core.Request, call Call) *Error {
	role := path.Base(core.CanonicalARN(call.Caller))
	if !a.enforcer.Enforces(role) {
		return nil
	}
	for _, need := range a.byName[call.Service()].Needs(req, call) {
		if a.enforcer.Authorize(role, need) {
			continue
		}
		refusal := Denied(call)
		refusal.Message = fmt.Sprintf("User: %s is not authorized to perform: %s on resource: %s",
			call.Caller, need.Action, need.Resource)
		return refusal
	}
	return nil
}
