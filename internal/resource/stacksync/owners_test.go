package stacksync_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestOwners(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		old := synced(s, destroy+"Tags: {By: old}")
		rival := s.Resource(kind, "rival")
		twin := s.Resource(kind, "twin")
		renamed := s.Resource(kind, "parent/Renamed")
		assert.Empty(t, s.Writes(func() {
			rival.Create(s.FromS3("app", destroy)).Fails("synced differently by App of the stack parent")
			rival.Delete().Succeeds()
		}))
		twin.Create(s.FromS3("app", destroy+"Tags: {By: old}")).Succeeds()
		twin.Delete().Succeeds()

		renamed.Create(s.FromS3("app", destroy+"Tags: {By: new}")).Succeeds()
		renamed.RollBack().Succeeds()
		assert.Equal(t, "old", s.Stack("app")["tag By"], "the rename was rolled back")
		renamed.Create(s.FromS3("app", destroy+"Tags: {By: new}")).Succeeds()
		old.Delete().Succeeds()
		assert.Equal(t, "new", s.Stack("app")["tag By"])
		renamed.Delete().Succeeds()
		assert.Nil(t, s.Stack("app"))
	})
}

func TestAFailedCreateThatWasNeverDeletedDoesNotKeepTheStack(t *testing.T) {
	endings := map[string]func(*scenario.Resource){
		"rollback": func(r *scenario.Resource) { r.RollBack().Succeeds() },
		"Delete":   func(r *scenario.Resource) { r.Delete().Succeeds() },
	}
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			run(t, func(s *scenario.Sync) {
				failed := s.Resource(kind, "failed")
				failed.Create(s.FromS3("app", "TemplatePath: missing.yaml")).Fails("missing.yaml")

				end(synced(s, destroy))
				assert.Nil(t, s.Stack("app"))
				assert.Empty(t, touching(s, func() { failed.Delete().Succeeds() }))
			})
		})
	}
}

func TestAStackThatIsNotOursIsNeverTouched(t *testing.T) {
	statuses := []types.StackStatus{"CREATE_COMPLETE", "ROLLBACK_COMPLETE", "REVIEW_IN_PROGRESS", "UPDATE_ROLLBACK_FAILED"}
	for _, status := range statuses {
		run(t, func(s *scenario.Sync) {
			s.PutStack(scenario.Region, "app", status)
			r := s.Resource(kind, "parent")
			assert.Subset(t, []string{"s3:GetObject"}, touching(s, func() {
				r.Create(s.FromS3("app", destroy)).Fails("Stackhand did not make it", "Adopt")
				r.Delete().Succeeds()
			}))
		})
	}
	run(t, func(s *scenario.Sync) {
		s.PutStack(scenario.Region, "app", types.StackStatusCreateComplete)
		synced(s, destroy+"Adopt: true").Delete().Succeeds()
		assert.Equal(t, "1", version(s, "app"), "an adopted stack is kept")

		// Ours is deleted, and someone makes another of the same name.
		s.PutStack(scenario.Region, "app", types.StackStatusDeleteComplete)
		r := synced(s, destroy+"Adopt: true")
		s.PutStack(scenario.Region, "app", types.StackStatusDeleteComplete)
		s.PutStack(scenario.Region, "app", types.StackStatusCreateComplete)
		assert.Contains(t, s.Now("app").Reason, "did not make it")
		r.Delete().Succeeds()
		assert.Equal(t, sandbox.Traits{"status": "CREATE_COMPLETE"}, s.Stack("app"))
	})
}

func TestAdoptionEvicts(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		a := synced(s, destroy+"Tags: {By: a}")
		b := s.Resource(kind, "b")
		adopting := s.FromS3("app", destroy+"Adopt: true\nTags: {By: b}")
		b.Create(adopting).Succeeds()
		b.RollBack().Succeeds()
		assert.Equal(t, "a", s.Stack("app")["tag By"], "the adoption was rolled back")

		b.Create(adopting).Succeeds()
		a.Update(s.FromS3("app", "Tags: {By: again}")).Fails("of the stack b")
		a.RollBack().Succeeds()
		s.Pass(2 * time.Hour)
		b.Delete().Succeeds()
		a.Delete().Succeeds()
		assert.Equal(t, "b", s.Stack("app")["tag By"])
	})
}

func TestAddingAdoptTakesOverAStackThatWasMadeAgain(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		r := synced(s, "")
		first := r.Attributes["StackId"]
		s.PutStack(scenario.Region, "app", types.StackStatusDeleteComplete)
		s.PutStack(scenario.Region, "app", types.StackStatusCreateComplete)
		assert.NotEqual(t, first, r.Update(s.FromS3("app", "Adopt: true")).Succeeds().Data["StackId"])
		assert.Equal(t, "1", version(s, "app"))
	})
}
