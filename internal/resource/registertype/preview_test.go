package registertype_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// preview is what a new stack with these properties would change.
func (w world) preview(properties string) []plan.Change {
	summary := w.Preview(scenario.Region, w.Resource(kind, "preview").Event(plan.Create, properties))
	require.NoError(w.T, summary.Err)
	return plan.Visible(summary.Changes)
}

func TestPreviewOfAFirstVersionListsAllThatItMakes(t *testing.T) {
	run(t, func(w world) {
		var things []string
		for _, group := range plan.Groups(w.preview(w.at("1.0.0"))) {
			things = append(things, group.Mark+" "+group.Thing)
		}
		assert.Equal(w.T, []string{
			"+ role acme-db-user",
			"+ role " + logRole,
			"+ policy " + logRole,
			"+ type Acme::Db::User",
			"+ policy acme-db-user",
			"+ parameter " + record,
		}, things)
		assert.Empty(w.T, w.State())
	})
}

func TestPreviewOfAnUpgradeLeavesAnUnchangedPolicyOut(t *testing.T) {
	run(t, func(w world) {
		w.create("app", "1.0.0").Succeeds()
		samePolicy := strings.Replace(w.at("1.1.0", "Configuration: {Key: hunter2}"), "for-1.1.0", "for-1.0.0", 1)
		assert.Equal(w.T, []string{
			"~ type Acme::Db::User",
			"    NewVersion: (none) -> 1.1.0",
			"    NewVersion.SchemaHandlerPackage: (none) -> s3://packages/user-1.1.0.zip",
			"    DefaultVersion: " + typeARN + "/00000001 -> the new version",
			"    Configuration: changed",
			"~ parameter " + record,
			"    value: 1.0.0 -> 1.1.0",
		}, plan.Renderer{}.Lines(w.preview(samePolicy)))
	})
}

func TestPreviewAtTheQuotaNamesTheVersionThatWouldGo(t *testing.T) {
	run(t, func(w world) {
		w.quickStart(50)
		assert.Contains(w.T, plan.Renderer{}.Lines(w.preview(w.at("1.1.0"))),
			"    version 00000001: registered -> deregistered if the quota leaves no room  [irreversible]")
	})
}
