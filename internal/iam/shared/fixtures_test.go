package shared

import (
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/plan"
)

const (
	readOnly = "arn:aws:iam::aws:policy/ReadOnlyAccess"
	audit    = "arn:aws:iam::aws:policy/SecurityAudit"
	ownARN   = "arn:aws:iam::111122223333:policy/ci"
	lag      = 10 * time.Second
)

var (
	now = time.Unix(1_800_000_000, 0)
	me  = ownership.Owner{StackID: "stack/app/1", LogicalID: "New"}

	myKey      = ownerPrefix + me.ID()
	siblingKey = ownerPrefix + ownership.Owner{StackID: me.StackID, LogicalID: "Old"}.ID()
	// These two are of other stacks, and sort before and after any real key.
	lowerKey  = ownerPrefix + "0-0"
	higherKey = ownerPrefix + "z-z"
)

func documentOf(s policydoc.Statement) *policydoc.Document {
	s.Effect = "Allow"
	return &policydoc.Document{Version: policydoc.CurrentLanguage, Statement: []policydoc.Statement{s}}
}

func allowing(action string) *policydoc.Document {
	return documentOf(policydoc.Statement{Action: policydoc.List{action}, Resource: policydoc.List{"*"}})
}

func trusting(service string) *policydoc.Document {
	principal := map[string]policydoc.List{"Service": {service + ".amazonaws.com"}}
	return documentOf(policydoc.Statement{Action: policydoc.List{"sts:AssumeRole"}, Principal: principal})
}

func roleSpec(service string) Spec {
	return Spec{Name: "ci", Path: "/", Trust: trusting(service), Session: defaultSession}
}

func policySpec(action string) Spec { return Spec{Name: "ci", Path: "/", Policy: allowing(action)} }

func request(spec Spec) wanted {
	w := wanted{Kind: role, Spec: spec, Owner: me, Partition: "aws", Account: "111122223333", Lag: lag}
	if spec.Trust == nil {
		w.Kind = policy
	}
	return w
}

// given is the input of a planner, and edit a change to it.
type (
	given struct {
		facts facts
		want  wanted
	}
	edit func(*given)
)

// madeFrom is the thing as a Create of the declaration leaves it, but with no owner.
func madeFrom(spec Spec) given {
	g := given{facts: facts{Now: now, OwnersReadAt: now}, want: request(spec)}
	for _, step := range planPut(g.facts, g.want).Steps {
		g.facts = step.Action.Write.record(g.facts)
	}
	g.facts.Committed = false
	if g.want.Kind == role {
		g.facts.Role.ID = "AROA1"
		g.facts.Role.Attached = policiesOf(spec, ownARN)
	}
	if g.facts.Policy.Exists {
		g.facts.Policy.ID = "ANPA1"
		g.facts.Policy.Path = "/"
		g.facts.Policy.ARN = ownARN
	}
	thing := g.facts.of(g.want.Kind)
	thing.Tags = thing.Tags.Without(myKey)
	return g
}

func tagged(key string, fields ...string) edit {
	return func(g *given) {
		thing := g.facts.of(g.want.Kind)
		thing.Tags = thing.Tags.With(iamapi.Tags{key: stored.Set(thing.Tags[key], fields...)})
	}
}

func owner(key string, s standing) edit { return ownerSince(key, s, 0) }

func ownerSince(key string, s standing, age time.Duration) edit {
	return func(g *given) {
		tag := roster{me: key, now: now.Add(-age)}.ownTag(g.want, s)
		thing := g.facts.of(g.want.Kind)
		thing.Tags = thing.Tags.With(tag)
	}
}

func declaring(spec Spec) edit { return func(g *given) { g.want.Spec = spec } }

func missing(g *given) { *g.facts.of(g.want.Kind) = found{} }

func foreign(g *given) { g.facts.of(g.want.Kind).Tags = nil }

func adopting(g *given) { g.want.Adopt = true }

func updating(g *given) {
	g.want.InPlace = true
	owner(myKey, held)(g)
}

// planCase gives the expected steps by the names of their writes. An exclamation mark ends a round.
type planCase struct {
	made    Spec // a plain role, if it is left out
	edits   []edit
	steps   string
	risks   []plan.Risk
	refusal string
	warning string
}

func checkPlans(t *testing.T, planner func(facts, wanted) plan.Plan[action], cases map[string]planCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if c.made.Name == "" {
				c.made = roleSpec("ec2")
			}
			g := madeFrom(c.made)
			for _, edit := range c.edits {
				edit(&g)
			}
			p := planner(g.facts, g.want)
			assert.Equal(t, p, planner(g.facts, g.want), "planning changed its input")
			assert.Equal(t, c.steps, outline(p))
			assert.Equal(t, c.risks, plan.RisksOf(p.Changes()...))
			assert.Equal(t, c.warning != "", len(p.Warnings) > 0, p.Warnings)
			assert.Contains(t, strings.Join(p.Warnings, "\n"), c.warning)
			if c.refusal == "" {
				assert.NoError(t, p.Refusal)
			} else {
				assert.ErrorContains(t, p.Refusal, c.refusal)
			}
		})
	}
}

func outline(p plan.Plan[action]) string {
	var words []string
	for _, step := range p.Steps {
		word := stepName(step)
		if step.ReadAgain != "" {
			word += "!"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func stepName(step plan.Step[action]) string {
	if step.Wait != nil && step.Wait.Limit == plan.NoLimit {
		return "wait"
	}
	if step.Wait != nil {
		return "lag"
	}
	var named any = step.Action.Write
	switch w := step.Action.Write.(type) {
	case mark:
		return standingNames[w.Standing]
	case listingStep:
		named = w.Action
	}
	return strings.TrimPrefix(path.Ext(fmt.Sprintf("%T", named)), ".")
}
