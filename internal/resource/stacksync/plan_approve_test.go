package stacksync

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/cfn/stack"
	"github.com/stackhand/stackhand/internal/plan"
)

var removesDatabase = []stack.DestructiveChange{{Action: stack.Remove, Resource: "Db", Type: "AWS::RDS::DBInstance"}}

// refused has the guard refuse the source's new commit under a declaration. Then it makes changes.
func refused(d Declaration, changes ...func(*facts)) func(*facts) {
	return func(f *facts) {
		badCommit(f)
		f.State.Refused = &Refusal{Revision: "r2", InputsDigest: d.inputsDigest(), Changes: removesDatabase}
		for _, change := range changes {
			change(f)
		}
	}
}

func TestPlanOfAnApproval(t *testing.T) {
	suspended := first
	suspended.Suspend = true
	cases := map[string]planCase{
		"of the revision that was refused": {
			given: refused(first),
			steps: steps(amendState, amendState, amendState, deployRevision, commitState),
			shows: []string{"~ stack app, Approve r2: (none) -> remove Db (AWS::RDS::DBInstance)  [destroys]"},
		},
		"of an Update's revision": {
			given:   refused(second),
			steps:   steps(amendState, commitState),
			warning: "Repeat that Update",
			stores:  func(t *testing.T, s State) { assert.Equal(t, noon, s.Refused.ApprovedAt) },
		},
		"with no refusal": {given: newCommit, refusal: "no revision of the stack app stands refused"},
		"of another revision": {
			given:   refused(first, func(f *facts) { f.State.Refused.Revision = "r3" }),
			refusal: `that was refused is r3, and not "r2"`,
		},
		"after a later commit": {
			given:   refused(first, func(f *facts) { f.Revision.Value = "r3" }),
			refusal: "the source has moved on from r2 to r3",
		},
		"after an output has changed": {
			given:   afterBase(refused(downstream())),
			refusal: "an output in ParametersFrom has changed",
		},
		"while the source is down": {given: refused(first, sourceDown), refusal: "nothing was approved: the source is down"},
		"during another sync":      {given: refused(first, leased), refusal: "nothing was approved: another sync"},
		"while suspended": {
			given:   refused(first, func(f *facts) { f.State.Owners[0].Accepted = &suspended }),
			refusal: "is suspended",
		},
	}
	event := syncEvent{StackName: "app", Approve: "r2"}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			c.check(t, func(f facts) plan.Plan[action] { return planScheduled(f, event) })
		})
	}
}

func TestAnApprovalCoversOneAttemptForADay(t *testing.T) {
	attempt := *attemptAt("r2", first)
	otherOutputs := attempt
	otherOutputs.OutputsDigest = "other"
	s := State{Refused: &Refusal{Revision: "r2", InputsDigest: first.inputsDigest(), Changes: removesDatabase}}
	assert.Empty(t, s.approvedChanges(attempt, noon))

	s.setApproval(noon)
	assert.Equal(t, removesDatabase, s.approvedChanges(attempt, noon.Add(23*time.Hour)))
	assert.Empty(t, s.approvedChanges(attempt, noon.Add(24*time.Hour)))
	for _, other := range []Attempt{*attemptAt("r3", first), *attemptAt("r2", second), otherOutputs} {
		assert.Empty(t, s.approvedChanges(other, noon))
	}

	s.settleRefusal(attempt, false, errSourceDown)
	assert.Empty(t, s.approvedChanges(attempt, noon), "a failure uses it up")
	assert.Equal(t, removesDatabase, s.Refused.Changes, "and it can be given again")
}
