package shared

import (
	"fmt"
	"strings"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
	"github.com/stackhand/stackhand/internal/ownership"
)

// A role's PolicyDocument is a managed policy of the same name and path. It has
// no owners of its own: it comes and goes under cover of the role's.

// checkRolePolicy fails if the policy of the role's name is not the role's to write.
func (p *planner) checkRolePolicy(expectedARN string) error {
	namesake := p.facts.Policy
	switch {
	case !namesake.Exists || namesake.ofRole():
		return nil
	case namesake.managed() || namesake.ARN != expectedARN:
		return fmt.Errorf("its PolicyDocument needs a managed policy of the same name, and %s is in the way. "+
			"Choose another name, or use ManagedPolicyArns", namesake.ARN)
	}
	application := ownership.Application{Foreign: true, Adopt: p.want.Adopt}
	if ownership.SharedIAM.Admit(application) == ownership.RefuseForeign {
		return fmt.Errorf("its PolicyDocument would overwrite %s: %w", namesake.ARN, errForeign)
	}
	return nil
}

func (p *planner) putRolePolicy(document *policydoc.Document) error {
	if !p.facts.Policy.Exists {
		p.createRolePolicy(document)
		return nil
	}
	if p.facts.PolicyNameTaken { // by a policy that was not there to be checked at the start
		if err := p.checkRolePolicy(p.facts.rolePolicyARN(p.want)); err != nil {
			return err
		}
	}
	if !p.facts.Policy.ofRole() {
		tags := iamapi.Tags{managedKey: stored.Set("", "origin", "adopted", "for", "role")}
		p.add(setTags{On: policy, Tags: tags}, p.tagChanges(policy, tags)...)
	}
	p.convergeDocument(document)
	return nil
}

func (p *planner) createRolePolicy(document *policydoc.Document) {
	spec := Spec{Name: p.facts.Role.Name, Path: p.facts.Role.Path, Policy: document}
	p.createPolicy(spec, iamapi.Tags{managedKey: stored.Set("", "origin", "made", "for", "role")})
}

// awaitRolePolicy gives a new policy time to show, so that it is not left behind.
func (p *planner) awaitRolePolicy() {
	if p.facts.rolePolicyUnseen(p.want) {
		p.Wait(p.want.Lag, "waiting for IAM to show the role's policy")
	}
}

// dropRolePolicy deletes the role's policy, which has been detached from it. One that was adopted,
// or that something else has come to use, is kept. It stays the role's, for a rollback to find.
func (p *planner) dropRolePolicy() {
	f := p.facts
	if !f.Policy.ofRole() {
		return
	}
	refused := !f.PolicyInUseSince.IsZero() && f.Now.Sub(f.PolicyInUseSince) >= p.want.Lag
	inUse := len(f.PolicyUsers) > 0 || f.Role.wantedByOthers(f.Policy.ARN) || refused
	departure := ownership.Departure{Holds: true, Origin: f.Policy.origin(), OthersStay: inUse}
	if ownership.Release(departure) == ownership.Remove {
		p.deletePolicy()
		return
	}
	reason := "was adopted or is in use"
	if len(f.PolicyUsers) > 0 {
		reason = "is in use by " + strings.Join(f.PolicyUsers, ", ")
	}
	p.Warnf("keeping the role's policy %s, which %s", f.Policy.ARN, reason)
}

// releaseRolePolicy is dropRolePolicy for good: one that is kept stops being the role's.
func (p *planner) releaseRolePolicy() {
	p.dropRolePolicy()
	p.disownRolePolicy()
}

func (p *planner) disownRolePolicy() {
	if p.facts.Policy.ofRole() {
		tags := p.facts.Policy.Tags
		p.add(disownPolicy{}, iamapi.TagChanges(p.thing(policy), tags, tags.Without(managedKey))...)
	}
}
