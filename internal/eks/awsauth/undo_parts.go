package awsauth

import (
	"slices"

	"github.com/stackhand/stackhand/internal/base/lists"
)

// putBackParts takes back an entry's identity, its administrator's rights and each of its policies, each on its own.
func (u Undo) putBackParts(present *Mapping) (to *Mapping, changedSince bool) {
	to = identityOf(present)
	changedSince = true
	earlier := identityOf(u.Before.Gives)
	if SameAccess(to, earlier) || SameAccess(to, identityOf(u.After.Gives)) {
		to = earlier
		changedSince = false
	}
	if to == nil {
		return nil, false
	}

	wasAdmin := u.Before.Gives != nil && u.Before.Gives.InGroup(Masters)
	admin := present.InGroup(Masters)
	if wasAdmin != u.After.Gives.InGroup(Masters) {
		admin = wasAdmin
	}
	var earlierPolicies AccessPolicies
	if u.Before.Gives != nil {
		earlierPolicies = u.Before.Gives.Policies
	}
	policies := putBackPolicies(earlierPolicies, u.After.Gives.Policies, present.Policies)
	changedSince = changedSince || admin != wasAdmin || !policies.Equal(earlierPolicies)

	takesPolicies := to.EC2 || !to.InGroup(Nodes)
	if !takesPolicies {
		return to, changedSince
	}
	to.Policies = policies
	if admin {
		to.Groups = append(to.Groups, Masters)
		to.Policies = slices.DeleteFunc(policies, func(p AccessPolicy) bool { return p.Name == AdminPolicy })
	}
	return to, changedSince
}

// putBackPolicies gives each policy its earlier scope, or none, unless a person has changed it.
func putBackPolicies(before, after, present AccessPolicies) AccessPolicies {
	var policies AccessPolicies
	for _, name := range lists.SortedSet(slices.Concat(before, present).Names()) {
		was, wasThere := before.Named(name)
		written, wasWritten := after.Named(name)
		is, isThere := present.Named(name)
		asLeft := is.Equal(written)
		halfWay := wasThere && wasWritten && (is.Equal(was.Joined(written)) || is.Equal(written.Joined(was)))
		switch {
		case !asLeft && !halfWay && isThere:
			policies = append(policies, is)
		case (asLeft || halfWay) && wasThere:
			policies = append(policies, was)
		}
	}
	return policies
}

// wasBeingMade reports whether an entry is one that the request or its rollback
// has created in place of another, and that still lacks some of its policies.
func (u Undo) wasBeingMade(present *Mapping) bool {
	if !u.OfEntry || present == nil {
		return false
	}
	if u.After.Replaced {
		return present.isPartOf(u.Before.Gives) || present.isPartOf(u.After.Gives)
	}
	return u.After.Gives == nil && present.isPartOf(u.Before.Gives)
}

// isPartOf reports whether the mapping lacks only whole policies of another, which may be nil.
func (m Mapping) isPartOf(whole *Mapping) bool {
	if whole == nil {
		return false
	}
	for _, policy := range m.Policies {
		if !slices.ContainsFunc(whole.Policies, policy.Equal) {
			return false
		}
	}
	m.Policies = whole.Policies
	return SameAccess(&m, whole)
}

// identityOf is what one call writes of an entry. It is nil for nil.
func identityOf(m *Mapping) *Mapping {
	if m == nil {
		return nil
	}
	groups := slices.DeleteFunc(slices.Clone(m.Groups), func(group string) bool { return group == Masters })
	return &Mapping{ARN: m.ARN, Username: m.Username, Groups: groups, EC2: m.EC2}
}
