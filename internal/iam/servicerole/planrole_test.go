package servicerole

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/iam/policydoc"
	"github.com/stackhand/stackhand/internal/plan"
)

const policyARN = "arn:aws:iam::111122223333:policy/acme"

// named fills in which role the facts are about.
func named(f Facts) Facts {
	f.Name = "acme"
	f.Partition = "aws"
	f.Account = "111122223333"
	return f
}

func actionsOf(p plan.Plan[Action]) (actions []Action) {
	for _, step := range p.Steps {
		actions = append(actions, step.Action)
	}
	return actions
}

func trusting(services ...string) policydoc.Document {
	return policydoc.Document{Statement: []policydoc.Statement{{
		Effect:    "Allow",
		Principal: map[string]policydoc.List{"Service": services},
		Action:    policydoc.List{"sts:AssumeRole"},
	}}}
}

func roleTrusting(services ...string) *Role {
	return &Role{Trust: trusting(services...), SessionSeconds: longestSession}
}

func hookRole() ServiceRole {
	return ServiceRole{
		Trust:                  trusting("resources", "hooks", "lambda"),
		RequiredTrustedService: "resources",
		AssumingService:        "hooks",
	}
}

func TestPlanRoleMakesOrRepairs(t *testing.T) {
	whole := roleTrusting("resources", "hooks", "lambda")
	for name, c := range map[string]struct {
		facts   Facts
		actions []Action
		warns   bool
	}{
		"missing":   {actions: []Action{createRole{Role: hookRole()}}},
		"as wanted": {facts: Facts{Role: whole}},
		"short sessions": {
			facts:   Facts{Role: &Role{Trust: whole.Trust, Description: new("theirs"), SessionSeconds: 3600}},
			actions: []Action{lengthenSessions{Description: new("theirs")}},
		},
		"services missing": {
			facts:   Facts{Role: roleTrusting("other", "resources")},
			actions: []Action{setTrust{Trust: trusting("other", "resources", "hooks", "lambda")}},
		},
		"a trust policy that cannot be rewritten whole": {
			facts: Facts{Role: &Role{Trust: trusting("resources"), TrustIsPartial: true, SessionSeconds: longestSession}},
		},
		"denied a service that it can do without": {
			facts: Facts{Role: roleTrusting("resources", "hooks"), TrustDenial: errors.New("denied")},
			warns: true,
		},
		"an unused policy of its name": {facts: Facts{Role: whole, Namesake: &Namesake{ARN: policyARN}}},
		"a policy that it shares": {
			facts: Facts{Role: whole, Namesake: &Namesake{ARN: policyARN, Users: []string{"the user x", "the role acme"}}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := PlanRole(named(c.facts), hookRole())
			assert.NoError(t, p.Refusal)
			assert.Equal(t, c.actions, actionsOf(p))
			assert.Equal(t, c.warns, len(p.Warnings) > 0)
			for _, step := range p.Steps {
				assert.Equal(t, []plan.Risk{plan.Widens}, plan.RisksOf(step.Changes...))
			}
		})
	}
}

func TestPlanRoleRefuses(t *testing.T) {
	const foreignPolicy = "the name that the role's policy needs"
	for name, c := range map[string]struct {
		facts   Facts
		refusal string
	}{
		"a role for another service": {facts: Facts{Role: roleTrusting("ec2")}, refusal: "does not trust resources"},
		"denied the service that needs it": {
			facts:   Facts{Role: roleTrusting("resources"), TrustDenial: errors.New("denied")},
			refusal: "have it trust hooks: denied",
		},
		"a policy at another path": {
			facts:   Facts{Namesake: &Namesake{ARN: "arn:aws:iam::111122223333:policy/team/acme"}},
			refusal: foreignPolicy,
		},
		"a policy that a stack owns": {
			facts:   Facts{Namesake: &Namesake{ARN: policyARN, Owned: true}},
			refusal: foreignPolicy,
		},
		"a policy that only others use": {
			facts:   Facts{Namesake: &Namesake{ARN: policyARN, Users: []string{"the role server"}}},
			refusal: foreignPolicy,
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := PlanRole(named(c.facts), hookRole())
			assert.ErrorContains(t, p.Refusal, c.refusal)
			assert.Empty(t, p.Steps)
		})
	}
}
