package owners_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// held is a resource of one kind, in an account that is ready for it.
type held struct {
	resourceType, properties string
	thing                    string
	inForce                  func() bool
	// risks are those of the last owner's release.
	risks []plan.Risk
}

var kinds = map[string]func(*scenario.World) held{
	"role": func(w *scenario.World) held {
		return held{
			resourceType: roleType,
			properties:   role + "ManagedPolicyArns: " + administrator,
			thing:        "role ci",
			inForce:      func() bool { return w.State()["role ci"] != nil },
			risks:        []plan.Risk{plan.Revokes, plan.Destroys},
		}
	},
	"policy": func(w *scenario.World) held {
		return held{
			resourceType: policyType,
			properties:   policy,
			thing:        "policy reader",
			inForce:      func() bool { return w.State()["policy reader"] != nil },
			risks:        []plan.Risk{plan.Destroys},
		}
	},
	"attachments": func(w *scenario.World) held {
		w.PutRole("/", "Theirs", scenario.Trusting("ec2.amazonaws.com"))
		return held{
			resourceType: attachmentsType,
			properties:   "RoleName: Theirs\nManagedPolicyArns: " + administrator,
			thing:        "attachments of role Theirs",
			inForce:      func() bool { return w.State()["role Theirs"]["attached"] != "" },
			risks:        []plan.Risk{plan.Revokes},
		}
	},
	"row": func(w *scenario.World) held { return mapped(w, "aws-auth row") },
	"entry": func(w *scenario.World) held {
		w.ClusterMode = cluster.APIMode
		return mapped(w, "access entry")
	},
	"sync": func(w *scenario.World) held {
		s := w.Sync()
		s.Publish("app", scenario.Versioned("1"))
		return held{
			resourceType: syncType,
			properties:   s.FromS3("app", "Interval: 1m\nDestroyStackOnDeletion: true"),
			thing:        "stack app",
			inForce: func() bool {
				assert.Equal(w.T, "CREATE_COMPLETE", s.Stack("app")["status"], "a release never destroys the stack")
				return len(s.Tick(time.Hour)) > 0
			},
		}
	},
}

func mapped(w *scenario.World, kind string) held {
	c := w.Cluster()
	c.AddRole("A:role/ops", "ops", "system:masters") // so that releasing pat is no lockout
	c.Principals("A:role/pat")
	return held{
		resourceType: mappingType,
		properties:   c.With(adminMapping),
		thing:        c.Expand(kind + " A:role/pat of prod"),
		inForce:      func() bool { return c.Access("A:role/pat") != "none" },
		risks:        []plan.Risk{plan.Revokes},
	}
}

// forEachKind runs a test for each kind of thing, with records and without.
func forEachKind(t *testing.T, test func(*scenario.World, held)) {
	for name, prepare := range kinds {
		for _, recorded := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, recorded %t", name, recorded), func(t *testing.T) {
				t.Parallel()
				run(t, func(w *scenario.World) {
					if !recorded {
						withoutRecords(w)
					}
					test(w, prepare(w))
				})
			})
		}
	}
}

func TestTheClaimOfAStackDeletedByForceIsNamedListedAndReleased(t *testing.T) {
	forEachKind(t, func(w *scenario.World, h held) {
		dead := w.Resource(h.resourceType, "payments/Team")
		dead.Create(h.properties).Succeeds()
		dead.ForceDeleteStack()
		again := w.Resource(h.resourceType, "payments/Team")
		again.Create(h.properties).Succeeds()
		again.AtRest()
		line := h.thing + ": Team of the stack payments is "
		assert.Equal(w.T, []string{line + "alive", line + "orphaned"}, lines(survey(w).Things(true)))

		warnings := strings.Join(w.Warnings(func() { again.Delete().Succeeds() }), "")
		assert.Contains(w.T, warnings, "held by Team of the stack payments")
		assert.True(w.T, h.inForce())
		orphaned := survey(w).Things(true)
		require.Equal(w.T, []string{line + "orphaned"}, lines(orphaned))
		assert.Equal(w.T, dead.Stack.ID, orphaned[0].Owners[0].StackID)

		assert.Equal(w.T, h.risks, plan.RisksOf(release(w, dead, "")...))
		assert.False(w.T, h.inForce())
		assert.Empty(w.T, survey(w).Things(false))
		assert.Empty(w.T, releasesOf(w, dead, ""))
	})
}

func TestARetainedResourceIsReleasedAndALiveOneKeepsTheAccess(t *testing.T) {
	forEachKind(t, func(w *scenario.World, h held) {
		retained := w.Resource(h.resourceType, "payments/Old")
		retained.Create(h.properties).Succeeds()
		alive := w.Resource(h.resourceType, "payments/New")
		alive.Create(h.properties).Succeeds()
		retained.Retain()

		assert.Empty(w.T, plan.RisksOf(release(w, retained, "Old")...))
		assert.True(w.T, h.inForce())
		assert.Equal(w.T, []string{h.thing + ": New of the stack payments is alive"}, lines(survey(w).Things(false)))

		before := w.State()
		refused := releasesOf(w, alive, "")
		require.Len(w.T, refused, 1)
		assert.Contains(w.T, refused[0].Run(w.T.Context()).Error, "is not released, since it is alive")
		assert.Equal(w.T, before, w.State())
	})
}

func TestReleasingARenameThatWasRolledBackLeavesTheLiveResourceItsAccess(t *testing.T) {
	run(t, func(w *scenario.World) {
		c := w.Cluster()
		c.Principals("A:role/pat")
		const viewer = "Mappings: {Arn: A:role/pat, Username: pat, Groups: view}"
		w.Resource(mappingType, "payments/Old").Create(c.With(viewer)).Succeeds()
		renamed := w.Resource(mappingType, "payments/New")
		renamed.Create(c.With(adminMapping)).Succeeds()
		renamed.Retain()

		release(w, renamed, "")
		assert.Equal(w.T, "pat [view]", c.Access("A:role/pat"))
	})
}

func TestAWholeStackIsReleasedInAnOrderThatWorksAndLeavesTombstones(t *testing.T) {
	run(t, func(w *scenario.World) {
		reader := w.Resource(policyType, "payments/A")
		reader.Create(policy).Succeeds()
		ci := w.Resource(roleType, "payments/B")
		created := ci.Event(plan.Create, role+"ManagedPolicyArns: "+reader.PhysicalID)
		ci.Deliver(created).Succeeds()
		extra := w.Resource(attachmentsType, "payments/C")
		extra.Create("RoleName: ci\nManagedPolicyArns: " + administrator).Succeeds()
		w.PutPackage("s3://packages/user.zip", sandbox.Package{})
		registered := w.Resource("Custom::RegisterType", "payments/D")
		const registration = "TypeName: Acme::Db::User\nSchemaHandlerPackage: s3://packages/user.zip\nIamPolicy: "
		registered.Create(registration + scenario.AnyPolicy).Succeeds()
		ci.ForceDeleteStack()

		release(w, ci, "")
		ci.Redeliver(created).Succeeds()
		assert.NotContains(w.T, w.State(), "role ci")
		assert.NotContains(w.T, w.State(), "policy reader")
		for _, r := range []*scenario.Resource{reader, ci, extra, registered} {
			assert.True(w.T, new(r.Record()).Expires(), r.LogicalID)
			assert.Empty(w.T, r.Record().Holdings, r.LogicalID)
		}
	})
}

func TestAttachmentsOfTheFirstReleaseAreFoundByTheirDigests(t *testing.T) {
	run(t, func(w *scenario.World) {
		withoutRecords(w)
		h := kinds["attachments"](w)
		for _, address := range []string{"deleted/Extra", "retaining/Extra"} {
			w.Resource(h.resourceType, address).Create(h.properties).Succeeds()
		}
		deleted := w.Resource(h.resourceType, "deleted/Extra")
		retained := w.Resource(h.resourceType, "retaining/Extra")
		stripNames(w, deleted)
		stripNames(w, retained)
		deleted.ForceDeleteStack()
		retained.Retain()

		assert.Equal(w.T, []string{
			h.thing + ": Extra of the stack deleted is orphaned",
			h.thing + ": a resource of the stack retaining is orphaned",
		}, lines(survey(w).Things(true)))
		assert.Contains(w.T, releasesOf(w, retained, "")[0].Run(w.T.Context()).Error, "give it with --logical-id")
		release(w, deleted, "")
		release(w, retained, "Extra")
		assert.False(w.T, h.inForce())
	})
}

// stripNames leaves a listing's tag as the first release wrote it.
func stripNames(w *scenario.World, r *scenario.Resource) {
	key := "stackhand:lists:" + ownership.Owner{StackID: r.Stack.ID, LogicalID: r.LogicalID}.ID()
	tags := iamapi.Tags{key: w.State()["role Theirs"]["tag "+key]}
	tags[key] = "v=1 p=" + tags.Field(key, "p")
	scenario.Must(w.IAM.TagRole(w.T.Context(), &iam.TagRoleInput{RoleName: new("Theirs"), Tags: tags.List()}))
}

func TestTheFunctionReleasesOnlyWhatCloudFormationShowsToBeOrphaned(t *testing.T) {
	for reason, prepare := range map[string]func(*scenario.World, *scenario.Resource){
		"it is alive": func(_ *scenario.World, r *scenario.Resource) { r.AtRest() },
		"it is unknown: the stack is UPDATE_IN_PROGRESS": func(_ *scenario.World, r *scenario.Resource) {
			r.Retain()
			r.StackIs("UPDATE_IN_PROGRESS")
		},
		"its state is unknown": func(w *scenario.World, r *scenario.Resource) {
			r.ForceDeleteStack()
			deny(w, "cloudformation:DescribeStacks")
		},
		"in eu-west-1, and this function sees only": func(_ *scenario.World, r *scenario.Resource) {
			r.Stack.ID = strings.Replace(r.Stack.ID, scenario.Region, "eu-west-1", 1)
		},
		"its stack is of 444455556666": func(_ *scenario.World, r *scenario.Resource) {
			r.Stack.ID = strings.Replace(r.Stack.ID, sandbox.AccountID, "444455556666", 1)
		},
	} {
		run(t, func(w *scenario.World) {
			r := w.Resource(roleType, "payments")
			r.Create(role).Succeeds()
			prepare(w, r)
			before := w.State()
			const event = "{Action: Release, StackId: %q, LogicalResourceId: It, ResourceType: %q, " +
				"Holdings: [{PhysicalResourceId: ci}]}"
			_, err := scenario.Act[plan.Report](w, "iam", fmt.Sprintf(event, r.Stack.ID, roleType))
			assert.ErrorContains(w.T, err, reason)
			assert.Equal(w.T, before, w.State())
		})
	}
}

func TestAnOwnerThatComesBackAfterThePlanIsRefused(t *testing.T) {
	run(t, func(w *scenario.World) {
		r := w.Resource(roleType, "payments")
		r.Create(role).Succeeds()
		r.Retain()
		pending := releasesOf(w, r, "")[0]
		assert.Empty(w.T, pending.Plan(w.T.Context()).Error)

		r.Create(role).Succeeds()
		stored := r.RecordText()
		assert.Equal(w.T, "It of the stack payments is not released, since it is alive: the stack has this resource",
			pending.Run(w.T.Context()).Error)
		assert.Contains(w.T, w.State(), "role ci")
		assert.Equal(w.T, stored, r.RecordText())
	})
}

func TestAReleaseThatFailsCanBeRunAgain(t *testing.T) {
	run(t, func(w *scenario.World) {
		r := w.Resource(roleType, "payments")
		r.Create(role).Succeeds()
		r.ForceDeleteStack()
		deny(w, "iam:DeleteRole")
		assert.Contains(w.T, releasesOf(w, r, "")[0].Run(w.T.Context()).Error, "iam:DeleteRole")
		assert.Zero(w.T, r.Record().Deleted)

		w.Intercept(nil)
		release(w, r, "")
		assert.NotContains(w.T, w.State(), "role ci")
	})
}

func TestReleasesFollowOneAnotherThroughStaleReads(t *testing.T) {
	scenario.Seeds(t, 4, func(t *testing.T, seed uint64) {
		scenario.Run(t, sandbox.Realistic(seed), func(w *scenario.World) {
			require.NoError(w.T, w.SeedInstall(w.T.Context(), scenario.Region))
			reader := w.Resource(policyType, "payments/A")
			reader.Create(policy).Succeeds()
			for _, address := range []string{"payments/B", "payments/C"} {
				w.Resource(roleType, address).Create(role + "ManagedPolicyArns: " + reader.PhysicalID).Succeeds()
			}
			w.Resource(attachmentsType, "payments/D").Create("RoleName: ci\nManagedPolicyArns: " + administrator).Succeeds()
			reader.ForceDeleteStack()
			w.Settle()

			for _, one := range releasesOf(w, reader, "") {
				assert.Empty(w.T, one.Plan(w.T.Context()).Error)
				assert.Empty(w.T, one.Run(w.T.Context()).Error)
			}
			assert.NotContains(w.T, w.State(), "role ci")
			assert.NotContains(w.T, w.State(), "policy reader")
		})
	})
}
