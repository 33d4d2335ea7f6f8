package awsauthmapping

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

// having adds a policy to a mapping. With no namespaces it is over the whole cluster.
func having(m awsauth.Mapping, name string, namespaces ...string) awsauth.Mapping {
	m.Policies = append(slices.Clone(m.Policies), awsauth.AccessPolicy{Name: name, Namespaces: namespaces})
	return m
}

func entryOfOurs(m awsauth.Mapping) func(*facts) { return entry(m, claim(us, m)) }

var (
	readsAll     = having(viewer, "View")
	readsA       = having(viewer, "View", "a")
	clusterAdmin = having(role("dev"), awsauth.AdminPolicy)
	readerMade   = append(devCreated("entry"), "~ entry dev, AccessPolicies: (none) -> View  [widens]")
)

func policyChange(change string) []string { return []string{"~ entry dev, AccessPolicies: " + change} }

var policyCases = map[string]planCase{
	"a new entry":           {facts: api(), request: creating(readsAll), steps: readerMade},
	"no row in mixed mode":  {facts: mixed(), request: creating(readsAll), steps: readerMade},
	"a repeat":              {facts: mixed(entryOfOurs(readsAll)), request: creating(readsAll)},
	"CONFIG_MAP mode":       {facts: configMap(), request: creating(readsAll), refusal: "Switch to API_AND_CONFIG_MAP"},
	"a foreign row":         {facts: mixed(row(viewer)), request: creating(readsAll), refusal: "did not write"},
	"a foreign row, hidden": {facts: mixed(row(viewer)), request: creating(readsAll).adopting(), steps: readerMade},
	"EC2 in CONFIG_MAP mode": {
		facts: configMap(), request: creating(awsauth.NodeMapping(node.ARN, cluster.EC2)), refusal: "has the Type EC2",
	},
	"another's row": {
		facts: mixed(row(viewer, claim(rival, viewer))), request: creating(readsAll), refusal: "of the stack theirs",
	},
	"the entry comes before its row goes": {
		facts: mixed(row(viewer, claim(us, viewer))), request: updating(viewer, readsAll),
		steps: append(slices.Clone(readerMade),
			"- row dev", "~ row dev, Username: dev -> (none)", "~ row dev, Groups: view -> (none)"),
	},
	"widened": {
		facts: api(entryOfOurs(readsA)), request: updating(readsA, readsAll),
		steps: policyChange("View in a -> View  [widens]"),
	},
	"narrowed within a pattern": {
		facts: api(entryOfOurs(having(viewer, "View", "a*"))), request: updating(having(viewer, "View", "a*"), readsA),
		steps: policyChange("View in a* -> View in a  [revokes]"),
	},
	"moved": {
		facts: api(entryOfOurs(readsA)), request: updating(readsA, having(viewer, "View", "b")),
		steps: policyChange("View in a -> View in b  [widens, revokes]"),
	},
	"removed, beside a foreign one": {
		facts:   api(entry(having(readsA, "Foreign"), claim(us, readsA)), forgetGoverned),
		request: updating(readsA, viewer), steps: policyChange("View in a -> (none)  [revokes]"),
	},
	"an administrator": {
		facts: api(entryOfOurs(role("dev"))), request: updating(role("dev"), clusterAdmin),
		steps: policyChange("(none) -> AmazonEKSClusterAdminPolicy  [admin, widens]"),
	},
	"shared": {facts: api(entry(readsA, claim(rival, readsA))), request: creating(readsA), steps: onlyNotes},
	"another scope": {
		facts: api(entry(readsA, claim(rival, readsA))), request: creating(readsAll), refusal: "and View in a. Make the two",
	},
	"no policies, where another has some": {
		facts: mixed(entry(readsA, claim(rival, readsA))), request: creating(viewer), refusal: "of the stack theirs",
	},
	"a row may not displace another's entry": {
		facts:   mixed(entry(readsA, claim(rival, readsA))),
		request: creating(role("dev", "system:monitoring")).adopting(), refusal: "needs an access entry",
	},
	"a rename": {
		facts: api(entry(readsA, claim(sibling, readsA))), request: creating(readsAll),
		steps: policyChange("View in a -> View  [widens]"), warning: "taken for a rename",
	},
	"a foreign entry is used":    {facts: mixed(entry(readsA)), request: creating(readsA)},
	"a foreign entry is refused": {facts: mixed(entry(readsA)), request: creating(readsAll), refusal: "did not write"},
}

// forgetGoverned makes the entry of dev as it is read from EKS, where only its tags say which policies are ours.
func forgetGoverned(f *facts) {
	planned := f.entries[viewer.ARN]
	entry(viewer)(f)
	f.entries[viewer.ARN].Policies = planned.Policies
	f.entries[viewer.ARN].Tags = planned.Tags
}

func TestPlanPolicies(t *testing.T) {
	for name, c := range policyCases {
		t.Run(name, func(t *testing.T) {
			p := planMapping(c.facts, c.request)
			assert.Equal(t, c.steps, outline(p))
			assertOutcome(t, p, c.warning, c.refusal)
			assert.Equal(t, p, planMapping(c.facts, c.request), "planning changed the facts")
		})
	}
}
