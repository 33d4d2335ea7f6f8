package stacksync

import (
	"errors"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/cfn/stack"
	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/source"
)

const appID = "stack/app/1"

var (
	noon = time.Date(2025, 1, 1, 12, 0, 0, 0, time.UTC)

	self     = ownership.Owner{StackID: "stack/parent/1", LogicalID: "App"}
	sibling  = ownership.Owner{StackID: "stack/parent/1", LogicalID: "Renamed"}
	stranger = ownership.Owner{StackID: "stack/other/1", LogicalID: "App"}

	first  = declared("1")
	second = declared("2")

	errSourceDown = errors.New("the source is down")
)

func declared(randomStr string) Declaration {
	return Declaration{
		Source:    source.Spec{Git: &source.Git{URL: "https://git.example.com/app.git"}, Path: "template.yaml"},
		Settings:  stack.Settings{RoleARN: "role"},
		Interval:  5 * time.Minute,
		RandomStr: randomStr,
	}
}

// accepted is an owner whose declaration was accepted a minute ago.
func accepted(o ownership.Owner, d Declaration) Owner {
	return Owner{
		ID:         o.ID(),
		Stack:      o.StackName(),
		LogicalID:  o.LogicalID,
		Accepted:   &d,
		AcceptedAt: noon.Add(-time.Minute),
	}
}

func attemptAt(revision string, d Declaration) *Attempt {
	return &Attempt{Revision: revision, InputsDigest: d.inputsDigest(), At: noon.Add(-time.Minute)}
}

func stackIn(id string, status types.StackStatus) *reading[stack.Stack] {
	return &reading[stack.Stack]{Value: stack.Stack{ID: id, Status: status}}
}

// inStep are the facts of a stack that self made, and synced to r1 under the first declaration an hour ago.
func inStep() facts {
	return facts{
		Now:     noon,
		FoundAt: noon,
		State: State{
			Owners:  []Owner{accepted(self, first)},
			Trace:   stack.Trace{StackID: appID, Made: true},
			Applied: attemptAt("r1", first),
			Checked: noon.Add(-time.Hour),
		},
		Revision:    &reading[string]{Value: "r1"},
		Stack:       stackIn(appID, "CREATE_COMPLETE"),
		Outputs:     stackIn(appID, "CREATE_COMPLETE"),
		OtherStates: map[string]*reading[State]{"base": {}},
		OtherStacks: map[string]*reading[stack.Stack]{"base": {}},
	}
}

func nothingYet(f *facts) {
	f.State = State{}
	f.Stack = stackIn("", "")
}

func sourceDown(f *facts) {
	f.Revision = &reading[string]{Failure: &readFailure{Err: errSourceDown, Reason: errSourceDown.Error()}}
}

func newCommit(f *facts) { f.Revision.Value = "r2" }

func leased(f *facts) {
	f.State.Holder = "another"
	f.State.HeldUntil = noon.Add(time.Minute)
}

// planCase is a change to inStep, and the plan that is expected then.
type planCase struct {
	given func(*facts)
	// steps are the kinds of action, and "wait" for a wait.
	steps []actionKind
	// shows are among the visible changes.
	shows            []string
	warning, refusal string
	// stores checks the state of the last step.
	stores func(*testing.T, State)
}

func (c planCase) check(t *testing.T, planner func(facts) plan.Plan[action]) {
	t.Helper()
	f := inStep()
	if c.given != nil {
		c.given(&f)
	}
	f.Found = new(f.State.clone())
	p := planner(f)

	assert.Equal(t, *f.Found, f.State, "the planner changed its facts")
	assert.Equal(t, c.steps, kindsOf(p))
	assert.Subset(t, linesOf(plan.Visible(p.Changes())), c.shows)
	if c.warning == "" {
		assert.Empty(t, p.Warnings)
	} else if assert.Len(t, p.Warnings, 1) {
		assert.Contains(t, p.Warnings[0], c.warning)
	}
	if c.refusal == "" {
		assert.NoError(t, p.Refusal)
	} else {
		assert.ErrorContains(t, p.Refusal, c.refusal)
	}
	if c.stores != nil {
		c.stores(t, p.Steps[len(p.Steps)-1].Action.State)
	}
}

func steps(kinds ...actionKind) []actionKind { return kinds }

func kindsOf(p plan.Plan[action]) []actionKind {
	var kinds []actionKind
	for _, step := range p.Steps {
		if step.Wait != nil {
			kinds = append(kinds, "wait")
		} else {
			kinds = append(kinds, step.Action.Kind)
		}
	}
	return kinds
}

func linesOf(changes []plan.Change) []string {
	lines := []string{}
	for _, c := range changes {
		lines = append(lines, c.String())
	}
	return lines
}
