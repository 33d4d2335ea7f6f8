package provider

import (
	"context"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/plan"
)

// DriftReport is the result of CheckDrift. Its lists are never null.
type DriftReport struct {
	// Drifted says that something of ours was not as declared, even if it has now been repaired.
	Drifted bool
	Changes []Finding
	// Repaired counts the things that were put right.
	Repaired int `json:",omitempty"`
	// Checked counts the resources that were compared with their records.
	Checked int
	// NotChecked are the resources that were passed over, and Failed those whose check or repair failed.
	NotChecked, Failed []Notice
	// Warnings say more about the drift that Repair leaves.
	Warnings []Notice
	// Next is set if records remain. It is the After of the event that goes on.
	Next string `json:",omitempty"`
}

// NewDriftReport returns a report of nothing.
func NewDriftReport() DriftReport {
	return DriftReport{Changes: []Finding{}, NotChecked: []Notice{}, Failed: []Notice{}, Warnings: []Notice{}}
}

// Add takes in the report of further resources.
func (r *DriftReport) Add(more DriftReport) {
	r.Drifted = r.Drifted || more.Drifted
	r.Changes = append(r.Changes, more.Changes...)
	r.Repaired += more.Repaired
	r.Checked += more.Checked
	r.NotChecked = append(r.NotChecked, more.NotChecked...)
	r.Failed = append(r.Failed, more.Failed...)
	r.Warnings = append(r.Warnings, more.Warnings...)
	r.Next = more.Next
}

// Resource names the owner that a finding or a notice is about.
type Resource struct {
	StackID   string `json:"StackId,omitempty"`
	LogicalID string `json:"LogicalResourceId,omitempty"`
	Type      string `json:",omitempty"`
}

// Owner is the resource without its type.
func (r Resource) Owner() ownership.Owner {
	return ownership.Owner{StackID: r.StackID, LogicalID: r.LogicalID}
}

// Notice says why a resource was not checked, or not repaired.
type Notice struct {
	Resource
	Reason string
	// Cause is the error behind a failure, for a caller that words its own advice.
	Cause error `json:"-"`
}

func failureOf(ctx context.Context, r Resource, err error) Notice {
	return Notice{Resource: r, Reason: logs.Scrub(ctx, awserr.Explain(err)), Cause: err}
}

// Finding is something that changed outside Stackhand. It goes from what is declared to what is there.
type Finding struct {
	Cluster string `json:",omitempty"`
	// Where is the kind of thing, such as "role", and Principal is its name.
	Where     string
	Principal string `json:",omitempty"`
	Field     string `json:",omitempty"`
	Change    string // Added, Changed or Removed
	Before    string `json:",omitempty"`
	After     string `json:",omitempty"`
	// Ours says that it is a departure from what an owner has declared.
	Ours bool
	// Risks are those of the drift, and not of its repair.
	Risks []plan.Risk `json:",omitempty"`
	// Unrepairable says that Repair leaves it, and Repaired that Repair has put it back.
	Unrepairable bool `json:",omitempty"`
	Repaired     bool `json:",omitempty"`
	Resource
}

// What has happened to a thing or a field.
const (
	Added   = "added"
	Changed = "changed"
	Removed = "removed"
)

// Thing names what drifted, as a plan does.
func (f Finding) Thing() string {
	thing := strings.TrimSpace(f.Where + " " + f.Principal)
	if f.Cluster != "" {
		thing += " of " + f.Cluster
	}
	return thing
}

// findingsOf turns the preview of a check into findings.
func findingsOf(r Resource, preview plan.Summary) []Finding {
	var findings []Finding
	missing := map[string]bool{}
	for _, repair := range plan.Visible(preview.Changes) {
		if missing[repair.Thing] { // its fields went with it
			continue
		}
		missing[repair.Thing] = repair.Field == "" && repair.Before == ""
		findings = append(findings, findingOf(r, driftBehind(repair)))
	}
	for _, drift := range plan.Visible(preview.Unrepaired) {
		finding := findingOf(r, drift)
		finding.Unrepairable = true
		findings = append(findings, finding)
	}
	return findings
}

// driftBehind is the change that a repair reverses. What the repair revokes, the drift has given.
func driftBehind(repair plan.Change) plan.Change {
	drift := plan.Change{Thing: repair.Thing, Field: repair.Field, Before: repair.After, After: repair.Before}
	if repair.Has(plan.Revokes) && repair.WasAdmin {
		drift.Risks = append(drift.Risks, plan.Admin)
	}
	if repair.Has(plan.Revokes) {
		drift.Risks = append(drift.Risks, plan.Widens)
	}
	if repair.Has(plan.Widens) {
		drift.Risks = append(drift.Risks, plan.Revokes)
	}
	return drift
}

func findingOf(r Resource, drift plan.Change) Finding {
	f := Finding{
		Field:    drift.Field,
		Change:   Changed,
		Before:   drift.Before,
		After:    drift.After,
		Ours:     true,
		Risks:    plan.RisksOf(drift),
		Resource: r,
	}
	// A thing reads "KIND NAME" or "KIND NAME of CLUSTER", and only its kind can have a space.
	f.Where, f.Cluster, _ = strings.Cut(drift.Thing, " of ")
	if space := strings.LastIndex(f.Where, " "); space >= 0 {
		f.Principal = f.Where[space+1:]
		f.Where = f.Where[:space]
	}
	switch {
	case drift.After == "":
		f.Change = Removed
	case drift.Before == "" && drift.After != plan.SecretChanged:
		f.Change = Added
	}
	return f
}

// hideValues leaves of the findings what changed, in which way, and at what risk.
func hideValues(findings []Finding) {
	for i, f := range findings {
		if f.Field == "" {
			continue
		}
		if f.Before != "" {
			findings[i].Before = plan.Hidden
		}
		if f.After != "" {
			findings[i].After = plan.Hidden
		}
	}
}

// noteRepair marks the findings that a repair has put back, and counts the things that it changed.
func (r *DriftReport) noteRepair(done plan.Summary) {
	changed := map[string]bool{}
	for i, f := range r.Changes {
		isOfFinding := func(c plan.Change) bool { return c.Thing == f.Thing() && c.Field == f.Field }
		written := slices.ContainsFunc(done.Changes, isOfFinding)
		// A repair that got to its end without the write found that another owner's had come first.
		settled := done.Err == nil && !slices.ContainsFunc(done.Unrepaired, isOfFinding)
		// A thing that was made again may lack its fields, if the repair stopped short.
		partlyMade := f.Field == "" && done.Err != nil
		r.Changes[i].Repaired = !f.Unrepairable && !partlyMade && (written || settled)
		if written && r.Changes[i].Repaired {
			changed[f.Thing()] = true
		}
	}
	r.Repaired = len(changed)
}
