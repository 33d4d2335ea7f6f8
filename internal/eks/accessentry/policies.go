package accessentry

import (
	"slices"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
)

// An entry's policies are of two kinds. Stackhand governs those whose names the entry's tags
// record, and those that a request is about to declare. The others are foreign: they are
// reported, and never removed. AdminPolicy over the whole cluster is always governed.

// governing returns a copy of the entry, which may be nil, that governs the policies of these names too.
func (e *Entry) governing(policies awsauth.AccessPolicies) *Entry {
	if e == nil || len(policies) == 0 {
		return e
	}
	wider := *e
	wider.governed = slices.Concat(e.governed, policies.Names())
	return &wider
}

func (e *Entry) governs(name string) bool {
	return slices.Contains(e.governed, name) || slices.Contains(recordedPolicyNames(e.Tags), name)
}

// partPolicies sorts Policies into their two kinds.
func (e *Entry) partPolicies() (governed, foreign awsauth.AccessPolicies) {
	if len(e.Policies) == 0 {
		return nil, nil
	}
	names := slices.Concat(e.governed, recordedPolicyNames(e.Tags))
	for _, policy := range e.Policies {
		if slices.Contains(names, policy.Name) {
			governed = append(governed, policy)
		} else {
			foreign = append(foreign, policy)
		}
	}
	return governed, foreign
}

// ForeignPolicies are those that someone other than Stackhand has associated.
func (e *Entry) ForeignPolicies() awsauth.AccessPolicies {
	_, foreign := e.partPolicies()
	return foreign
}

// withAdmin adds AdminPolicy to some of the entry's policies, if the entry has it.
func (e *Entry) withAdmin(policies awsauth.AccessPolicies) awsauth.AccessPolicies {
	if !e.Admin {
		return policies
	}
	all := awsauth.AccessPolicies{{Name: AdminPolicy}}
	for _, policy := range policies {
		if policy.Name != AdminPolicy {
			all = append(all, policy)
		}
	}
	return all
}

// policiesAtStake are the policies before and after an update, without the foreign ones that it leaves alone.
func (s Edit) policiesAtStake() (before, after awsauth.AccessPolicies) {
	after = s.To.withAdmin(s.To.Policies)
	governed, _ := s.From.governing(after).partPolicies()
	return s.From.withAdmin(governed), after
}

func (s Edit) changesPolicies() bool {
	before, after := s.policiesAtStake()
	return !before.Equal(after)
}

// policyCalls are the calls that take an entry from one list of policies to another. Access that
// both lists grant may come from one policy before and from another after, so every policy is
// first widened to both its scopes, and only then is any narrowed or removed.
type policyCalls struct {
	widen, narrow, remove awsauth.AccessPolicies
}

func planPolicyCalls(before, after awsauth.AccessPolicies) policyCalls {
	var calls policyCalls
	for _, wanted := range after {
		present, associated := before.Named(wanted.Name)
		if !associated {
			calls.widen = append(calls.widen, wanted)
			continue
		}
		both := present.Joined(wanted)
		if !both.Equal(present) {
			calls.widen = append(calls.widen, both)
		}
		if !both.Equal(wanted) {
			calls.narrow = append(calls.narrow, wanted)
		}
	}
	for _, present := range before {
		if _, wanted := after.Named(present.Name); !wanted {
			calls.remove = append(calls.remove, present)
		}
	}
	return calls
}
