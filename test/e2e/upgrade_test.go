//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/harness"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// newMixedWorld is a world in which the first release's functions get the events that forRelease picks.
func newMixedWorld(t *testing.T, forRelease func(event []byte) bool) *world {
	harness.ReleasedBootstrap(t, "registry")
	w := newWorld(t)
	w.forRelease = forRelease
	return w
}

// upgrade is a resource that the release creates, and what today's Update changes it to.
type upgrade struct {
	resourceType  string
	first, second string
	// thing and trait are where the account's state shows the Update, by a text that only second has.
	thing, trait, shows string
	// oneWay says that neither a rollback nor a Delete undoes anything.
	oneWay bool
}

func roleTrusting(service string) string {
	return "RoleName: ci\nTags: [{Key: team, Value: a}]\nManagedPolicyArns: [arn:aws:iam::aws:policy/ReadOnlyAccess]\n" +
		"PolicyDocument: " + scenario.AnyPolicy + "\nAssumeRolePolicyDocument: " + scenario.Trusting(service)
}

func devMapping(c *scenario.Cluster, group string) string {
	c.Principals("A:role/dev")
	return c.With("Mappings: {Arn: A:role/dev, Username: dev, Groups: [" + group + "]}")
}

// upgrades set an account up for each of the seven types.
var upgrades = map[string]func(*world) upgrade{
	"role": func(*world) upgrade {
		return upgrade{
			resourceType: "Custom::IamRole",
			first:        roleTrusting("ec2.amazonaws.com"),
			second:       roleTrusting("glue.amazonaws.com"),
			thing:        "role ci", trait: "trust", shows: "glue",
		}
	},
	"policy": func(*world) upgrade {
		first := "ManagedPolicyName: p\nPolicyDocument: " + scenario.AnyPolicy
		return upgrade{
			resourceType: "Custom::IamManagedPolicy",
			first:        first,
			second:       strings.Replace(first, "ListAllMyBuckets", "GetObject", 1),
			thing:        "policy p", trait: "document", shows: "GetObject",
		}
	},
	"attachments": func(w *world) upgrade {
		w.PutRole("/", "nodes", scenario.Trusting("ec2.amazonaws.com"))
		return upgrade{
			resourceType: "Custom::IamPolicyAttachments",
			first:        "RoleName: nodes\nManagedPolicyArns: [arn:aws:iam::aws:policy/ReadOnlyAccess]",
			second:       "RoleName: nodes\nManagedPolicyArns: [arn:aws:iam::aws:policy/SecurityAudit]",
			thing:        "role nodes", trait: "attached", shows: "SecurityAudit",
		}
	},
	"registry": func(w *world) upgrade {
		at := func(version string) string {
			address := "s3://packages/user-" + version + ".zip"
			w.PutPackage(address, sandbox.Package{})
			return "TypeName: Acme::Db::User\nIamPolicy: " + scenario.AnyPolicy +
				"\nVersion: " + version + "\nSchemaHandlerPackage: " + address
		}
		return upgrade{
			resourceType: "Custom::RegisterType",
			first:        at("1.0.0"),
			second:       at("2.0.0"),
			thing:        "type Acme::Db::User in us-east-1", trait: "package", shows: "2.0.0",
			oneWay: true,
		}
	},
	"mapping": func(w *world) upgrade {
		c := w.Cluster()
		return upgrade{
			resourceType: "Custom::AwsAuthMapping",
			first:        devMapping(c, "view"),
			second:       devMapping(c, "edit"),
			thing:        "ConfigMap aws-auth of prod in us-east-1", trait: "mapRoles", shows: "edit",
		}
	},
	"migration": func(w *world) upgrade {
		c := w.Cluster()
		c.Principals("A:role/dev")
		c.AddRole("A:role/dev", "dev", "view")
		return upgrade{
			resourceType: "Custom::AccessEntryMigration",
			first:        c.With("Approve: true"),
			second:       c.With("Approve: true\nTargetAuthenticationMode: API"),
			thing:        "ConfigMap stackhand-aws-auth-backup of prod in us-east-1", trait: "mapRoles", shows: "role/dev",
			oneWay: true,
		}
	},
	"sync": func(w *world) upgrade {
		s := w.Sync()
		s.Publish("app", "Parameters: {Delay: {Type: String}}\nOutputs: {Delay: {Value: !Ref Delay}}\n"+
			"Resources: {Queue: {Type: AWS::SQS::Queue, Properties: {DelaySeconds: !Ref Delay}}}")
		return upgrade{
			resourceType: "Custom::StackSync",
			first:        s.FromS3("app", "DestroyStackOnDeletion: true\nParameters: {Delay: 10}"),
			second:       s.FromS3("app", "DestroyStackOnDeletion: true\nParameters: {Delay: 20}"),
			thing:        "stack app in us-east-1", trait: "outputs", shows: "20",
		}
	},
}

func TestUpgradeFromTheRelease(t *testing.T) {
	for name, setUp := range upgrades {
		t.Run(name, func(t *testing.T) {
			var upgraded atomic.Bool
			w := newMixedWorld(t, func([]byte) bool { return !upgraded.Load() })
			u := setUp(w)
			shown := func() string { return w.State()[u.thing][u.trait] }
			before := shown()

			r := w.Resource(u.resourceType, "parent")
			r.Create(u.first).Succeeds()
			w.Idle()
			id := r.PhysicalID
			created := shown()
			assert.NotContains(t, created, u.shows)

			upgraded.Store(true)
			assert.Empty(t, w.Writes(func() { r.Update(u.first).Succeeds() }))
			assert.Equal(t, id, r.PhysicalID)
			r.Update(u.second).Succeeds()
			updated := shown()
			assert.Contains(t, updated, u.shows)

			wantRolledBack := created
			wantDeleted := before
			if u.oneWay {
				wantRolledBack = updated
				wantDeleted = updated
			}
			r.RollBack().Succeeds()
			assert.Equal(t, wantRolledBack, shown())
			r.Delete().Succeeds()
			assert.Equal(t, wantDeleted, shown())
			assert.Len(t, w.emulators, 2, "one function of each version has run")
		})
	}
}

// ofOldStack picks the events of the stacks whose names begin with "old".
func ofOldStack(event []byte) bool { return bytes.Contains(event, []byte(":stack/old")) }

func TestUpgradeSharesARoleBetweenVersions(t *testing.T) {
	w := newMixedWorld(t, ofOldStack)
	var owners []*scenario.Resource
	for _, address := range []string{"old@us-east-1", "new@eu-west-1", "old@us-west-2", "new@eu-north-1"} {
		owners = append(owners, w.Resource("Custom::IamRole", address))
	}
	all := func(request func(*scenario.Resource) scenario.Reply) {
		scenario.Together(len(owners), func(i int) { request(owners[i]).Succeeds() })
	}

	all(func(r *scenario.Resource) scenario.Reply { return r.Create(roleTrusting("ec2.amazonaws.com")) })
	id := w.RoleID("ci")
	all(func(r *scenario.Resource) scenario.Reply { return r.Update(roleTrusting("glue.amazonaws.com")) })
	assert.Contains(t, w.State()["role ci"]["trust"], "glue")
	assert.Empty(t, w.Writes(func() {
		all(func(r *scenario.Resource) scenario.Reply { return r.Update(roleTrusting("glue.amazonaws.com")) })
	}), "neither version rewrites what the other wrote")

	// Each version names the other's owners when it refuses a rival.
	different := roleTrusting("ec2.amazonaws.com")
	w.Resource("Custom::IamRole", "old-rival").Create(different).Fails("of the stack new")
	w.Resource("Custom::IamRole", "new-rival@eu-west-1").Create(different).Fails("of the stack old")

	scenario.Together(2, func(i int) { owners[i].Delete().Succeeds() })
	assert.Equal(t, id, w.RoleID("ci"))
	scenario.Together(2, func(i int) { owners[2+i].Delete().Succeeds() })
	assert.Empty(t, w.State())
}

func TestUpgradeSharesAClusterBetweenVersions(t *testing.T) {
	t.Run("in aws-auth", func(t *testing.T) { shareCluster(t, newMixedWorld(t, ofOldStack).Cluster()) })
	t.Run("in access entries", func(t *testing.T) {
		c := newMixedWorld(t, ofOldStack).Cluster()
		c.Resource("Custom::AccessEntryMigration", "migration").
			Create(c.With("Approve: true\nTargetAuthenticationMode: API")).Succeeds()
		shareCluster(t, c)
	})
}

// shareCluster has a stack on each version map a role of its own and one that both declare, all at once.
func shareCluster(t *testing.T, c *scenario.Cluster) {
	names := []string{"old", "new"}
	c.Principals("A:role/old", "A:role/new", "A:role/shared")
	owners := []*scenario.Resource{
		c.Resource("Custom::AwsAuthMapping", names[0]),
		c.Resource("Custom::AwsAuthMapping", names[1]),
	}
	declare := func(i int, group string) string {
		const mappings = "Mappings: [{Arn: A:role/shared, Username: shared}, {Arn: A:role/%s, Username: %[1]s, Groups: [%s]}]"
		return c.With(fmt.Sprintf(mappings, names[i], group))
	}
	access := func() []string {
		return []string{c.Access("A:role/old"), c.Access("A:role/new"), c.Access("A:role/shared")}
	}

	// Each version has a turn as the last owner.
	for first := range owners {
		scenario.Together(2, func(i int) { owners[i].Create(declare(i, "view")).Succeeds() })
		scenario.Together(2, func(i int) { owners[i].Update(declare(i, "edit")).Succeeds() })
		assert.Equal(t, []string{"old [edit]", "new [edit]", "shared []"}, access())
		scenario.Together(2, func(i int) { owners[i].RollBack().Succeeds() })
		want := []string{"old [view]", "new [view]", "shared []"}
		assert.Equal(t, want, access())

		owners[first].Delete().Succeeds()
		want[first] = "none"
		assert.Equal(t, want, access())
		owners[1-first].Delete().Succeeds()
		assert.Equal(t, []string{"none", "none", "none"}, access())
	}
}

// The release knows nothing of declared policies. Its own entries, and its claims
// on shared ones, must come through whatever today's function does beside it.
func TestUpgradeLosesNothingOfTheReleasesToAccessPolicies(t *testing.T) {
	for _, mode := range []cluster.Mode{cluster.MixedMode, cluster.APIMode} {
		t.Run(string(mode), func(t *testing.T) {
			c := newMixedWorld(t, ofOldStack).Cluster()
			c.Principals("A:role/own", "A:role/shared", "A:role/scoped")
			c.Resource("Custom::AccessEntryMigration", "migration").
				Create(c.With("Approve: true\nTargetAuthenticationMode: " + string(mode))).Succeeds()
			meetPolicies(t, c)
		})
	}
}

func meetPolicies(t *testing.T, c *scenario.Cluster) {
	viewer := scenario.Mapping{Username: "pat", Groups: []string{"view"}}
	editor := scenario.Mapping{Username: "pat", Groups: []string{"edit"}}
	scoped := viewer
	scoped.Policies = []sandbox.AccessPolicy{{Name: "AmazonEKSEditPolicy", Namespaces: []string{"web"}}}
	ofOld := func(own scenario.Mapping) string {
		return c.With("Mappings: [" + own.Item("A:role/own") + ", " + viewer.Item("A:role/shared") + "]")
	}
	assertAccess := func(own, shared string) {
		t.Helper()
		assert.Equal(t, own, c.Access("A:role/own"))
		assert.Equal(t, shared, c.Access("A:role/shared"))
		assert.Equal(t, scoped.Access(), c.Access("A:role/scoped"))
	}

	c.Resource("Custom::AwsAuthMapping", "new").Create(c.With("Mappings: " + scoped.Item("A:role/scoped"))).Succeeds()
	old := c.Resource("Custom::AwsAuthMapping", "old")
	old.Create(ofOld(viewer)).Succeeds()
	assertAccess(viewer.Access(), viewer.Access())

	// Today's function overrules the release's claim, and the release goes on working beside it.
	overruling := c.Resource("Custom::AwsAuthMapping", "new-overruling")
	overruling.Create(c.With("Adopt: true\nMappings: " + scoped.Item("A:role/shared"))).Succeeds()
	assertAccess(viewer.Access(), scoped.Access())
	old.Update(ofOld(editor)).Succeeds()
	assertAccess(editor.Access(), scoped.Access())
	old.RollBack().Succeeds()
	assertAccess(viewer.Access(), scoped.Access())

	overruling.Delete().Succeeds()
	assertAccess(viewer.Access(), viewer.Access())
	old.Delete().Succeeds()
	assertAccess("none", "none")
}
