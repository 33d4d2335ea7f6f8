package sandbox

import (
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/sim/sandbox/wire"
)

// Operations lists a call with an empty input for each AWS operation that is served, in order of action.
func (a *Account) Operations() []Call {
	var calls []Call
	for name, protocol := range a.protocols {
		lister, isAWSAPI := protocol.(wire.Lister)
		if !isAWSAPI {
			continue
		}
		for _, operation := range lister.List() {
			calls = append(calls, Call{Action: name + ":" + operation.Name, Input: operation.NewInput()})
		}
	}
	slices.SortFunc(calls, func(a, b Call) int { return strings.Compare(a.Action, b.Action) })
	return calls
}

// Needs lists the permissions that a call would take.
func (a *Account) Needs(call Call) []Need {
	a.core.Lock()
	defer a.core.Unlock()
	return a.byName[call.Service()].Needs(a.adminRequest(call.Region), call)
}
