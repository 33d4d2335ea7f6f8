package awsauthmapping_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// moment is what the cluster made of a principal just after a call.
type moment struct {
	call  string
	who   sandbox.Identity
	known bool
}

// afterEachWrite runs do, and looks at devRole after each call that writes. It gives
// each an instant of its own, so that concurrent calls hide no state from it.
func afterEachWrite(c *scenario.Cluster, do func()) []moment {
	var mu sync.Mutex
	var moments []moment
	var lastInstant time.Time
	c.Intercept(func(call sandbox.Call) sandbox.Fault {
		if !call.Writes() || c.OfRecord(call) {
			return sandbox.Fault{}
		}
		mu.Lock()
		defer mu.Unlock()
		delay := max(0, time.Until(lastInstant)) + time.Millisecond
		lastInstant = time.Now().Add(delay)
		time.AfterFunc(delay+time.Microsecond, func() {
			who, known := c.Identify(scenario.Region, scenario.ClusterName, c.Expand(devRole))
			mu.Lock()
			defer mu.Unlock()
			moments = append(moments, moment{call: call.Action, who: who, known: known})
		})
		return sandbox.Fault{Delay: delay}
	})
	do()
	c.Pass(time.Second)
	c.Intercept(nil)
	mu.Lock()
	defer mu.Unlock()
	return moments
}

// powersOf lists what an identity is and can do, by the sandbox's rules for access policies.
func powersOf(who sandbox.Identity) []string {
	powers := []string{"sign in", "be " + who.Username}
	for _, group := range who.Groups {
		if group != "system:masters" { // it counts as all that follows
			powers = append(powers, "be in "+group)
		}
	}
	for _, namespace := range []string{"", "web", "db", "dev-1", "dev-2", "other"} {
		for _, resource := range []string{"pods", "secrets", "widgets"} {
			for _, verb := range []string{"get", "delete"} {
				if who.Can(verb, resource, namespace) {
					powers = append(powers, fmt.Sprintf("%s %s in %q", verb, resource, namespace))
				}
			}
		}
	}
	return powers
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(item string) bool { return slices.Contains(some, item) })
}

// assertBetween holds each call of a request to the access before it and after it.
func assertBetween(c *scenario.Cluster, from, to scenario.Mapping, request func() scenario.Reply) {
	c.T.Helper()
	before := powersOf(from.Identity())
	after := powersOf(to.Identity())
	either := slices.Concat(before, after)
	both := without(before, without(before, after))
	// EKS makes an entry with no policy, and it hides the row at once. No order of calls avoids that gap.
	if from.Identity().Admin && c.Entry(devRole) == nil {
		both = without(both, without(both, powersOf(sandbox.Identity{Username: to.Username, Groups: to.Groups})))
	}

	story := fmt.Sprintf("from %s to %s", from.Access(), to.Access())
	for _, m := range afterEachWrite(c, func() { request().Succeeds() }) {
		story += fmt.Sprintf("\n%s: %v", m.call, m.who)
		require.True(c.T, m.known, "locked out %s", story)
		require.Empty(c.T, without(powersOf(m.who), either), "more than the old and new access together, %s", story)
		require.Empty(c.T, without(both, powersOf(m.who)), "access that both grant has lapsed, %s", story)
	}
	require.Equal(c.T, to.Access(), c.Access(devRole), story)
}

func declaring(c *scenario.Cluster, m scenario.Mapping) string {
	return c.With("Mappings: [" + m.Item(devRole) + "]")
}

// seededWithEntries runs a seeded test in turn in the two modes that have access entries.
func seededWithEntries(t *testing.T, seeds int, test func(*scenario.Cluster, *rand.Rand)) {
	scenario.Seeds(t, seeds, func(t *testing.T, seed uint64) {
		scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
			w.ClusterMode = []cluster.Mode{cluster.APIMode, cluster.MixedMode}[seed%2]
			c := w.Cluster()
			c.Principals(devRole)
			test(c, rand.New(rand.NewPCG(seed, 0)))
		})
	})
}

func TestEveryCallLeavesAccessBetweenTheOldAndTheNew(t *testing.T) {
	seededWithEntries(t, 6, func(c *scenario.Cluster, random *rand.Rand) {
		current := scenario.RandomMapping(random)
		r := c.Resource(kind, "team")
		r.Create(declaring(c, current)).Succeeds()
		for range 8 {
			next := scenario.RandomMapping(random)
			assertBetween(c, current, next, func() scenario.Reply { return r.Update(declaring(c, next)) })
			if random.IntN(3) == 0 {
				assertBetween(c, next, current, r.RollBack)
			} else {
				current = next
			}
		}

		for _, m := range afterEachWrite(c, func() { r.Delete().Succeeds() }) {
			if m.known {
				assert.Subset(c.T, powersOf(current.Identity()), powersOf(m.who), "after %s of a Delete", m.call)
			}
		}
		assert.Equal(c.T, "none", c.Access(devRole))
	})
}

func TestANewPolicyTakesEffectBeforeTheOldOneGoes(t *testing.T) {
	const lag = 2 * time.Second
	withPolicy := func(c *scenario.Cluster, name string) string {
		return c.With("Mappings: {Arn: " + devRole + ", Username: dev, " +
			"AccessPolicies: {PolicyArn: " + name + ", AccessScope: {Type: cluster}}}")
	}
	scenario.Run(t, sandbox.Options{Lag: lag}, func(w *scenario.World) {
		w.ClusterMode = cluster.APIMode
		c := w.Cluster()
		c.Principals(devRole)
		r := c.Resource(kind, "team")
		r.Create(withPolicy(c, "AmazonEKSViewPolicy")).Succeeds()
		c.Settle()

		moments := afterEachWrite(c, func() { r.Update(withPolicy(c, "AmazonEKSEditPolicy")).Succeeds() })
		require.NotEmpty(t, moments)
		for _, m := range moments {
			assert.NotEmpty(t, m.who.Policies, "after %s", m.call)
		}
		c.Settle()
		assert.Equal(t, "dev [] AmazonEKSEditPolicy", c.Access(devRole))
	})
}
