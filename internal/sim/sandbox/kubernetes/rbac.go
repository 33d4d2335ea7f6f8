package kubernetes

import (
	"slices"
)

type rule struct {
	Verbs         []string
	Resources     []string
	ResourceNames []string
}

func (r rule) allows(verb, resource, name string) bool {
	coversName := r.ResourceNames == nil || slices.Contains(r.ResourceNames, name)
	return slices.Contains(r.Verbs, verb) && slices.Contains(r.Resources, resource) && coversName
}

type subject struct {
	Kind string
	Name string
}

func (who Identity) inGroup(s subject) bool {
	return s.Kind == "Group" && slices.Contains(who.Groups, s.Name)
}

// permits is RBAC within kube-system, for bindings to groups.
func (n namespace) permits(who Identity, verb, resource, name string) bool {
	if who.Admin {
		return true
	}
	for _, binding := range n {
		if !slices.ContainsFunc(binding.Subjects, who.inGroup) {
			continue
		}
		role, exists := n["roles/"+binding.RoleRef.Name]
		if !exists {
			continue
		}
		if slices.ContainsFunc(role.Rules, func(r rule) bool { return r.allows(verb, resource, name) }) {
			return true
		}
	}
	return false
}
