package history

import (
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// AccessPolicies is ClusterAccess with access policies and Auto Mode's nodes. They follow the group:
// "ci=view+View+Edit:db,web" has one policy over the cluster and one over two namespaces. Each
// policy in each scope is a subject of its own, since a change that is cut off may have made some of them.
type AccessPolicies struct{ ClusterAccess }

const (
	// nodeGroup stands for the Type EC2.
	nodeGroup = "system:nodes"
	granted   = "granted"
)

// Vocabulary implements Model.
func (m AccessPolicies) Vocabulary() Vocabulary {
	v := m.ClusterAccess.Vocabulary()
	values := []string{
		"ci=view", "ci=admin", "ci=view+Edit:web", "ci=view+View+Edit:db,web", "ci=view+Edit+View:db dev=view+View",
		"ci=admin+View:web", "ci=view+ClusterAdmin:db", "dev=" + nodeGroup + "+AutoNode", "nobody",
	}
	v.Stacks[0].Values = values
	v.Stacks[1].Values = values
	v.Settings = []string{"CONFIG_MAP", "API_AND_CONFIG_MAP", "API_AND_CONFIG_MAP", "API", "API"}
	return v
}

// mappingOf reads what a value gives a principal, such as "view+Edit:web".
func mappingOf(principal, given string) scenario.Mapping {
	words := strings.Split(given, "+")
	m := scenario.Mapping{Username: principal, Groups: words[:1], EC2: words[0] == nodeGroup}
	if words[0] == "admin" {
		m.Groups = []string{"system:masters"}
	}
	for _, word := range words[1:] {
		name, namespaces, isLimited := strings.Cut(word, ":")
		policy := sandbox.AccessPolicy{Name: "AmazonEKS" + name + "Policy"}
		if isLimited {
			policy.Namespaces = strings.Split(namespaces, ",")
		}
		m.Policies = append(m.Policies, policy)
	}
	return m
}

// policySubjects names each policy in each namespace of the vocabulary that it covers, and elsewhere.
func policySubjects(who string, policies []sandbox.AccessPolicy) []string {
	var subjects []string
	for _, policy := range policies {
		for _, namespace := range []string{"db", "web", "other"} {
			if policy.Covers(namespace) {
				subjects = append(subjects, who+" "+policy.Name+" in "+namespace)
			}
		}
	}
	return subjects
}

// allowGiven adds the things that a principal may be given. A policy may be absent only if one of them lacks it.
func (e Expected) allowGiven(who string, possible []string) {
	var subjectsOfEach [][]string
	for _, given := range possible {
		group, _, _ := strings.Cut(given, "+")
		e.Allow(who, group)
		subjectsOfEach = append(subjectsOfEach, policySubjects(who, mappingOf(who, given).Policies))
	}
	for _, subject := range slices.Concat(subjectsOfEach...) {
		e.Allow(subject, granted)
		lacksIt := func(subjects []string) bool { return !slices.Contains(subjects, subject) }
		if slices.ContainsFunc(subjectsOfEach, lacksIt) {
			e.Allow(subject, Nothing)
		}
	}
}
