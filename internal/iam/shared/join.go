package shared

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/iam/attachments"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/plan"
)

// planPut makes the request an owner of the thing, and the thing match its declaration.
func planPut(f facts, w wanted) plan.Plan[action] {
	p := &planner{facts: f, want: w}
	p.Refusal = p.put()
	p.Holds = p.holds()
	return p.Plan
}

func (p *planner) put() error {
	if p.facts.nothingToRollBack(p.want) {
		if p.roster().mine() == absent {
			p.Wait(p.want.Lag, iamapi.WaitForRolledBack)
			p.Warnf("the rollback leaves %s as it is: it is gone, or this resource no longer owns it", p.want)
		}
		return nil
	}
	if err := p.becomeOwner(); err != nil {
		return err
	}
	p.facts.Committed = true
	spec := p.want.Spec
	if p.facts.Spared != nil {
		spec = *p.facts.Spared
	}
	if err := p.converge(spec); err != nil {
		return err
	}
	if p.facts.isAdopting(p.want) {
		p.completeAdoption()
	}
	return nil
}

func (p *planner) becomeOwner() error {
	switch {
	case p.facts.Committed:
		return nil
	case p.owned().Exists:
		return p.join()
	case p.want.Kind == role:
		return p.createRole()
	}
	p.createPolicy(p.want.Spec, p.tagsOfNewThing())
	return nil
}

// isAdopting reports whether the owner has begun an adoption that it has yet to complete.
func (f facts) isAdopting(w wanted) bool {
	return w.Adopt && f.roster(w).cameBy(w.ownKey()) == byAdoption
}

// tagsOfNewThing make the request an owner in the same call that makes the thing.
func (p *planner) tagsOfNewThing() iamapi.Tags {
	tags := found{}.tagsFor(p.want.Spec, p.want.Partition)
	tags[managedKey] = stored.Set(tags[managedKey], "origin", "made")
	return tags.With(p.roster().ownTag(p.want, held))
}

// createRole says in the role's tags what will be attached, so that newcomers can
// compare their declarations while the rest is still being done.
func (p *planner) createRole() error {
	spec := p.want.Spec
	policyARN := p.want.policyARN(spec.Path, spec.Name)
	if spec.Policy != nil {
		if err := p.checkRolePolicy(policyARN); err != nil {
			return err
		}
	}
	tags := p.tagsOfNewThing().With(attachments.TagsOfNewRole(policiesOf(spec, policyARN)))
	if err := tags.CheckRoom(nil); err != nil {
		return err
	}

	thing := "role " + spec.Name
	changes := creationChanges(thing, spec, tags)
	changes = append(changes, p.documentChanges(thing, "AssumeRolePolicyDocument", nil, spec.Trust)...)
	changes = append(changes, plan.Compare(thing, "PermissionsBoundary", "", spec.Boundary)...)
	if spec.Session != defaultSession {
		changes = append(changes, plan.Compare(thing, "MaxSessionDuration", "", strconv.Itoa(int(spec.Session)))...)
	}
	p.add(createRole{Spec: spec, Tags: tags}, changes...)
	if p.facts.Policy.Exists {
		p.readAgain() // it may have gone with an earlier role of this name: see createRole.call
	}
	return nil
}

// creationChanges are those that a new role and a new policy have in common.
func creationChanges(thing string, spec Spec, tags iamapi.Tags) []plan.Change {
	changes := []plan.Change{plan.Created(thing)}
	if spec.Path != "/" {
		changes = append(changes, plan.Compare(thing, "Path", "", spec.Path)...)
	}
	changes = append(changes, plan.Compare(thing, "Description", "", spec.Description)...)
	return append(changes, iamapi.TagChanges(thing, nil, tags)...)
}

// join is over when a read shows the request's own tag, and nobody on the way out.
func (p *planner) join() error {
	r := p.roster()
	if len(r.others(leaving, closing)) > 0 {
		p.Wait(plan.NoLimit, r.waitForLeavers())
	}
	if p.want.Kind == policy && p.facts.Policy.ofRole() {
		return errors.New("it is the PolicyDocument of the Custom::IamRole of the same name. Choose another name")
	}
	cameBy, err := p.admit()
	if err != nil {
		return err
	}

	tags := r.ownTag(p.want, held)
	if cameBy != "" {
		tags[r.me] = stored.Set(tags[r.me], "undo", cameBy)
	}
	if !p.owned().managed() {
		tags[managedKey] = stored.Set("", "origin", "adopted", "declared", p.want.Spec.Fingerprint(p.want.Partition))
	}
	if err := p.checkPossible(tags); err != nil {
		return err
	}
	if len(tags.ChangedFrom(p.owned().Tags)) > 0 {
		p.announce(tags, cameBy != "")
	}
	return nil
}

// admit returns byRename or byAdoption if the request is to change what is someone else's.
func (p *planner) admit() (cameBy string, err error) {
	if p.facts.isAdopting(p.want) {
		return byAdoption, nil
	}
	differences := p.facts.differences(p.want)
	switch ownership.SharedIAM.Admit(p.application(len(differences) == 0)) {
	case ownership.RefuseForeign:
		if !p.roster().alone() {
			return "", editedRefusal([]string{"Its tag " + managedKey + " is gone"})
		}
		return "", errForeign
	case ownership.RefuseRival:
		refusal := p.rivalRefusal(differences)
		p.Wait(p.want.Lag, refusal.Error())
		return "", refusal
	case ownership.RefuseTwin:
		refusal := p.twinRefusal(differences)
		p.Wait(p.want.Lag, refusal.Error())
		return "", refusal
	case ownership.Adopt:
		return byAdoption, nil
	case ownership.Rename:
		p.Warnf("%s", ownership.RenameWarning(p.want.String(), p.roster().siblingID(), p.want.Owner.LogicalID))
		// Another Region that is making this same change has the state before it.
		if !p.alreadyDeclared() {
			return byRename, nil
		}
	}
	return "", nil
}

func (p *planner) alreadyDeclared() bool {
	return p.owned().fingerprint() == p.want.Spec.Fingerprint(p.want.Partition)
}

// application translates the tags. They do not say what each owner declares,
// so the other owners stand for the thing as it is.
func (p *planner) application(matches bool) ownership.Application {
	r := p.roster()
	others := r.others(held)
	a := ownership.Application{
		Owner: r.me,
		// A newcomer's own tag gives it no right over those who were there first.
		Holds:      r.mine() != absent && (p.want.InPlace || len(others) == 0),
		Adopt:      p.want.Adopt,
		Foreign:    !p.owned().managed(),
		Matches:    matches,
		StackIsNew: p.want.StackIsNew,
	}
	if a.Foreign {
		return a
	}
	if len(others) == 0 && !a.Holds {
		others = []string{"unknown"} // someone removed the owners' tags, and the owners may still use it
	}
	for _, key := range others {
		a.Others = append(a.Others, ownership.Claim{Owner: key, Agrees: matches})
	}
	return a
}

// checkPossible fails, before any write, if IAM cannot make the thing match.
func (p *planner) checkPossible(ownTags iamapi.Tags) error {
	spec := p.want.Spec
	thing := p.owned()
	if spec.Path != thing.Path {
		return fmt.Errorf("its Path is %s, and IAM cannot change that to %s. "+
			"Declare the Path that it has, or give it a new name as well", thing.Path, spec.Path)
	}
	newDescription := spec.Description != "" && spec.Description != thing.Description
	if p.want.Kind == policy && newDescription {
		return fmt.Errorf("its Description is %q, and IAM cannot change a policy's. "+
			"Declare that one or none, or give it a new name as well", thing.Description)
	}
	if p.want.Kind == role && spec.Policy != nil {
		if err := p.checkRolePolicy(p.facts.rolePolicyARN(p.want)); err != nil {
			return err
		}
	}
	return thing.Tags.CheckRoom(ownTags.With(spec.Tags))
}

// announce writes the owner's tag, and again only if it has not shown for a whole lag.
func (p *planner) announce(tags iamapi.Tags, keepUndo bool) {
	if p.facts.AnnouncedOn == p.owned().ID {
		p.Wait(p.want.Lag, waitForIAM)
	}
	if keepUndo {
		record := undoRecord{Format: 1, Spec: storedSpec(p.facts.asDeclared(p.want))}
		if !p.alreadyDeclared() {
			record.Rivals = p.roster().others(held)
		}
		p.add(saveUndo{Record: record}, plan.Note(undoThing(p.want, p.want.ownKey()), "", "", plan.Exists))
		p.facts.Undo = &record
		if p.roster().mine() == absent { // so that a rollback leaves, and drops the record, if the tag never comes
			p.Steps[len(p.Steps)-1].Undo.Note(undoClaim, "", claimJoined)
		}
	}
	p.add(announce{On: p.want.Kind, Tags: tags}, p.tagChanges(p.want.Kind, tags)...)
	p.readAgain()
}

// completeAdoption evicts the owners that declared something else. It comes
// last, so that an adoption that fails costs them nothing.
func (p *planner) completeAdoption() {
	r := p.roster()
	if p.facts.Undo == nil {
		p.Wait(p.want.Lag, waitForUndo)
	} else if evicted := lists.Intersect(p.facts.Undo.Rivals, r.others(held)); len(evicted) > 0 {
		p.evict(evicted)
	}
	p.dropOwnUndo()
	p.tag(iamapi.Tags{r.me: stored.Set(r.tags[r.me], "undo", "")})
}

func (p *planner) evict(keys []string) {
	p.Warnf("adopting %s evicts the owners that declare something else: %s", p.want, p.roster().names(keys))
	// They may still use it, so from now on it is never deleted.
	if p.owned().made() {
		p.tag(iamapi.Tags{managedKey: stored.Set(p.owned().Tags[managedKey], "origin", "adopted")})
	}
	p.untag(keys...)
}

func (p *planner) dropOwnUndo() {
	key := p.want.ownKey()
	p.add(dropUndo{OwnerKeys: []string{key}}, undoRemovals(p.want, key)...)
}
