package sandbox

import (
	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

type (
	// State is what an account holds: things by name, such as "role deployer", and
	// each thing's traits. It has no ids or times that differ from run to run.
	State = core.State
	// Traits describe one thing.
	Traits = core.Traits
	// Change is how one thing differs between two states.
	Change = core.Change
	// TraitChange is one trait's old and new value.
	TraitChange = core.TraitChange
)

// State describes the account as it is now.
func (a *Account) State() State {
	a.core.Lock()
	defer a.core.Unlock()
	state := State{}
	a.iam.Describe(state)
	a.s3.Describe(state)
	a.sns.Describe(state)
	for _, region := range core.SortedKeys(a.regions) {
		a.finishDueWork(a.adminRequest(region))
		a.ssm.Describe(state, region)
		a.cloudFormation.Describe(state, region)
		a.eks.Describe(state, region)
		a.kubernetes.Describe(state, region)
	}
	return state
}
