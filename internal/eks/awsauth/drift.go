package awsauth

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Difference is something that changed outside Stackhand.
type Difference struct {
	Cluster   string `json:",omitempty"`
	Where     string // a section, or "access entry"
	Principal string `json:",omitempty"`
	Change    string // added, changed, removed, hidden or broken
	Before    string `json:",omitempty"`
	After     string `json:",omitempty"`
	// Ours says that it is a departure from what an owner has declared.
	Ours bool
}

// Differ describes the step from one mapping to another; either may be nil.
func Differ(where string, before, after *Mapping, ours bool) Difference {
	d := Difference{Where: where, Principal: cmp.Or(after, before).ARN, Change: "changed", Before: Access(before), After: Access(after), Ours: ours}
	if before == nil {
		d.Change, d.Before = "added", ""
	} else if after == nil {
		d.Change, d.After = "removed", ""
	}
	return d
}

// Drift lists how our rows depart from the ledger and, if last is given, how all
// else differs from that. The edits put our rows right, where others' allow it.
func Drift(doc Document, ledger Ledger, last *Document) (differences []Difference, repairs []Edit) {
	for _, broken := range doc.Broken {
		differences = append(differences, Difference{Where: broken.Section, Change: "broken", After: broken.Error()})
	}
	for _, key := range slices.Sorted(maps.Keys(ledger.Holdings)) {
		h := ledger.Holdings[key]
		if !h.Ours() || SameAccess(doc.InForce(key), h.InForce()) {
			continue
		}
		repair := Edit{Row: doc.ownRow(key, h), To: h.InForce()}
		difference := Differ(repair.section(), h.InForce(), doc.InForce(key), true)
		if repair.Row != nil && SameAccess(&repair.Row.Mapping, repair.To) {
			difference.Change = "hidden"
		} else {
			repairs = append(repairs, repair)
		}
		differences = append(differences, difference)
	}
	if last == nil {
		return differences, repairs
	}

	was, is := last.byName(), doc.byName()
	for _, name := range slices.Sorted(maps.Keys(mergeRows(was, is))) {
		var before, after *Mapping
		if row, there := was[name]; there {
			before = &row.Mapping
		}
		if row, there := is[name]; there {
			after = &row.Mapping
		}
		if !ledger.Holdings[name].Ours() && !SameAccess(before, after) {
			differences = append(differences, Differ(cmp.Or(is[name].Section, was[name].Section), before, after, false))
		}
	}
	return differences, repairs
}

// byName has the row in force for each principal, and also the rows that match nobody.
func (d Document) byName() map[string]Row {
	rows := map[string]Row{}
	for _, row := range d.Rows {
		if matching := d.Matching(row.Key()); len(matching) > 0 {
			row = matching[0]
		}
		rows[strings.ToLower(cmp.Or(row.ARN, row.Misplaced))] = row
	}
	return rows
}

func mergeRows(a, b map[string]Row) map[string]Row {
	both := maps.Clone(a)
	maps.Copy(both, b)
	return both
}
