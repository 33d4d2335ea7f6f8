package attachments

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/plan"
)

const (
	prefix   = "arn:aws:iam::aws:policy/"
	myKey    = listingPrefix + "me"
	otherKey = listingPrefix + "other"
	lag      = 10 * time.Second
)

var start = time.Unix(1_800_000_000, 0)

// arns names policies by letter.
func arns(letters string) []string {
	var list []string
	for _, letter := range letters {
		list = append(list, prefix+string(letter))
	}
	return list
}

// state is a role, with each policy as a letter.
type state struct {
	attached, markers     string
	mine, mineOutgoing    string
	others, otherOutgoing string
}

func (s state) snapshot() Snapshot {
	tags := missingMarkers(nil, arns(s.markers))
	if s.mine+s.mineOutgoing != "" {
		tags[myKey] = Listing{}.with(arns(s.mine), wanted).with(arns(s.mineOutgoing), outgoing).tagValue("")
	}
	tags[otherKey] = Listing{}.with(arns(s.others), wanted).with(arns(s.otherOutgoing), outgoing).tagValue("")
	return Snapshot{Tags: tags, Attached: arns(s.attached)}
}

func (s state) facts() Facts { return Begin(s.snapshot(), start) }

func wanting(letters string) Wanted {
	return Wanted{Declaration: Declaration{RoleName: "node", PolicyARNs: arns(letters)}, Key: myKey, Lag: lag}
}

// outline words each step. An exclamation mark ends a round.
func outline(p plan.Plan[Action]) string {
	var words []string
	for _, step := range p.Steps {
		word := strings.TrimPrefix(fmt.Sprintf("%T", step.Action), "attachments.")
		switch a := step.Action.(type) {
		case nil:
			word = "wait"
		case attach:
			word = "+" + path.Base(a.ARN)
		case detach:
			word = "-" + path.Base(a.ARN)
		}
		if step.ReadAgain != "" {
			word += "!"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestPlanFromTheFirstRead(t *testing.T) {
	ours := state{attached: "A", markers: "A", mine: "A"}
	exclusive := wanting("")
	exclusive.Exclusive = true
	exclusive.Keep = arns("K")
	former := wanting("")
	former.Former = arns("A")
	widens := []plan.Risk{plan.Widens}
	revokes := []plan.Risk{plan.Revokes}
	for name, c := range map[string]struct {
		role  state
		want  Wanted
		steps string
		risks []plan.Risk
	}{
		"in step":          {role: ours, want: wanting("A")},
		"new":              {want: wanting("A"), steps: "listWanted! setTags +A", risks: widens},
		"detached by hand": {role: state{markers: "A", mine: "A"}, want: wanting("A"), steps: "+A", risks: widens},
		"there before":     {role: state{attached: "A"}, want: wanting("A"), steps: "listWanted! wait +A"},
		"shared": {
			role: state{attached: "A", markers: "A", others: "A"}, want: wanting("A"), steps: "listWanted! +A",
		},
		"swapped": {
			role: ours, want: wanting("B"),
			steps: "listWanted! setTags +B listOutgoing! -A removeTags setTags",
			risks: []plan.Risk{plan.Widens, plan.Revokes},
		},
		"dropped": {role: ours, want: wanting(""), steps: "listOutgoing! -A removeTags", risks: revokes},
		"dropped, and another wants it": {
			role: state{attached: "A", markers: "A", mine: "A", others: "A"}, want: wanting(""),
			steps: "listOutgoing! removeTags",
		},
		"dropped, and there before": {
			role: state{attached: "A", mine: "A"}, want: wanting(""), steps: "listOutgoing! removeTags",
		},
		"dropped, and a stale list lacks it": {
			role: state{markers: "A", mine: "A"}, want: former, steps: "listOutgoing! -A removeTags",
		},
		"exclusive": {
			role: state{attached: "KOX", others: "O"}, want: exclusive,
			steps: "listOutgoing! -X removeTags", risks: revokes,
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, after := Plan(c.role.facts(), c.want)
			assert.NoError(t, p.Refusal)
			assert.Equal(t, c.steps, outline(p))
			assert.Equal(t, c.risks, plan.RisksOf(p.Changes()...))

			again, _ := Plan(Begin(after.Role, start), c.want)
			assert.Empty(t, again.Steps, "the plan leaves something to do")
		})
	}
}

// afterFirstStep is the facts once the first step of a plan has been applied, and some time has passed.
func afterFirstStep(f Facts, w Wanted, passed time.Duration) Facts {
	p, _ := Plan(f, w)
	f = p.Steps[0].Action.record(f, w)
	f.Now = f.Now.Add(passed)
	return f
}

func TestPlanAfterListingAPolicy(t *testing.T) {
	contested := state{markers: "A", mine: "A", otherOutgoing: "A"}
	for name, c := range map[string]struct {
		read    state
		passed  time.Duration
		steps   string
		refusal error
	}{
		"it shows":            {read: state{mine: "A"}, steps: "setTags +A"},
		"it is late":          {steps: "wait setTags +A"},
		"it never shows":      {passed: retry.Propagation, refusal: iamapi.ErrNotVisible},
		"another is dropping": {read: contested, steps: "wait setTags +A"},
		"that one is dead":    {read: contested, passed: retry.Propagation, steps: "+A"},
	} {
		t.Run(name, func(t *testing.T) {
			w := wanting("A")
			f := afterFirstStep(state{}.facts(), w, c.passed).afterListingRead(c.read.snapshot().Tags, w)
			p, _ := Plan(f, w)
			assert.Equal(t, c.steps, outline(p))
			assert.Equal(t, c.refusal, p.Refusal)
		})
	}
}

func TestPlanAfterMarkingAPolicyOutgoing(t *testing.T) {
	before := state{attached: "A", markers: "A", mine: "A"}
	for name, c := range map[string]struct {
		read   state
		passed time.Duration
		steps  string
	}{
		"it shows":                 {read: state{markers: "A", mineOutgoing: "A"}, steps: "-A removeTags"},
		"another has listed it":    {read: state{markers: "A", mineOutgoing: "A", others: "A"}, steps: "removeTags"},
		"it is late":               {read: before, steps: "wait -A removeTags"},
		"it was overwritten":       {read: before, passed: lag, steps: "listOutgoing! -A removeTags"},
		"a second writer finished": {passed: lag, steps: "removeTags"},
	} {
		t.Run(name, func(t *testing.T) {
			w := wanting("")
			w.Former = arns("A")
			f := afterFirstStep(before.facts(), w, c.passed).afterMarksRead(c.read.snapshot().Tags, w)
			p, _ := Plan(f, w)
			assert.Equal(t, c.steps, outline(p))
		})
	}
}

func TestPlanAtTheQuota(t *testing.T) {
	full := state{attached: "A", markers: "ABC", mine: "ABC"}.facts()
	full.QuotaError = errors.New("full")

	p, _ := Plan(full, wanting("B"))
	assert.Equal(t, "listOutgoing! -A +B removeTags setTags", outline(p))
	assert.NoError(t, p.Refusal)

	p, _ = Plan(full, wanting("BC"))
	assert.Equal(t, "listOutgoing!", outline(p))
	assert.ErrorContains(t, p.Refusal, "List fewer policies")

	full.Freed = arns("X")
	p, after := Plan(full, wanting("AB"))
	assert.Equal(t, "putBack", outline(p))
	assert.Equal(t, arns("AX"), after.Role.Attached)
	assert.ErrorIs(t, p.Refusal, full.QuotaError)
}

func TestPlanWithoutTheRoleOrItsTags(t *testing.T) {
	w := wanting("")
	assert.Equal(t, plan.RefuseAfter[Action](lag, errNoRole), planPut(nil, w, false))
	assert.Empty(t, planRelease(nil, w).Steps)

	w.Former = arns("A")
	stripped := state{attached: "A"}.facts()
	release := planRelease(&stripped, w)
	assert.Equal(t, "wait", outline(release))
	assert.Contains(t, strings.Join(release.Warnings, ""), "so they stay: "+prefix+"A")
	assert.Equal(t, release.Warnings, planPut(&stripped, w, true).Warnings)
	assert.Empty(t, planPut(&stripped, w, false).Warnings, "a replacement's role never had the tags")
}
