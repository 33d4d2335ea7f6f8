package awsauthmapping_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stackhand/stackhand/internal/plan"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func migrate(c *scenario.Cluster, mode cluster.Mode) {
	if mode != cluster.ConfigMapMode {
		c.Resource("Custom::AccessEntryMigration", "migration").Create(c.With("Approve: true\nTargetAuthenticationMode: " + string(mode))).Succeeds()
	}
}

func withEntries(t *testing.T, test func(*scenario.Cluster, cluster.Mode)) {
	for _, mode := range []cluster.Mode{cluster.MixedMode, cluster.APIMode} {
		t.Run(string(mode), func(t *testing.T) {
			run(t, sandbox.Options{}, func(c *scenario.Cluster) {
				c.Principals("A:role/teams/dev")
				test(c, mode)
			})
		})
	}
}

func TestALifeWithAMigrationAtEachPointOfIt(t *testing.T) {
	for point := range 7 {
		withEntries(t, func(c *scenario.Cluster, mode cluster.Mode) {
			r := c.Resource(kind, "team")
			for i, step := range []struct {
				do     func() scenario.Reply
				access string
			}{
				{func() scenario.Reply { return r.Create(dev(c, "view")) }, "dev [view]"},
				{func() scenario.Reply { return r.Update(dev(c, "system:masters, edit")) }, "dev [edit] admin"},
				{r.RollBack, "dev [view]"},
				{func() scenario.Reply { return r.Update(c.With("Mappings: {Arn: A:role/dev, Type: EC2_LINUX}")) }, linuxNode},
				{func() scenario.Reply { return r.Update(mapping(c, "A:role/dev", "other", "")) }, "other []"},
				{r.Delete, "none"},
				{r.Delete, "none"},
			} {
				if i == point {
					migrate(c, mode)
				}
				step.do().Succeeds()
				assert.Equal(c.T, step.access, c.Access("A:role/dev"), "step %d, migrated before step %d", i, point)
			}
			assert.Nil(c.T, c.Entry("A:role/teams/dev"))
		})
	}
}

// Each request is sent, and runs to its end, just before one call of the migration.
func TestRaceOfAMappingWithEachCallOfAMigration(t *testing.T) {
	requests := map[string]func(*scenario.Cluster, *scenario.Resource) scenario.Reply{
		"dev [edit]": func(c *scenario.Cluster, r *scenario.Resource) scenario.Reply { return r.Update(dev(c, "edit")) },
		"none":       func(_ *scenario.Cluster, r *scenario.Resource) scenario.Reply { return r.Delete() },
	}
	for access, request := range requests {
		for nth, reached := 1, true; reached; nth += map[bool]int{false: 1, true: 9}[testing.Short()] {
			run(t, sandbox.Options{ClusterUpdate: 50 * time.Millisecond}, func(c *scenario.Cluster) {
				c.Principals("A:role/dev")
				r := c.Resource(kind, "team")
				r.Create(dev(c, "system:masters")).Succeeds()
				var mu sync.Mutex
				calls := 0
				c.Intercept(func(sandbox.Call) sandbox.Fault {
					mu.Lock()
					calls++
					now := calls == nth
					mu.Unlock()
					if now {
						request(c, r).Succeeds()
					}
					return sandbox.Fault{}
				})
				migrate(c, cluster.APIMode)
				if c.Idle(); calls >= nth {
					assert.Equal(t, access, c.Access("A:role/dev"), "before call %d", nth)
				}
				reached = calls >= nth
			})
		}
	}
}

func TestRaceOfMappingsWithAMigration(t *testing.T) {
	scenario.Seeds(t, 8, func(t *testing.T, seed uint64) {
		opts := sandbox.Realistic(seed)
		opts.ClusterUpdate = time.Second
		run(t, opts, func(c *scenario.Cluster) {
			const n = 9
			teams := make([]*scenario.Resource, n)
			declare := func(i int, groups string) string { return mapping(c, fmt.Sprint("A:role/team", i), "u", groups) }
			for i := range teams {
				c.Principals(fmt.Sprint("A:role/team", i))
				if teams[i] = c.Resource(kind, fmt.Sprint("team", i)); i%3 > 0 {
					teams[i].Create(declare(i, "system:masters")).Succeeds()
				}
			}
			scenario.Together(n+1, func(i int) {
				if i == n {
					migrate(c, cluster.APIMode)
					return
				}
				c.Pass(time.Duration((uint64(i)*700+seed*330)%7000) * time.Millisecond)
				[]func() scenario.Reply{
					func() scenario.Reply { return teams[i].Create(declare(i, "view")) },
					func() scenario.Reply { return teams[i].Update(declare(i, "view")) },
					teams[i].Delete,
				}[i%3]().Succeeds()
			})
			for i := range teams {
				assert.Equal(t, []string{"u [view]", "u [view]", "none"}[i%3], c.Access(fmt.Sprint("A:role/team", i)), i)
			}
		})
	})
}

func TestRaceOfOwnersOfOneEntry(t *testing.T) {
	scenario.Seeds(t, 12, func(t *testing.T, seed uint64) {
		scenario.Run(t, sandbox.Realistic(seed), func(w *scenario.World) {
			w.ClusterMode = cluster.APIMode
			c := w.Cluster()
			c.Principals("A:role/dev")
			all := []*scenario.Resource{c.Resource(kind, "a"), c.Resource(kind, "b"), c.Resource(kind, "c"), c.Resource(kind, "d")}
			scenario.Together(2, func(i int) { all[i].Create(dev(c, "view")).Succeeds() })
			scenario.Together(4, func(i int) {
				if i < 2 {
					c.Pass(time.Duration(seed%6) * 60 * time.Millisecond)
					all[i].Delete().Succeeds()
				} else {
					all[i].Create(dev(c, "view")).Succeeds()
				}
			})
			assert.Equal(t, "dev [view]", c.Access("A:role/dev"))
			scenario.Together(2, func(i int) { all[2+i].Delete().Succeeds() })
			assert.Equal(t, "none", c.Access("A:role/dev"))
		})
	})
}

func TestOwnershipCarriesOverToEntries(t *testing.T) {
	for name, test := range map[string]func(*scenario.Cluster){"sharing and renaming": sharingAndRenaming, "adoption": adoptionOfAnEntry} {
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
		a, b, found := c.Resource(kind, "a"), c.Resource(kind, "b"), c.Resource(kind, "found")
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
	a, b := c.Resource(kind, "a"), c.Resource(kind, "b")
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

func TestWhatAnEntryCannotExpress(t *testing.T) {
	withEntries(t, func(c *scenario.Cluster, mode cluster.Mode) {
		r := c.Resource(kind, "team")
		r.Create(dev(c, "view")).Succeeds()
		migrate(c, mode)
		if mode == cluster.MixedMode {
			r.Update(dev(c, "system:monitoring")).Succeeds()
			assert.Equal(c.T, "dev [system:monitoring]", c.Access("A:role/dev"), "the entry made way for the row")
			return
		}
		assert.Empty(c.T, c.Writes(func() {
			r.Update(dev(c, "system:monitoring", "Accounts: '444455556666'")).Fails("system:monitoring", "whole account")
			r.RollBack().Succeeds()
		}))
		refusedCleanly(c, mapping(c, "A:role/missing", "x", ""), "role/missing", "invalid principal")
		refusedCleanly(c, mapping(c, c.Own(), "x", "view", "Adopt: true"), "could lock out")
	})
}

func TestOthersEntriesThatOverrideARow(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		c.Principals("A:role/teams/dev", "A:role/node")
		r, nodes := c.Resource(kind, "team"), c.Resource(kind, "nodes")
		r.Create(dev(c, "view")).Succeeds()
		nodes.Create(c.With("AllowLockout: true\nMappings: {Arn: A:role/node, Type: EC2_LINUX}")).Succeeds()
		c.Describe(func(k *sandbox.Cluster) {
			k.NodeGroups, k.Mode = map[string]sandbox.NodeGroup{"blue": {Role: c.Expand("A:role/node")}}, cluster.MixedMode
		})
		c.PutEntry("A:role/teams/dev", "dev", "theirs")
		assert.Equal(t, "hidden", drift(c, true).Changes[0].Change)

		command := c.Expand("aws eks delete-access-entry --region us-east-1 --cluster-name prod --principal-arn A:role/teams/dev")
		assert.Empty(t, c.Writes(func() {
			r.Update(dev(c, "edit")).Fails(command)
			r.RollBack().Succeeds()
			r.Delete().Fails(command)
		}))
		c.DeleteEntry("A:role/teams/dev")
		r.Delete().Succeeds()
		assert.Equal(t, "none", c.Access("A:role/dev"))

		nodes.Delete().Succeeds()
		assert.Contains(t, c.Logged(), "role/node is to have nothing, but an access entry")

		c.PutEntry("A:role/teams/dev", "dev", "view")
		r.Create(dev(c, "view")).Succeeds()
		r.Delete().Succeeds() // the entry was there first, so the Create can be rolled back
	})
}

func TestDriftOfEntries(t *testing.T) {
	withEntries(t, func(c *scenario.Cluster, mode cluster.Mode) {
		c.Resource(kind, "team").Create(dev(c, "view")).Succeeds()
		migrate(c, mode)
		assert.False(c.T, drift(c, false).Drifted)
		scenario.Must(c.API.EKS.UpdateAccessEntry(c.T.Context(), &eks.UpdateAccessEntryInput{
			ClusterName: &c.API.Name, PrincipalArn: new(c.Expand("A:role/teams/dev")), KubernetesGroups: []string{"wider"},
		}))
		report := drift(c, true)
		assert.Equal(c.T, []awsauth.Difference{{
			Cluster: "prod", Where: "access entry", Principal: c.Expand("A:role/teams/dev"), Change: "changed", Ours: true,
			Before: `username "dev" with groups ["view"]`, After: `username "dev" with groups ["wider"]`,
		}}, report.Changes)
		assert.Equal(c.T, "dev [view]", c.Access("A:role/dev"))
	})
}

func TestSweepOfEntries(t *testing.T) {
	migrated := func(w *scenario.World, mode cluster.Mode) (*scenario.Cluster, *scenario.Resource) {
		c := w.Cluster()
		c.Principals("A:role/dev", "A:role/new")
		r := c.Resource(kind, "team")
		r.Create(dev(c, "system:masters")).Succeeds()
		migrate(c, mode)
		return c, r
	}
	scenario.Sweep(t, map[string]scenario.Scenario{
		"revoke a row and its entry": func(w *scenario.World) provider.Event {
			_, r := migrated(w, cluster.MixedMode)
			return r.Event(plan.Delete, "")
		},
		"demote one and add one, in API mode": func(w *scenario.World) provider.Event {
			c, r := migrated(w, cluster.APIMode)
			return r.Event(plan.Update, c.With("Mappings: [{Arn: A:role/dev, Groups: view}, {Arn: A:role/new, Groups: system:masters}]"))
		},
	})
}

func TestWhatAMigrationSettledStaysSettled(t *testing.T) {
	withEntries(t, func(c *scenario.Cluster, mode cluster.Mode) {
		c.Principals("A:role/monitor", "A:role/adopted")
		c.AddRole("A:role/adopted", "earlier", "system:monitoring")
		r, properties := c.Resource(kind, "team"), c.With(`Adopt: true
Accounts: '444455556666'
Mappings: [{Arn: A:role/dev, Username: dev, Groups: system:masters}, {Arn: A:role/monitor, Username: m, Groups: system:monitoring},
  {Arn: A:role/deleted}, {Arn: A:role/adopted, Groups: system:masters}]`)
		r.Create(properties).Succeeds()
		c.Resource("Custom::AccessEntryMigration", "migration").Create(c.With(`Approve: true
Abandon: '444455556666'
Overrides: [{Arn: A:role/dev, Groups: view}, {Arn: A:role/monitor, Groups: view}]
TargetAuthenticationMode: ` + string(mode))).Succeeds()

		assert.False(c.T, drift(c, true).Drifted)
		r.Update(properties + "\nRandomStr: x").Succeeds()
		r.Update(strings.Replace(properties, "Groups: system:masters", "Groups: edit", 1)).Succeeds()
		assert.Equal(c.T, "dev [edit]", c.Access("A:role/dev"))
		r.RollBack().Succeeds()
		assert.Equal(c.T, []string{"dev [view]", "m [view]"}, []string{c.Access("A:role/dev"), c.Access("A:role/monitor")})
		r.Delete().Succeeds()
		assert.NotContains(c.T, c.Access("A:role/adopted"), "admin")
	})
}
