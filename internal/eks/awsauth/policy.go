package awsauth

import (
	"cmp"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/lists"
)

// AdminPolicy is the access policy that, over the whole cluster, stands in for system:masters.
const AdminPolicy = "AmazonEKSClusterAdminPolicy"

// AccessPolicy is one of EKS's access policies, with its scope. Only an access entry can have one.
type AccessPolicy struct {
	Name string `json:"name"` // the last part of its ARN
	// Namespaces are sorted. There are none if the scope is the whole cluster.
	Namespaces []string `json:"namespaces,omitempty"`
}

// ClusterWide reports whether the scope is the whole cluster.
func (p AccessPolicy) ClusterWide() bool { return len(p.Namespaces) == 0 }

// MakesAdmin reports whether this is AdminPolicy over the whole cluster.
func (p AccessPolicy) MakesAdmin() bool { return p.Name == AdminPolicy && p.ClusterWide() }

// String is the name, followed by the namespaces if there are any.
func (p AccessPolicy) String() string {
	if p.ClusterWide() {
		return p.Name
	}
	return p.Name + " in " + strings.Join(p.Namespaces, ", ")
}

// Equal reports whether two policies have the same name and scope.
func (p AccessPolicy) Equal(other AccessPolicy) bool {
	return p.Name == other.Name && slices.Equal(p.Namespaces, other.Namespaces)
}

// Covers reports whether the scope includes all of another policy's.
func (p AccessPolicy) Covers(other AccessPolicy) bool {
	if p.ClusterWide() || other.ClusterWide() {
		return p.ClusterWide()
	}
	for _, namespace := range other.Namespaces {
		if !p.coversNamespace(namespace) {
			return false
		}
	}
	return true
}

func (p AccessPolicy) coversNamespace(namespace string) bool {
	return slices.ContainsFunc(p.Namespaces, func(pattern string) bool {
		prefix, isWildcard := strings.CutSuffix(pattern, "*")
		return pattern == namespace || isWildcard && strings.HasPrefix(namespace, prefix)
	})
}

// Joined is the policy over both its scope and another's. It is p itself if that is wide enough.
func (p AccessPolicy) Joined(other AccessPolicy) AccessPolicy {
	switch {
	case p.Covers(other):
		return p
	case other.Covers(p):
		return other
	}
	return AccessPolicy{Name: p.Name, Namespaces: lists.SortedSet(slices.Concat(p.Namespaces, other.Namespaces))}
}

// AccessPolicies has each policy once.
type AccessPolicies []AccessPolicy

// Named returns the policy of a name, if there is one.
func (ps AccessPolicies) Named(name string) (AccessPolicy, bool) {
	i := slices.IndexFunc(ps, func(p AccessPolicy) bool { return p.Name == name })
	if i < 0 {
		return AccessPolicy{}, false
	}
	return ps[i], true
}

// Names lists the policies' names.
func (ps AccessPolicies) Names() []string {
	var names []string
	for _, p := range ps {
		names = append(names, p.Name)
	}
	return names
}

// Sorted returns a copy in the order of the names.
func (ps AccessPolicies) Sorted() AccessPolicies {
	return slices.SortedFunc(slices.Values(ps), func(a, b AccessPolicy) int { return cmp.Compare(a.Name, b.Name) })
}

// Equal reports whether two lists have the same policies and scopes, in any order.
func (ps AccessPolicies) Equal(other AccessPolicies) bool {
	return len(ps) == len(other) && slices.EqualFunc(ps.Sorted(), other.Sorted(), AccessPolicy.Equal)
}

// Covers reports whether the list has each policy of another, over no smaller a scope.
func (ps AccessPolicies) Covers(other AccessPolicies) bool {
	for _, wanted := range other {
		p, found := ps.Named(wanted.Name)
		if !found || !p.Covers(wanted) {
			return false
		}
	}
	return true
}

// NeedsEntry reports whether the mapping says what no row can.
func (m Mapping) NeedsEntry() bool { return m.EC2 || len(m.Policies) > 0 }

// AdminAsGroup is the mapping with system:masters in place of AdminPolicy over the whole
// cluster. An entry gives the same for either, and is read back in this form.
func (m Mapping) AdminAsGroup() Mapping {
	if !slices.ContainsFunc(m.Policies, AccessPolicy.MakesAdmin) {
		return m
	}
	m.Policies = slices.DeleteFunc(slices.Clone(m.Policies), AccessPolicy.MakesAdmin)
	if !m.InGroup(Masters) {
		m.Groups = append(slices.Clone(m.Groups), Masters)
	}
	return m
}
