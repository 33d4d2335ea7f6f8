package attachments

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
	"github.com/stackhand/stackhand/internal/plan"
)

const (
	waitForOutgoing = "waiting for another resource to finish detaching a policy"
	waitForRecheck  = "waiting to see whether a policy was attached before"
)

// Plan brings one listing, and the role's attachments with it, to what is wanted.
// It also returns the facts as they will be once the plan is carried out.
func Plan(f Facts, w Wanted) (plan.Plan[Action], Facts) {
	p := &planner{facts: f, want: w, thing: "role " + w.RoleName}
	if w.Restoration != nil {
		p.Refusal = p.rollBack()
		return p.Plan, p.facts
	}
	for _, part := range []func() error{p.list, p.addMarkers, p.attach, p.detach, p.tidy} {
		p.Refusal = part()
		if p.Refusal != nil {
			break
		}
	}
	return p.Plan, p.facts
}

// planner builds a plan. Its facts move on with each step that it adds.
type planner struct {
	plan.Plan[Action]
	facts Facts
	want  Wanted
	thing string
	// marksPlanned says that the outgoing marks are dealt with, which at the quota comes early.
	marksPlanned bool
}

func (p *planner) add(step plan.Step[Action]) {
	p.Add(step)
	p.facts = step.Action.record(p.facts, p.want)
}

// ownListingWith is the owner's tag with some policies set to an intent. It is empty if that changes nothing.
func (p *planner) ownListingWith(arns []string, as intent) iamapi.Tags {
	tags := p.facts.Role.Tags
	value := p.want.listingValue(ListingIn(tags, p.want.Key).with(arns, as), tags[p.want.Key])
	return iamapi.Tags{p.want.Key: value}.ChangedFrom(tags)
}

func (p *planner) checkRoom(tags iamapi.Tags) error {
	if len(tags[p.want.Key]) > longestTagValue {
		return errors.New("too many policies change at once; make the change in two updates")
	}
	return p.facts.Role.Tags.CheckRoom(tags)
}

// list says which policies are wanted, and waits until every other owner must know of that.
func (p *planner) list() error {
	f := p.facts
	unsure := f.unsure(p.want)
	switch {
	case len(unsure) == 0:
		return nil
	case f.ListedAt.IsZero():
		tags := p.ownListingWith(p.want.PolicyARNs, wanted)
		if err := p.checkRoom(tags.With(missingMarkers(f.Role.Tags, f.ours(p.want)))); err != nil {
			return err
		}
		p.add(plan.Step[Action]{
			Action:    listWanted{Tags: tags},
			Changes:   p.listingChanges(unsure, tags),
			Undo:      f.undoOfListing(p.want),
			Writes:    []string{"iam:TagRole"},
			ReadAgain: iamapi.ErrNotVisible.Error(),
		})
	case f.awaitsListing() && f.Contested:
		p.Wait(plan.NoLimit, waitForOutgoing)
	case f.awaitsListing() && f.Now.Sub(f.ListedAt) >= retry.Propagation:
		return iamapi.ErrNotVisible
	case f.awaitsListing():
		p.Wait(plan.NoLimit, iamapi.ErrNotVisible.Error())
	}
	if f.needsRecheck(p.want) {
		p.Wait(plan.NoLimit, waitForRecheck)
	}
	return nil
}

// addMarkers comes before attach, so that a request that dies between them leaves nothing unaccounted for.
func (p *planner) addMarkers() error {
	markers := missingMarkers(p.facts.Role.Tags, p.facts.ours(p.want))
	pastThis := !p.facts.MarkedAt.IsZero()
	if len(markers) == 0 || pastThis {
		return nil
	}
	if err := p.checkRoom(markers); err != nil {
		return err
	}
	p.add(plan.Step[Action]{
		Action:  setTags{Tags: markers},
		Changes: p.markerChanges(markers),
		Writes:  []string{"iam:TagRole"},
	})
	return nil
}

// attach comes before detach, so that no permission lapses.
func (p *planner) attach() error {
	unsure := p.facts.unsure(p.want)
	settled := slices.Concat(p.facts.Attaches, p.want.LeaveDetached)
	pending := lists.Filter(lists.Without(p.want.PolicyARNs, settled), func(arn string) bool {
		return !p.facts.First.IsAttached(arn) || slices.Contains(unsure, arn)
	})
	if p.facts.QuotaError != nil {
		if err := p.makeRoom(pending); err != nil {
			return err
		}
	}
	for _, arn := range pending {
		writes := []string{"iam:AttachRolePolicy"}
		if len(p.facts.Freed) > 0 {
			writes = append(writes, "iam:DetachRolePolicy") // to put things back if it fails
		}
		p.add(plan.Step[Action]{
			Action:  attach{ARN: arn},
			Changes: []plan.Change{Change(p.thing, p.facts.Role, arn, true)},
			Writes:  writes,
			Undo:    p.facts.undoOfAttachment(arn, true),
		})
	}
	return nil
}

// makeRoom takes one outgoing policy off a full role, if there are enough for all that is pending.
func (p *planner) makeRoom(pending []string) error {
	if err := p.markOutgoing(); err != nil {
		return err
	}
	spare := p.facts.detachable(p.want)
	needed := max(1, len(lists.Without(pending, p.facts.Role.Attached)))
	if len(spare) < needed && p.facts.QuotaRefusals == 1 {
		// Try once more: a second delivery of the event may have used the spare ones to do this very work.
		return nil
	}
	if len(spare) < needed {
		p.putBack()
		return fmt.Errorf("%w. List fewer policies, or have the quota raised", p.facts.QuotaError)
	}
	p.add(plan.Step[Action]{
		Action:  detach{ARN: spare[0], ToMakeRoom: true},
		Changes: []plan.Change{Change(p.thing, p.facts.Role, spare[0], false)},
		Undo:    p.facts.undoOfAttachment(spare[0], false),
		Writes:  []string{"iam:DetachRolePolicy", "iam:AttachRolePolicy"},
	})
	return nil
}

func (p *planner) putBack() {
	if len(p.facts.Freed) == 0 {
		return
	}
	var changes []plan.Change
	for _, arn := range p.facts.Swapped {
		changes = append(changes, Change(p.thing, p.facts.Role, arn, false))
	}
	for _, arn := range p.facts.Freed {
		changes = append(changes, Change(p.thing, p.facts.Role, arn, true))
	}
	p.add(plan.Step[Action]{
		Action:  putBack{},
		Changes: changes,
		Writes:  []string{"iam:DetachRolePolicy", "iam:AttachRolePolicy"},
	})
}

// markOutgoing says which policies may be detached, and waits until every other owner must know of that.
func (p *planner) markOutgoing() error {
	if p.marksPlanned {
		return nil
	}
	p.marksPlanned = true
	f := p.facts
	if f.awaitsMarks() {
		p.Wait(plan.NoLimit, iamapi.ErrNotVisible.Error())
		return nil
	}
	// If the marks never showed, a second writer of this listing has finished the
	// job, or has written over them from a stale read.
	overwritten := slices.ContainsFunc(f.Outgoing, ListingIn(f.Role.Tags, p.want.Key).Wants)
	leaving := f.leaving(p.want)
	if len(leaving) == 0 || f.MarksRead && !overwritten {
		return nil
	}
	tags := p.ownListingWith(leaving, outgoing)
	if err := p.checkRoom(tags); err != nil {
		return err
	}
	p.add(plan.Step[Action]{
		Action:    listOutgoing{ARNs: leaving, Tags: tags},
		Changes:   []plan.Change{plan.Note(p.thing, "listed as outgoing", "", strings.Join(leaving, " "))},
		Undo:      f.undoOfOutgoing(p.want, leaving),
		Writes:    []string{"iam:TagRole"},
		ReadAgain: iamapi.ErrNotVisible.Error(),
	})
	return nil
}

func (p *planner) detach() error {
	if err := p.markOutgoing(); err != nil {
		return err
	}
	for _, arn := range p.facts.detachable(p.want) {
		p.addDetach(arn)
	}
	p.warnOfOutlived()
	return nil
}

func (p *planner) addDetach(arn string) {
	p.add(plan.Step[Action]{
		Action:  detach{ARN: arn},
		Changes: []plan.Change{Change(p.thing, p.facts.Role, arn, false)},
		Writes:  []string{"iam:DetachRolePolicy"},
		Undo:    p.facts.undoOfAttachment(arn, false),
	})
}

// tidy removes the markers of what nobody lists any more, and then the outgoing marks.
func (p *planner) tidy() error {
	key := p.want.Key
	final := p.facts.finalListing(p.want)
	obsolete := p.obsoleteMarkers(final)
	hasListing := p.facts.LastWritten != "" || p.facts.Role.Tags[key] != ""
	if len(final) == 0 && hasListing {
		obsolete = append(obsolete, key)
	}
	if len(obsolete) > 0 {
		p.add(plan.Step[Action]{
			Action:  removeTags{Keys: obsolete},
			Changes: []plan.Change{plan.Note(p.thing, "tags", strings.Join(obsolete, " "), "")},
			Writes:  []string{"iam:UntagRole"},
		})
	}

	shown := p.facts.Role.Tags[key]
	value := p.want.listingValue(final, shown)
	// Whatever a read has shown, the request's own write may be the latest.
	wroteAnother := p.facts.LastWritten != "" && p.facts.LastWritten != value
	if len(final) == 0 || shown == value && !wroteAnother {
		return nil
	}
	p.add(plan.Step[Action]{
		Action:  setTags{Tags: iamapi.Tags{key: value}},
		Changes: []plan.Change{plan.Note(p.thing, "tag "+key, shown, value)},
		Writes:  []string{"iam:TagRole"},
	})
	return nil
}

func (p *planner) obsoleteMarkers(final Listing) []string {
	tags := p.facts.Role.Tags
	listings := append(OtherListings(tags, p.want.Key), final)
	var keys []string
	for _, digest := range slices.Sorted(maps.Keys(ListingIn(tags, p.want.Key))) {
		key := markerKeyOfDigest(digest)
		if tags[key] != "" && !listings.wantDigest(digest) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Change describes the call that attaches or detaches a policy. If the role already
// seems to be so, the call is made only because the read may be stale, and is bookkeeping.
func Change(thing string, role Snapshot, arn string, attached bool) plan.Change {
	change := policydoc.AttachmentChange(thing, "ManagedPolicyArns", arn, attached)
	if role.IsAttached(arn) == attached {
		return plan.Note(thing, "ManagedPolicyArns, to be sure", change.Before, change.After)
	}
	return change
}
