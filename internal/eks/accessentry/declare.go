package accessentry

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
)

// Declaration is what an owner wants of a cluster's entries.
type Declaration struct {
	awsauth.Declaration
	Account string // the cluster's
	// Principals has the full ARN for each key of Mappings that exists.
	Principals Principals
	// RowsApply says that aws-auth is in force and will stay so. A principal then
	// gets no entry if it has none, and loses one that cannot say what its row does.
	RowsApply bool
	// Unchanged names the keys that the owner's last declaration had just so.
	Unchanged map[string]bool
}

// Revision is what a Declaration does to the entries.
type Revision struct {
	Edits    []Edit
	Changes  []awsauth.Change
	Warnings []string
	// Contested names a wanted principal whose entry another owner may be about to delete.
	Contested string
}

// Declare plans a declaration. An owner lets go of an entry in two rounds: it
// first says that it will, and looks again. One that joins looks again after
// writing its claim. So whichever comes second sees the other.
func Declare(entries Entries, d Declaration) (r Revision, err error) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(entries)), maps.Keys(d.Mappings))
	slices.Sort(keys)
	var faults []error
	for _, key := range slices.Compact(keys) {
		if entries[key] != nil || !d.RowsApply {
			faults = append(faults, r.declare(entries[key], d, key))
		}
	}
	return r, errors.Join(faults...)
}

func (r *Revision) declare(e *Entry, d Declaration, key string) error {
	owner, before := d.Owner.ID(), e.Holding()
	_, claimed := before.ClaimOf(owner)
	want, wanted := d.Mappings[key]
	if !claimed && (!wanted || e != nil && d.Unchanged[key] && !before.Ours()) {
		if e != nil && !wanted {
			r.Warnings = append(r.Warnings, e.ARN+" keeps its access entry, which is not this resource's")
		}
		return nil
	}
	// Others that are leaving count for an owner that wants the entry, and not for one that is leaving too.
	leaves := func(c awsauth.Claim) bool { return c.Owner != owner && e.leaving(c.Owner) }
	var leavers []awsauth.Claim
	if !wanted {
		leavers = slices.DeleteFunc(slices.Clone(before.Claims), func(c awsauth.Claim) bool { return !leaves(c) })
		before.Claims = slices.DeleteFunc(before.Claims, leaves)
	} else if slices.ContainsFunc(before.Claims, leaves) {
		r.Contested = want.ARN
	}

	after, change, err := before.Revise(d.Declaration, key, e.Mapping())
	if err != nil {
		return err
	}
	change.To = e.settled(change.To)
	to, err := d.entryFor(key, e, change.To)
	leftBehind := e == nil && d.Unchanged[key] // by the migration
	if _, exists := d.Principals[key]; leftBehind && !exists && err == nil {
		to, err = nil, errors.New("the principal does not exist")
	}
	switch {
	case err != nil && (d.RowsApply || leftBehind || !wanted):
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s is left without an access entry: %v", change.To.ARN, err))
	case err != nil:
		return fmt.Errorf("%s needs an access entry in this cluster, but %w", change.To.ARN, err)
	case wanted && !before.Ours() && e != nil && (len(e.Policies) > 0 || Edit{From: e, To: to}.replaces()):
		return fmt.Errorf("%s is declared as %s, but has an access entry with %s, which Stackhand could not put back. Delete that entry first",
			want.ARN, awsauth.Access(&want), e.Access())
	case after.Found:
		return nil
	}
	if !awsauth.SameAccess(change.From, change.To) {
		r.Changes = append(r.Changes, change)
	}

	if !wanted && !e.leaving(owner) {
		to = new(*e)
		to.Tags = maps.Clone(e.Tags)
		to.Tags[ownerTag+owner] = stored.Set(e.Tags[ownerTag+owner], "leaving", "yes")
	} else if to != nil {
		after.Claims = append(leavers, after.Claims...)
		if to.Tags = d.tagsFor(e, after); len(to.Tags) >= MaxTags {
			return fmt.Errorf("the access entry of %s has no room for another owner among its %d tags", to.ARN, MaxTags)
		}
	}
	if step := (Edit{From: e, To: to}); step.Needed() {
		r.Edits = append(r.Edits, step)
	}
	return nil
}

// entryFor is the entry that gives a mapping, where e is the present one.
func (d Declaration) entryFor(key string, e *Entry, m *awsauth.Mapping) (*Entry, error) {
	if m == nil {
		return nil, nil
	}
	principal, exists := d.Principals[key]
	if e != nil && (!exists || awsauth.AccountOf(key) != d.Account) {
		principal.ARN = e.ARN
	}
	if e != nil && e.ARN == principal.ARN && awsauth.SameAccess(e.Mapping(), m) {
		kept := *e
		kept.Admin = e.Admin || e.Unfinished()
		return &kept, nil
	}
	to, err := FromMapping(awsauth.Mapping{ARN: cmp.Or(principal.ARN, m.ARN), Username: m.Username, Groups: m.Groups}, d.Account)
	if err == nil && !to.Gives(m) && m.Username != "" {
		return nil, fmt.Errorf("an entry of type %s would add the groups %q", to.Type, m.MissingGroups(*to.Mapping()))
	}
	return to, err
}

func (d Declaration) tagsFor(e *Entry, h awsauth.Holding) map[string]string {
	if e == nil {
		e = &Entry{Tags: map[string]string{madeTag: stored.Set("")}}
	}
	tags := TagsWithHolding(e.Tags, h)
	if mine := ownerTag + d.Owner.ID(); tags[mine] != "" {
		tags[mine] = stored.Set(tags[mine], "leaving", "")
	}
	delete(tags, needsTag)
	return tags
}

// Drift lists the entries that are not as their owners declared, and the edits that put them right.
func Drift(entries Entries, account string) (differences []awsauth.Difference, repairs []Edit) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		e := entries[key]
		h := e.Holding()
		if !h.Ours() || slices.ContainsFunc(h.Claims, func(c awsauth.Claim) bool { return e.leaving(c.Owner) }) {
			continue
		}
		want, err := FromMapping(*e.settled(h.InForce()), account)
		if err != nil { // it was migrated from a row that someone had edited
			continue
		}
		want.Tags = maps.Clone(e.Tags)
		delete(want.Tags, needsTag)
		step := Edit{From: e, To: want}
		if step.Needed() {
			repairs = append(repairs, step)
		}
		if step.Needed() || len(e.Policies) > 0 {
			differences = append(differences, awsauth.Difference{Where: "access entry", Principal: e.ARN, Change: "changed", Before: want.Access(), After: e.Access(), Ours: true})
		}
	}
	return differences, repairs
}
