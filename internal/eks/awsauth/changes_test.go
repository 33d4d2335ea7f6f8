package awsauth

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/plan"
)

func TestRowChangesShowEachFieldWithItsRisks(t *testing.T) {
	viewer := &Mapping{ARN: "arn:pat", Username: "pat", Groups: []string{"view"}}
	admin := &Mapping{ARN: "arn:pat", Username: "pat", Groups: []string{"view", Masters}}
	lines := func(from, to *Mapping) []string { return plan.Renderer{}.Lines(RowChanges("prod", from, to)) }

	assert.Empty(t, lines(viewer, viewer))
	assert.Equal(t, []string{
		"+ aws-auth row arn:pat of prod  [widens]",
		"    Username: pat",
		"    Groups: system:masters, view  [admin, widens]",
	}, lines(nil, admin))
	assert.Contains(t, lines(viewer, admin), "    Groups: view -> system:masters, view  [admin, widens]")
	assert.Contains(t, lines(admin, viewer), "    Groups: system:masters, view -> view  [revokes]")
	assert.Contains(t, lines(viewer, &Mapping{ARN: "arn:pat", Username: "x"}), "    Username: pat -> x  [widens, revokes]")
	assert.Equal(t, []string{"- aws-auth account 444455556666 of prod  [revokes]"},
		lines(&Mapping{ARN: "444455556666"}, nil))
}
