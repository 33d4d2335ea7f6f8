package awsauthmapping_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func lostRaceIsRecomputed(c *scenario.Cluster) {
	c.On(updateAuth, func(n int, _ sandbox.Call) sandbox.Fault {
		if n == 1 {
			c.AddRole("A:role/rival", "rival")
		}
		return sandbox.Fault{}
	})
	c.Resource(kind, "a").Create(dev(c, "view")).Succeeds()
	assert.Equal(c.T, []string{"dev [view]", "rival []"}, []string{c.Access("A:role/dev"), c.Access("A:role/rival")})

	// The same when there is no aws-auth, and another writer creates it first.
	c.Describe(func(k *sandbox.Cluster) { k.Mode = cluster.MixedMode })
	for _, name := range []string{awsauth.Name, awsauth.LastHandledName} {
		require.NoError(c.T, c.API.Delete(c.T.Context(), c.ConfigMap(name)))
	}
	c.Grant()
	c.On("kubernetes:Patch aws-auth", func(int, sandbox.Call) sandbox.Fault {
		c.AddRole("A:role/first", "first")
		return sandbox.Fault{}
	})
	c.Resource(kind, "b").Create(dev(c, "edit")).Succeeds()
	assert.Equal(c.T, []string{"dev [edit]", "first []"}, []string{c.Access("A:role/dev"), c.Access("A:role/first")})
}

func fiftyStacks(c *scenario.Cluster) {
	stacks := 50
	nodes := 20
	if testing.Short() {
		stacks = 8
		nodes = 4
	}
	var eks sync.WaitGroup
	eks.Go(func() {
		for i := range nodes {
			c.AddRole(fmt.Sprint("A:role/node", i), nodeName, "system:bootstrappers", "system:nodes")
			c.Pass(40 * c.Options().Latency)
		}
	})
	resources := make([]*scenario.Resource, stacks)
	scenario.Together(stacks, func(i int) {
		resources[i] = c.Resource(kind, fmt.Sprint("team", i))
		own := fmt.Sprintf("{Arn: A:role/team%d, Username: team%[1]d}", i)
		resources[i].Create(c.With("Mappings: [" + own + ", {Arn: A:role/shared, Username: shared}]")).Succeeds()
	})
	eks.Wait()
	for i := range stacks {
		assert.Equal(c.T, fmt.Sprintf("team%d []", i), c.Access(fmt.Sprint("A:role/team", i)))
	}
	ledger := scenario.Must(awsauth.LedgerOf(c.ConfigMap(awsauth.Name)))
	assert.Len(c.T, ledger.Holdings[c.Expand("A:role/shared")].Claims, stacks)

	scenario.Together(stacks, func(i int) { resources[i].Delete().Succeeds() })
	assert.Len(c.T, awsauth.Parse(c.Data()).Rows, 1+nodes, "the function's row and the nodes'")
	for i := range nodes {
		assert.Equal(c.T, linuxNode, c.Access(fmt.Sprint("A:role/node", i)))
	}
}

// Each request is sent, and runs to its end, just before one call of the migration.
func TestRaceOfAMappingWithEachCallOfAMigration(t *testing.T) {
	requests := map[string]func(*scenario.Cluster, *scenario.Resource) scenario.Reply{
		"dev [edit]": func(c *scenario.Cluster, r *scenario.Resource) scenario.Reply { return r.Update(dev(c, "edit")) },
		"none":       func(_ *scenario.Cluster, r *scenario.Resource) scenario.Reply { return r.Delete() },
	}
	stride := 1
	if testing.Short() {
		stride = 9
	}
	for access, request := range requests {
		reached := true
		for nth := 1; reached; nth += stride {
			run(t, sandbox.Options{ClusterUpdate: 50 * time.Millisecond}, func(c *scenario.Cluster) {
				c.Principals("A:role/dev")
				r := c.Resource(kind, "team")
				r.Create(dev(c, "system:masters")).Succeeds()
				reached = migrateWithInterruption(c, nth, func() { request(c, r).Succeeds() })
				if reached {
					assert.Equal(t, access, c.Access("A:role/dev"), "before call %d", nth)
				}
			})
		}
	}
}

// migrateWithInterruption runs interrupt before the nth call, and reports whether there were that many.
func migrateWithInterruption(c *scenario.Cluster, nth int, interrupt func()) bool {
	var calls atomic.Int64
	c.Intercept(func(sandbox.Call) sandbox.Fault {
		if calls.Add(1) == int64(nth) {
			interrupt()
		}
		return sandbox.Fault{}
	})
	migrate(c, cluster.APIMode)
	c.Idle()
	return calls.Load() >= int64(nth)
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
				teams[i] = c.Resource(kind, fmt.Sprint("team", i))
				if i%3 > 0 {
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
			var all []*scenario.Resource
			for _, stack := range []string{"a", "b", "c", "d"} {
				all = append(all, c.Resource(kind, stack))
			}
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
