package awsauthmapping_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func sharingAndRenaming(c *scenario.Cluster) {
	a := c.Resource(kind, "a")
	b := c.Resource(kind, "b")
	a.Create(dev(c, "x, y")).Succeeds()
	b.Create(mapping(c, "A:role/path/DEV", "dev", "y, x")).Succeeds()
	assert.LessOrEqual(c.T, strings.Count(strings.ToLower(c.Data()["mapRoles"]), "role/dev"), 1)
	a.Delete().Succeeds()
	assert.Equal(c.T, "dev [x y]", c.Access("A:role/dev"))

	renamed := c.Resource(kind, "b/Renamed")
	renamed.Create(dev(c, "z")).Succeeds()
	assert.Equal(c.T, "dev [z]", c.Access("A:role/dev"))
	renamed.RollBack().Succeeds()
	assert.Equal(c.T, "dev [x y]", c.Access("A:role/dev"), "the rename was rolled back")
	renamed.Create(dev(c, "z")).Succeeds()
	b.Delete().Succeeds()
	assert.Equal(c.T, "dev [z]", c.Access("A:role/dev"), "the rename went through")
	renamed.Delete().Succeeds()
	assert.Equal(c.T, "none", c.Access("A:role/dev"))
}

func repeatAndClash(c *scenario.Cluster) {
	r := c.Resource(kind, "pipeline/Ci")
	r.Create(dev(c, "a, b")).Succeeds()
	assert.Empty(c.T, c.Writes(func() { r.Update(dev(c, "b, a")).Succeeds() }))
	refusedCleanly(c, dev(c, "admin"), "Ci of the stack pipeline", `["admin"]`, `["a" "b"]`)
	refusedCleanly(c, c.With("Mappings: [{Arn: A:role/x, Groups: a}, {Arn: A:role/p/X, Groups: b}]"),
		"Mappings[1]", "a second time")
}

func protectedRow(c *scenario.Cluster) {
	c.AddRole("A:role/Dev", "dev", "view")
	c.Edit(func(data map[string]string) {
		data["mapUsers"] = c.Expand("- {userarn: 'A:role/odd', username: odd}\n")
	})
	before := c.Data()
	for _, spelling := range []string{"A:role/Dev", "A:role/dev", "A:role/a/path/DEV", " A:role/Dev "} {
		refusedCleanly(c, mapping(c, spelling, "dev", "system:masters"),
			"Stackhand did not write", `["view"]`, `["system:masters"]`, "Adopt")
	}
	refusedCleanly(c, mapping(c, "A:role/odd", "other", ""), "Stackhand did not write")

	r := c.Resource(kind, "same")
	r.Create(dev(c, "view")).Succeeds()
	r.Update(dev(c, "edit")).Fails("Stackhand did not write")
	r.RollBack().Succeeds()
	r.Delete().Succeeds()
	assert.Equal(c.T, before, c.Data())
}

func adoptedRow(c *scenario.Cluster) {
	c.Edit(func(data map[string]string) {
		data["mapRoles"] += c.Expand("- rolearn: A:role/dev # asked for by finance\n  username: old\n  userid: 7\n")
	})
	before := c.Data()
	r := c.Resource(kind, "team")
	r.Create(dev(c, "view", "Adopt: true")).Succeeds()
	r.Update(dev(c, "edit")).Succeeds()
	assert.Equal(c.T, "dev [edit]", c.Access("A:role/dev"))
	r.Delete().Succeeds()
	assert.Equal(c.T, before, c.Data())
}

func ownershipSurvives(c *scenario.Cluster) {
	r := c.Resource(kind, "team")
	r.Create(dev(c, "view")).Succeeds()
	replaced := c.ConfigMap(awsauth.Name)
	replaced.Metadata.Annotations = nil
	scenario.Must(c.API.Save(c.T.Context(), replaced))
	c.AddRole("A:role/other", "other")

	refusedCleanly(c, dev(c, "edit"), "of the stack team")
	r.Delete().Succeeds()
	assert.Equal(c.T, []string{"none", "other []"}, []string{c.Access("A:role/dev"), c.Access("A:role/other")})
	assert.Contains(c.T, c.Logged(), "owners were recovered")
	assert.Regexp(c.T, `changed outside Stackhand.*role/other","change":"added"`, c.Logged())
}

func removalRollsBack(c *scenario.Cluster) {
	c.AddRole("A:role/dev", "dev", "system:masters")
	a := c.Resource(kind, "a")
	b := c.Resource(kind, "b")
	nothing := c.With("Mappings: []")
	a.Create(dev(c, "view", "Adopt: true")).Succeeds()
	a.Update(dev(c, "view")).Succeeds()
	a.Update(nothing).Succeeds()
	assert.Equal(c.T, "dev [] admin", c.Access("A:role/dev"))
	a.RollBack().Succeeds()
	assert.Equal(c.T, "dev [view]", c.Access("A:role/dev"))

	b.Create(dev(c, "edit", "Adopt: true")).Succeeds()
	a.Update(nothing).Succeeds()
	a.RollBack().Succeeds()
	assert.Equal(c.T, "dev [edit]", c.Access("A:role/dev"), "it comes back outranked")
	b.Delete().Succeeds()
	assert.Equal(c.T, "dev [view]", c.Access("A:role/dev"))
	a.Update(nothing).Succeeds()
	a.Delete().Succeeds()
	assert.Empty(c.T, scenario.Must(awsauth.LedgerOf(c.ConfigMap(awsauth.Name))).Holdings)
}

func TestOwnershipCarriesOverToEntries(t *testing.T) {
	tests := map[string]func(*scenario.Cluster){
		"sharing and renaming": sharingAndRenaming,
		"adoption":             adoptionOfAnEntry,
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
				w.ClusterMode = cluster.APIMode
				c := w.Cluster()
				c.Principals("A:role/dev")
				test(c)
			})
		})
	}
	withEntries(t, func(c *scenario.Cluster, mode cluster.Mode) {
		c.Principals("A:role/theirs")
		c.AddRole("A:role/dev", "earlier")
		c.AddRole("A:role/theirs", "theirs")
		a := c.Resource(kind, "a")
		b := c.Resource(kind, "b")
		found := c.Resource(kind, "found")
		a.Create(dev(c, "view", "Adopt: true")).Succeeds()
		b.Create(dev(c, "view")).Succeeds()
		found.Create(mapping(c, "A:role/theirs", "theirs", "")).Succeeds()
		migrate(c, mode)

		refusedCleanly(c, dev(c, "edit"), "of the stack a")
		refusedCleanly(c, mapping(c, "A:role/theirs", "mine", ""), `"theirs"`, "Adopt")
		found.Delete().Succeeds()
		a.Delete().Succeeds()
		assert.Equal(c.T, []string{"dev [view]", "theirs []"}, []string{c.Access("A:role/dev"), c.Access("A:role/theirs")})
		b.Delete().Succeeds()
		assert.Equal(c.T, "earlier []", c.Access("A:role/dev"))
	})
}

func adoptionOfAnEntry(c *scenario.Cluster) {
	c.PutEntry("A:role/dev", "dev", "theirs")
	before := c.Entry("A:role/dev")
	refusedCleanly(c, dev(c, "view"), "Stackhand did not write")
	refusedCleanly(c, c.With("Adopt: true\nMappings: {Arn: A:role/dev, Type: EC2_LINUX}"), "could not put back")
	a := c.Resource(kind, "a")
	b := c.Resource(kind, "b")
	a.Create(dev(c, "system:masters", "Adopt: true")).Succeeds()
	b.Create(dev(c, "edit", "Adopt: true")).Succeeds()
	a.Update(c.With("Mappings: []")).Succeeds()
	a.RollBack().Succeeds()
	assert.Equal(c.T, "dev [edit]", c.Access("A:role/dev"))
	b.Delete().Succeeds()
	assert.Equal(c.T, "dev [] admin", c.Access("A:role/dev"))
	a.Delete().Succeeds()
	assert.Equal(c.T, before, c.Entry("A:role/dev"))
}
