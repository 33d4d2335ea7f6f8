// Package migration moves a cluster from aws-auth to access entries: it reports
// what becomes of each row, and carries that out.
package migration

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

// Options say what a migration is to do.
type Options struct {
	Target cluster.Mode
	// Abandon has the ARNs and account ids whose blocked rows may be left behind.
	Abandon []string
	// Overrides, by awsauth.KeyOf, stand in for rows. What one leaves unset is the row's.
	Overrides map[string]awsauth.Mapping
}

// Facts are what a plan is made from.
type Facts struct {
	Document           awsauth.Document
	Ledger             awsauth.Ledger
	Partition, Account string
	Mode               cluster.Mode
	// Function is the role that does the migration.
	Function string
	// Principals is nil if IAM was not asked.
	Principals accessentry.Principals
	Entries    accessentry.Entries
	NodeRoles  []cluster.NodeRole
	// Runs name the migrations that are not complete. Their entries may be corrected.
	Runs []string
	// Refused says, by key, why EKS would not make an entry.
	Refused map[string]string
}

// Verdict is what becomes of a row.
type Verdict string

// The verdicts.
const (
	Migrate Verdict = "migrate"
	Present Verdict = "present"
	Dead    Verdict = "dead"
	Blocked Verdict = "blocked"
)

// Line is the plan for one row.
type Line struct {
	Position     string
	Principal    string
	Today, After string
	Verdict      Verdict
	Reason       string
	// Differs says that the principal's access will not be the same, in the way that Reason gives.
	Differs   bool `json:",omitempty"`
	Abandoned bool `json:",omitempty"`
	// NeedsIAM says that the verdict holds only if the principal exists, which was not checked.
	NeedsIAM bool `json:",omitempty"`

	key   string
	entry *accessentry.Entry // that the principal will have
}

// Report says what a migration does to everyone's access.
type Report struct {
	Target cluster.Mode
	// Hash identifies the rows and the options.
	Hash     string `json:"PlanHash"`
	Lines    []Line `json:"Rows"`
	Warnings []string
	// Obstacles are why the migration cannot go ahead.
	Obstacles []string
	// Planned counts the entries that migrations have made, Migrated, and those still to make.
	Planned  int `json:"PlannedCount"`
	Migrated int `json:"MigratedCount"`
	// Blocked counts the blocked rows that are not abandoned.
	Blocked int `json:"BlockedCount"`

	create      []*accessentry.Entry
	corrections []accessentry.Edit // to entries of an incomplete run that are no longer what their rows say
}

type planner struct {
	Facts
	Options
	Report
}

// NewReport plans a migration.
func NewReport(f Facts, o Options) Report {
	p := &planner{f, o, Report{Target: o.Target, Hash: hash(f.Document, o), Lines: []Line{}, Warnings: doubts(f.Document, o), Obstacles: []string{}}}
	for _, broken := range f.Document.Broken {
		p.Lines = append(p.Lines, Line{Position: broken.Section, Today: awsauth.Access(nil), After: awsauth.Access(nil), Verdict: Blocked, Reason: broken.Error()})
	}
	for _, row := range f.Document.Rows {
		p.Lines = append(p.Lines, p.judge(row))
	}
	p.addEntriesOfEKS()
	p.addOrphans()

	wanted := map[string]*accessentry.Entry{}
	for _, line := range p.Lines {
		if line.Verdict == Migrate {
			wanted[line.key] = line.entry
		} else if line.Verdict == Blocked && !line.Abandoned {
			p.Blocked++
		}
	}
	p.compare(wanted)
	p.Migrated = migrated(f.Entries)
	p.Planned = p.Migrated + len(p.create)
	p.findObstacles()
	return p.Report
}

func migrated(entries accessentry.Entries) (n int) {
	for _, e := range entries {
		if e.MigrationRun() != "" {
			n++
		}
	}
	return n
}

// correctable reports whether an entry is still the migration's to change. After
// that, people may edit it and remove its row, and a later run must respect both.
func (f Facts) correctable(e *accessentry.Entry) bool {
	return e != nil && e.MigrationRun() != "" && slices.Contains(f.Runs, e.MigrationRun())
}

// compare works out which entries to make, and which of our own to correct.
func (p *planner) compare(wanted map[string]*accessentry.Entry) {
	for _, key := range slices.Sorted(maps.Keys(p.Entries)) {
		e, want := p.Entries[key], wanted[key]
		if !p.correctable(e) {
			continue
		}
		if delete(wanted, key); want != nil {
			want.Tags = p.tagsFor(key, want, e.Tags)
		}
		if step := (accessentry.Edit{From: e, To: want}); step.Needed() {
			p.corrections = append(p.corrections, step)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		p.create = append(p.create, wanted[key])
	}
}

// hash covers what a person reviews: the meaning of each row, in order, and the options.
func hash(doc awsauth.Document, o Options) string {
	canonical := func(m awsauth.Mapping) awsauth.Mapping {
		return awsauth.Mapping{ARN: strings.ToLower(m.ARN), Username: m.Username, Groups: slices.Compact(slices.Sorted(slices.Values(m.Groups)))}
	}
	var content struct {
		Target    cluster.Mode
		Rows      []awsauth.Row
		Broken    []string
		Abandon   []string
		Overrides []string
	}
	content.Target = o.Target
	for _, row := range doc.Rows {
		row.Mapping = canonical(row.Mapping)
		content.Rows = append(content.Rows, row)
	}
	for _, broken := range doc.Broken {
		content.Broken = append(content.Broken, doc.Data[broken.Section])
	}
	for _, name := range o.Abandon {
		content.Abandon = append(content.Abandon, awsauth.KeyOf(name))
	}
	slices.Sort(content.Abandon)
	for _, key := range slices.Sorted(maps.Keys(o.Overrides)) {
		m := o.Overrides[key] // no groups and the row's groups are different things
		content.Overrides = append(content.Overrides, fmt.Sprintf("%q %t", canonical(m), m.Groups == nil))
	}
	raw, _ := json.Marshal(content) // strings always encode
	return stored.HexDigest(string(raw), 8)
}

// doubts are what looks like a slip, and is taken as it is written.
func doubts(doc awsauth.Document, o Options) []string {
	warnings := []string{}
	for _, key := range slices.Sorted(maps.Keys(doc.Data)) {
		if i := slices.IndexFunc(awsauth.Sections, func(s string) bool { return s != key && strings.EqualFold(s, key) }); i >= 0 {
			warnings = append(warnings, fmt.Sprintf("EKS ignores the key %s, which is not %s; nothing in it is migrated", key, awsauth.Sections[i]))
		}
	}
	for _, row := range doc.Rows {
		for _, name := range append([]string{row.Username}, row.Groups...) {
			if strings.Contains(name, " - ") {
				warnings = append(warnings, fmt.Sprintf("%s has the name %q, which looks like a list indented wrongly", row.Position(), name))
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(o.Overrides)) {
		if doc.InForce(key) == nil {
			warnings = append(warnings, fmt.Sprintf("the override for %s matches no row, and does nothing", o.Overrides[key].ARN))
		}
	}
	return warnings
}
