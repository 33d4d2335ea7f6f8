package history

import (
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const packagePrefix = "s3://packages/"

var (
	typeNames       = []string{"user", "table"}
	registryRegions = []string{scenario.Region, otherRegion}
	versions        = []string{"1.0.0", "1.1.0", "2.0.0", "3.0.0"} // they sort as text too
)

// Registry models Custom::RegisterType. A value is a version, whose package and policy both name it.
type Registry struct{}

// Vocabulary implements Model.
func (Registry) Vocabulary() Vocabulary {
	like := Stack{Type: "Custom::RegisterType", Targets: typeNames, Values: versions, KeepsChanges: true}
	return Vocabulary{Stacks: threeStacks(like, otherRegion), Edits: editsOf("user", "detach")}
}

// Start implements Model.
func (Registry) Start(w *scenario.World, _ string) {
	for _, version := range versions {
		w.PutPackage(packagePrefix+version, sandbox.Package{})
	}
}

// Properties implements Model.
func (Registry) Properties(_ *scenario.World, _ Stack, d Declaration) string {
	return "TypeName: Acme::Db::" + d.Target +
		"\nVersion: " + d.Value +
		"\nSchemaHandlerPackage: " + packagePrefix + d.Value +
		"\nIamPolicy: " + reading(d.Value)
}

// Edit implements Model. It takes the policy off the execution role.
func (Registry) Edit(w *scenario.World, edit Declaration) bool {
	slug := "acme-db-" + edit.Target
	if !slices.Contains(attachedTo(w.State()["role "+slug]), slug) {
		return false
	}
	detach(w, slug, slug)
	return true
}

// Observe implements Model.
func (Registry) Observe(w *scenario.World) Access {
	access := Access{}
	state := w.State()
	for _, name := range typeNames {
		for _, region := range registryRegions {
			registered := state["type Acme::Db::"+name+" in "+region]
			access.set(name+" in "+region, strings.TrimPrefix(registered["package"], packagePrefix))
		}
		for _, policy := range attachedTo(state["role acme-db-"+name]) {
			access.set(name+" policy", matchesIn(readableBucket, state["policy "+policy]["document"]))
		}
	}
	return access
}

// Expect implements Model. The highest version is a Region's default, and the highest of all Regions has the policy.
func (Registry) Expect(l Ledger) Expected {
	expected := Expected{}
	for _, name := range typeNames {
		claims := l.Where(func(c *Claim) bool { return c.Target == name && !c.Invalid && c.Standing != ByHand })
		for _, region := range registryRegions {
			inRegion := claims.Where(func(c *Claim) bool { return c.Stack.Region == region })
			expected.Allow(name+" in "+region, highestVersions(inRegion)...)
		}
		expected.Allow(name+" policy", highestVersions(claims)...)
		if l.On(name).EditedByHand("detach") {
			expected.Allow(name+" policy", Nothing)
		}
	}
	return expected
}

// highestVersions is the highest accepted version and the higher ones that were
// tried, since neither a Delete nor a rollback undoes an upgrade.
func highestVersions(claims Ledger) []string {
	floor := Nothing
	for _, c := range claims {
		if c.Accepted {
			floor = max(floor, c.Value)
		}
	}
	possible := []string{floor}
	for _, c := range claims {
		if c.Value > floor {
			possible = append(possible, c.Value)
		}
	}
	return possible
}
