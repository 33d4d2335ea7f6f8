package shared

import (
	"errors"
	"slices"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/plan"
)

var errLeaving = errors.New("this resource is being deleted")

// planCheck puts back what has been changed by hand, and reports what is not the owner's to put back.
// docs/iam-protocol.md goes through the cases.
func planCheck(f facts, w wanted) plan.Plan[action] {
	w.Adopt = false
	p := &planner{facts: f, want: w}
	p.Holds = w.MayHold
	if !f.Committed && f.owned(w).Exists {
		if f.roster(w).mine() > held {
			p.Refusal = errLeaving
			return p.Plan
		}
		if findings, reason := f.obstacleToRepair(w); reason != "" {
			p.reportOnly(findings, reason)
			return p.Plan
		}
	}

	p.Refusal = p.repair()
	p.Holds = p.holds()
	if f.Committed {
		return p.Plan
	}
	inStep := f.AnnouncedOn == "" && len(plan.Visible(p.Changes())) == 0
	if inStep {
		p.Steps = nil
		return p.Plan
	}
	p.Steps = append(f.waitsBeforeRepair(w), p.Steps...)
	return p.Plan
}

// waitsBeforeRepair let whoever else is at work on the thing finish.
func (f facts) waitsBeforeRepair(w wanted) []plan.Step[action] {
	var waits plan.Plan[action]
	if f.AnnouncedOn == "" {
		// An Update writes the trust policy before its fingerprint, so one lag may show only the first.
		waits.Wait(2*w.Lag, iamapi.WaitForDrift)
	}
	if r := f.roster(w); len(r.others(leaving, closing)) > 0 {
		waits.Wait(plan.NoLimit, r.waitForLeavers())
	}
	return waits.Steps
}

// reportOnly is the plan for a thing on which the record's declaration is not the one in force.
func (p *planner) reportOnly(findings []plan.Change, reason string) {
	p.Unrepaired = findings
	if len(findings) > 0 {
		p.Warnf("%s is not repaired: %s", p.want, reason)
	}
}

// obstacleToRepair says why the thing must be left as it is, if there is a reason, and what is then to be reported.
func (f facts) obstacleToRepair(w wanted) (findings []plan.Change, reason string) {
	thing := f.owned(w)
	name := string(w.Kind) + " " + thing.Name
	findings = slices.Concat(f.departures(w), f.additions(w))
	isOwner := f.roster(w).mine() != absent
	declaredAlike := thing.fingerprint() == w.Spec.Fingerprint(w.Partition) && thing.Path == w.Spec.Path
	switch {
	case declaredAlike:
		return nil, ""
	case !isOwner && !w.recorded().Knows(thing.ID):
		return append([]plan.Change{iamapi.Replaced(name)}, findings...),
			"another of the same name has replaced it. Delete that one, or update the resource with Adopt: true"
	case thing.fingerprint() == "" && onlyLacksTags(f.departures(w)):
		return nil, ""
	case thing.fingerprint() == "":
		return append(findings, plan.Change{Thing: name, Field: "Tags." + managedKey, Before: plan.Exists}),
			"without Stackhand's tags, an edit cannot be told from another owner's Update. " +
				"Update the resource with Adopt: true"
	case !isOwner:
		return append(findings, plan.Change{Thing: name, Field: "Tags." + w.ownKey(), Before: plan.Exists}),
			"this resource no longer owns it, and its owners declare it differently"
	}
	return findings, "another owner has updated it since. Make the declarations the same"
}

// repair is put for an owner that has nobody to overrule.
func (p *planner) repair() error {
	spec := p.want.Spec
	// Whatever stripped the owner's tag may have stripped the listings, whose policies Exclusive would then detach.
	lostTags := p.owned().Exists && len(p.lostOwnTags()) > 0
	exclusive := spec.Exclusive && !lostTags && p.facts.AnnouncedOn == ""
	if err := p.regainOwnership(); err != nil {
		return err
	}
	p.facts.Committed = true
	if p.want.Kind == policy {
		return p.converge(spec)
	}

	p.convergeTrust(spec.Trust)
	p.convergeBoundaryAndTags(spec)
	p.convergeSettings(spec)
	ownARN := p.facts.rolePolicyARN(p.want)
	listing := p.listingWanted(policiesOf(spec, ownARN))
	listing.Exclusive = exclusive
	if p.facts.rolePolicyIsReplaced(p.want) {
		p.Unrepaired = append(p.Unrepaired, iamapi.Replaced(p.thing(policy)))
		listing.LeaveDetached = []string{ownARN}
	} else if spec.Policy != nil {
		p.repairRolePolicy()
	}
	err := p.planListing(listing)

	repaired := p.facts
	repaired.Role.Attached = p.facts.Attachments.Role.Attached
	p.Unrepaired = append(p.Unrepaired, repaired.additions(p.want)...)
	return err
}

// regainOwnership makes the thing again, or puts back the tags that say whose it is.
func (p *planner) regainOwnership() error {
	if p.facts.Committed {
		return nil
	}
	if !p.owned().Exists {
		err := p.becomeOwner()
		if err != nil {
			p.Unrepaired = append(p.Unrepaired, plan.Deleted(string(p.want.Kind)+" "+p.want.Spec.Name, plan.Destroys))
		}
		return err
	}
	tags := p.lostOwnTags()
	if len(tags) == 0 {
		return nil
	}
	if err := p.owned().Tags.CheckRoom(tags); err != nil {
		return err
	}
	if p.facts.AnnouncedOn == p.owned().ID {
		p.Wait(p.want.Lag, waitForIAM)
	}
	changes := iamapi.RestoredTagChanges(p.thing(p.want.Kind), p.owned().Tags, tags)
	p.add(announce{On: p.want.Kind, Tags: tags}, changes...)
	p.readAgain()
	return nil
}

// lostOwnTags are the owner's tag and the managed tag, where the thing lacks them.
func (p *planner) lostOwnTags() iamapi.Tags {
	tags := iamapi.Tags{}
	if p.roster().mine() == absent {
		tags = p.roster().ownTag(p.want, held)
	}
	thing := p.owned()
	if thing.fingerprint() == "" {
		thing.Tags = iamapi.Tags{managedKey: stored.Set("", "origin", p.want.recordedOrigin(thing))}
		tags[managedKey] = thing.tagsFor(p.want.Spec, p.want.Partition)[managedKey]
	}
	return tags
}

// rolePolicyIsReplaced reports whether someone else's policy stands where the role's PolicyDocument belongs.
func (f facts) rolePolicyIsReplaced(w wanted) bool {
	if w.Spec.Policy == nil || !f.Policy.Exists || f.Policy.ofRole() {
		return false
	}
	return f.Policy.managed() || !w.recorded().Knows(f.Policy.ID)
}

func (p *planner) repairRolePolicy() {
	current := p.facts.Policy
	if !current.Exists {
		p.createRolePolicy(p.want.Spec.Policy)
		return
	}
	if !current.ofRole() {
		tags := iamapi.Tags{managedKey: stored.Set("", "origin", p.want.recordedOrigin(current), "for", "role")}
		p.add(setTags{On: policy, Tags: tags}, iamapi.RestoredTagChanges(p.thing(policy), current.Tags, tags)...)
	}
	p.convergeDocument(p.want.Spec.Policy)
}
