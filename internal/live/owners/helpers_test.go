package owners_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/live"
	"github.com/stackhand/stackhand/internal/live/owners"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/record"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const (
	roleType        = "Custom::IamRole"
	policyType      = "Custom::IamManagedPolicy"
	attachmentsType = "Custom::IamPolicyAttachments"
	mappingType     = "Custom::AwsAuthMapping"
	syncType        = "Custom::StackSync"

	administrator = "arn:aws:iam::aws:policy/AdministratorAccess"
	adminMapping  = "Mappings: {Arn: A:role/pat, Groups: system:masters}"
)

var (
	role   = "RoleName: ci\nAssumeRolePolicyDocument: " + scenario.Trusting("ec2.amazonaws.com") + "\n"
	policy = "ManagedPolicyName: reader\nPolicyDocument: " + scenario.AnyPolicy
)

func run(t *testing.T, test func(*scenario.World)) {
	t.Helper()
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		require.NoError(w.T, w.SeedInstall(w.T.Context(), scenario.Region))
		test(w)
	})
}

// withoutRecords has the functions keep no record, as the first release kept none.
func withoutRecords(w *scenario.World) { w.Variables[record.BucketVariable] = "" }

// placesOf are Regions of the account as the named role sees them, or with no name its administrator.
func placesOf(w *scenario.World, roleName string, regions ...string) []live.Place {
	env := awsenv.Env{
		AWS:       w.Config(scenario.Region, roleName),
		Getenv:    func(string) string { return "" },
		Transport: w.ClusterTransport(),
	}
	return live.Install{Env: env, Prefix: "stackhand"}.Places(regions, nil)
}

func noProgress(string, int, int) {}

func survey(w *scenario.World, regions ...string) owners.Survey {
	w.T.Helper()
	s := owners.Take(w.T.Context(), placesOf(w, "", regions...), noProgress)
	assert.Empty(w.T, s.Problems)
	return s
}

// lines has a line for each owner of each thing.
func lines(things []owners.Thing) []string {
	var all []string
	for _, thing := range things {
		for _, o := range thing.Owners {
			all = append(all, fmt.Sprintf("%s: %s is %s", thing.Thing, o, o.State))
		}
	}
	return all
}

func releasesOf(w *scenario.World, r *scenario.Resource, logicalID string) []owners.Release {
	w.T.Helper()
	s := owners.OfStack(w.T.Context(), placesOf(w, "", r.Stack.Region)[0], r.Stack.ID, logicalID, noProgress)
	assert.Empty(w.T, s.Problems)
	return s.Releases()
}

// release releases all that a stack left, and returns the changes. Each plan must write nothing, and come true.
func release(w *scenario.World, r *scenario.Resource, logicalID string) []plan.Change {
	w.T.Helper()
	var changes []plan.Change
	for _, one := range releasesOf(w, r, logicalID) {
		before := w.State()
		planned := one.Plan(w.T.Context())
		require.Empty(w.T, planned.Error)
		assert.Equal(w.T, before, w.State())

		done := one.Run(w.T.Context())
		require.Empty(w.T, done.Error)
		assert.ElementsMatch(w.T, planned.Changes, done.Changes)
		changes = append(changes, done.Changes...)
	}
	return changes
}
