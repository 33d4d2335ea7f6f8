package attachments

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/plan"
)

func TestPlanOfACheck(t *testing.T) {
	deployed := state{attached: "A", markers: "A", mine: "A"}.snapshot()
	deployed.ID = "AROA1"
	for name, c := range map[string]struct {
		role                state
		exclusive, replaced bool
		steps               string
		drift, unrepaired   int
	}{
		"in step":         {role: state{attached: "AX", markers: "A", mine: "A"}},
		"another drops":   {role: state{attached: "A", markers: "A", mine: "A", otherOutgoing: "A"}},
		"detached":        {role: state{markers: "A", mine: "A"}, steps: "wait +A", drift: 1},
		"marker stripped": {role: state{attached: "A", mine: "A"}, steps: "wait setTags", drift: 1},
		"all stripped":    {role: state{attached: "A"}, steps: "wait listWanted! setTags +A", drift: 2},
		"role replaced":   {replaced: true, unrepaired: 2},
		"exclusive": {
			role: state{attached: "AOX", markers: "A", mine: "A", others: "O"}, exclusive: true,
			steps: "wait listOutgoing! -X setTags", drift: 1,
		},
		"exclusive, and stripped": {
			role: state{attached: "AX"}, exclusive: true, steps: "wait listWanted! setTags +A", drift: 2, unrepaired: 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := wanting("A")
			w.Checking = true
			w.Exclusive = c.exclusive
			w.Recorded = holds(deployed, w.PolicyARNs)
			role := c.role.snapshot()
			if !c.replaced {
				role.ID = deployed.ID
			}
			p := planCheck(new(Begin(role, start)), w, false)
			assert.NoError(t, p.Refusal)
			assert.Equal(t, c.steps, outline(p))
			assert.Len(t, plan.Visible(p.Changes()), c.drift)
			assert.Len(t, p.Unrepaired, c.unrepaired)
		})
	}
}

func TestNamesGoIntoAListingOnlyWithAChangeAndWhereTheyFit(t *testing.T) {
	w := wanting("A")
	w.Names = Names{Stack: strings.Repeat("s", 128), LogicalID: strings.Repeat("i", 255), Region: "us-east-1"}
	one := Listing{}.with(arns("A"), wanted)
	many := Listing{}.with(arns("ABCDEFGHIJKLMNOPQRST"), wanted)

	unnamed := one.tagValue("")
	assert.Equal(t, unnamed, w.listingValue(one, unnamed))
	named := w.listingValue(one, "")
	assert.Contains(t, named, " region=us-east-1 stack=sss")
	assert.Equal(t, many.tagValue(""), w.listingValue(many, named))
}
