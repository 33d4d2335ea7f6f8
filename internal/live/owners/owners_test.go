package owners_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/live"
	"github.com/stackhand/stackhand/internal/live/owners"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func deny(w *scenario.World, action string) {
	w.Intercept(func(c sandbox.Call) sandbox.Fault {
		if c.Action == action {
			return sandbox.Fault{Refuse: sandbox.Denied(c)}
		}
		return sandbox.Fault{}
	})
}

func TestAnOwnerOfARoleIsJudgedInItsOwnRegion(t *testing.T) {
	run(t, func(w *scenario.World) {
		w.Resource(roleType, "east").Create(role).Succeeds()
		w.Resource(roleType, "north@eu-north-1").Create(role).Succeeds()
		dead := w.Resource(roleType, "west@eu-west-1")
		dead.Create(role).Succeeds()
		dead.ForceDeleteStack()

		want := []string{
			"role ci: It of the stack east is alive",
			"role ci: It of the stack north is alive",
			"role ci: It of the stack west is orphaned",
		}
		assert.Equal(w.T, want, lines(survey(w).Things(false)))
		assert.Equal(w.T, want, lines(survey(w, scenario.Region, "eu-west-1").Things(false)))
		release(w, dead, "")
		assert.Equal(w.T, want[:2], lines(survey(w).Things(false)))
	})
}

func TestAStackThatCloudFormationHasForgotten(t *testing.T) {
	for kind, state := range map[string]string{
		"role": "orphaned",
		"sync": "orphaned",
		"row":  "unknown", // a stack in another account can hold a row
	} {
		run(t, func(w *scenario.World) {
			withoutRecords(w)
			h := kinds[kind](w)
			r := w.Resource(h.resourceType, "payments")
			r.Create(h.properties).Succeeds()
			r.StackIs("")

			things := survey(w).Things(false)
			require.Equal(w.T, []string{h.thing + ": It of the stack payments is " + state}, lines(things))
			assert.Empty(w.T, things[0].Owners[0].StackID)
			release(w, r, "")
			assert.False(w.T, h.inForce(), "whoever knows the id can release it")
		})
	}
}

func TestACallThatIsDeniedIsReportedAndOrphansNobody(t *testing.T) {
	for action, want := range map[string]string{
		"cloudformation:ListStacks":         "unknown",
		"cloudformation:DescribeStacks":     "unknown",
		"cloudformation:ListStackResources": "unknown",
		"eks:ListClusters":                  "alive",
		"iam:ListPolicies":                  "alive",
		"s3:ListObjectsV2":                  "alive",
	} {
		run(t, func(w *scenario.World) {
			withoutRecords(w)
			w.Resource(roleType, "payments").Create(role).Succeeds()
			deny(w, action)

			s := owners.Take(w.T.Context(), placesOf(w, "reader"), noProgress)
			assert.Equal(w.T, []string{"role ci: It of the stack payments is " + want}, lines(s.Things(false)), action)
			assert.Empty(w.T, s.Things(true), action)
			require.Len(w.T, s.Problems, 1, action)
			assert.Contains(w.T, s.Problems[0].Error, action)
			assert.NotContains(w.T, s.Problems[0].Error, "function")
		})
	}
}

func TestTheRecordStandsInForAClusterThatCannotBeRead(t *testing.T) {
	run(t, func(w *scenario.World) {
		h := kinds["row"](w)
		r := w.Resource(h.resourceType, "payments")
		r.Create(h.properties).Succeeds()
		r.ForceDeleteStack()

		outsider := placesOf(w, "reader")[0]
		s := owners.OfStack(w.T.Context(), outsider, r.Stack.ID, "", noProgress)
		require.Len(w.T, s.Problems, 1)
		assert.Contains(w.T, s.Problems[0].Error, "read the owners in the cluster prod")
		want := "mappings of cluster " + sandbox.AccountID + "/prod: It of the stack payments is orphaned"
		assert.Equal(w.T, []string{want}, lines(s.Things(true)))
		assert.Empty(w.T, s.Releases()[0].Run(w.T.Context()).Error)
		assert.False(w.T, h.inForce())
	})
}

func TestTheReadOnlyRoleFindsEveryKindOfOrphan(t *testing.T) {
	forEachKind(t, func(w *scenario.World, h held) {
		r := w.Resource(h.resourceType, "payments")
		r.Create(h.properties).Succeeds()
		r.ForceDeleteStack()
		if h.resourceType == mappingType {
			require.NoError(w.T, w.GrantReadOnly(w.T.Context(), scenario.Region, scenario.ClusterName))
		}

		reader := live.Install{Env: scenario.Must(w.ReadOnlyEnv(scenario.Region)), Prefix: "stackhand"}
		s := owners.Take(w.T.Context(), reader.Places(nil, nil), noProgress)
		assert.Empty(w.T, s.Problems)
		assert.Equal(w.T, []string{h.thing + ": It of the stack payments is orphaned"}, lines(s.Things(true)))
	})
}
