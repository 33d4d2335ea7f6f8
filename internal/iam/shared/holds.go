package shared

import (
	"cmp"
	"slices"

	"github.com/stackhand/stackhand/internal/iam/attachments"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/plan"
)

func (w wanted) recorded() iamapi.Holds { return w.MayHold }

// recordedOrigin is the origin for a managed tag that is put back. In doubt the thing is never deleted.
func (w wanted) recordedOrigin(thing found) string {
	if w.recorded().Made(thing.ID) {
		return "made"
	}
	return "adopted"
}

// holds is what the record is to keep once the plan is done. A plan that owns nothing keeps the earlier notes.
func (p *planner) holds() []string {
	f := p.facts
	arns := p.want.Spec.PolicyARNs
	if p.Refusal != nil || p.roster().mine() == absent {
		return slices.Concat(arns, p.want.recorded().Notes())
	}
	keys := slices.Concat(arns, iamapi.HoldsOfThing(p.owned().ID, p.owned().made()))
	if p.want.Kind == policy {
		return keys
	}
	if f.Policy.ofRole() {
		keys = append(keys, iamapi.HoldsOfThing(f.Policy.ID, f.Policy.made())...)
	}
	attached := policiesOf(p.want.Spec, f.rolePolicyARN(p.want))
	return append(keys, attachments.MarkerKeys(f.attachmentFacts().Role.Tags, attached)...)
}

// planAgainAfterCreation ends the round at each step that makes something. IAM chooses
// its ID, so only a later plan can give that to the record. The next read makes no call.
func planAgainAfterCreation(p plan.Plan[action]) plan.Plan[action] {
	for i, step := range p.Steps {
		switch step.Action.Write.(type) {
		case createRole:
			p.Steps[i].ReadAgain = cmp.Or(step.ReadAgain, "noting the new role's ID")
		case createPolicy:
			p.Steps[i].ReadAgain = cmp.Or(step.ReadAgain, "noting the new policy's ID")
		}
	}
	return p
}
