package migration

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/plan"
)

// Input is a migration as it was asked for.
type Input struct {
	Options
	Approve bool
	// ApprovedHash, if set, is the only plan that may be carried out.
	ApprovedHash string
	// Rollback says that the request is one. If it has all that it asks for, it must not fail.
	Rollback bool
	// Undo is set for a rollback whose request is on record. It then migrates nothing.
	Undo plan.UndoLog
}

// State is all that a migration's next steps depend on.
type State struct {
	// Facts has only the mode and the entries in API mode, or if there is a ReadErr.
	Facts
	Cluster   string
	RequestID string
	// ReadErr is why the cluster could not be read in full.
	ReadErr error
	// Unlisted says that not even the entries could be read.
	Unlisted bool

	// Marks are those on aws-auth.
	Marks awsauth.Migration
	// Run is what this request has tagged entries with, if it has made any.
	Run string
	// Busy says that EKS has just turned a switch down, for another update of the cluster.
	Busy bool
	// IAMMayLag says that a principal made just before the request may not show yet.
	IAMMayLag bool
	// Revoked says that this rollback has taken back the entries that it had to.
	Revoked bool

	// Leftovers are read in API mode only.
	Leftovers Leftovers
}

// Leftovers are what remains of aws-auth in API mode.
type Leftovers struct {
	Backup awsauth.Document
	// Exists says that there is a backup, and that aws-auth is still there.
	Exists bool
	// Changed says that aws-auth differs from its backup.
	Changed bool
	// Err is why they could not be read, or aws-auth could not be deleted.
	Err error
}

// Outcome is the last report, and anything more that its reader should know.
type Outcome struct {
	Report
	Note string
}

const (
	noteNotApproved = "not approved, so nothing was changed"
	noteCarriedOut  = "the approved plan has been carried out, and aws-auth has changed since"
	noteRollback    = "this rollback went on past an error that the log has"
	noteRolledBack  = "rolled back; the mode, and entries that give no more than their rows, stay"
	noteKept        = "aws-auth changed after it was backed up, and was kept though it has no force; compare it with " +
		awsauth.BackupName
)

// planner builds one plan. As it adds steps it brings its own copy of the state
// up to date, so that each step is planned from what those before it leave.
type planner struct {
	State
	in      Input
	plan    plan.Plan[Action]
	outcome Outcome
}

// Plan lists all that remains of a migration, and says how it ends. From
// CONFIG_MAP to API the steps are:
//
//	switch to API_AND_CONFIG_MAP    then read again
//	mark aws-auth with the run
//	create the entries              then read again
//	back aws-auth up
//	mark aws-auth as closing        fails if aws-auth has changed since it was read
//	switch to API                   then read again
//	delete aws-auth
//
// The entries of a run that was cut off are finished and corrected before all of these.
func Plan(s State, in Input) (plan.Plan[Action], Outcome) {
	if in.Undo != nil {
		return planRollback(s, in)
	}
	p := &planner{State: s, in: in}
	unfinished := p.assumeFinished()
	switch {
	case s.ReadErr != nil:
		p.planUnread(unfinished)
	case s.Mode == cluster.APIMode:
		p.planCleanUp(unfinished)
	default:
		p.planMove(unfinished)
	}
	if p.plan.Refusal != nil && in.goesOnPastErrors(s.Mode) {
		p.plan.Warnings = append(p.plan.Warnings, rollbackWarning(p.plan.Refusal))
		p.plan.Refusal = nil
		p.outcome.Note = noteRollback
	}
	return p.plan, p.outcome
}

// goesOnPastErrors reports whether the request is a rollback that has all it asks for already.
func (in Input) goesOnPastErrors(mode cluster.Mode) bool {
	return in.Rollback && (!in.Approve || cluster.ModeReached(mode, in.Target))
}

func rollbackWarning(err error) string {
	return "going on past an error, as a rollback must: " + awserr.Explain(err)
}

// assumeFinished returns the administrators' entries that still lack their policy,
// and has the rest of the plan see them with it.
func (p *planner) assumeFinished() (unfinished []*accessentry.Entry) {
	if !p.in.Approve {
		return nil
	}
	p.Entries = maps.Clone(p.Entries)
	for _, key := range slices.Sorted(maps.Keys(p.Entries)) {
		if entry := p.Entries[key]; entry.Unfinished() {
			unfinished = append(unfinished, entry)
			finished := *entry
			finished.Admin = true
			p.Entries[key] = &finished
		}
	}
	return unfinished
}

// planUnread does what takes EKS's API alone. An unfinished entry may be the
// function's own, and so the reason why Kubernetes refuses it.
func (p *planner) planUnread(unfinished []*accessentry.Entry) {
	if len(unfinished) == 0 {
		p.plan.Refusal = p.ReadErr
		return
	}
	p.finish(unfinished, true)
	p.plan.Warnf("the rest cannot be planned until the half-made access entries are finished")
}

// planCleanUp is all that there is to do in API mode.
func (p *planner) planCleanUp(unfinished []*accessentry.Entry) {
	left := p.Leftovers
	migrated := countMigrated(p.Entries)
	p.outcome.Report = Report{
		Target: p.in.Target, Hash: planHash(left.Backup, p.in.Options), Planned: migrated, Migrated: migrated,
	}
	p.finish(unfinished, left.Err != nil)

	// A cluster that was born in API mode need not have let the function in.
	mustCleanUp := p.in.Approve && p.in.Target == cluster.APIMode && migrated > 0
	switch {
	case left.Err != nil && len(unfinished) > 0: // the next read may succeed
	case left.Err != nil && mustCleanUp:
		p.plan.Refusal = left.Err
	case left.Err != nil:
		p.plan.Warnf("could not look for an aws-auth to clean up: %s", awserr.Explain(left.Err))
	case left.Changed:
		p.outcome.Note = noteKept
		p.plan.Warnings = append(p.plan.Warnings, noteKept)
	case left.Exists && p.in.Approve:
		p.deleteAWSAuth()
	}
}

// planMove plans for a cluster in which aws-auth is still in force.
func (p *planner) planMove(unfinished []*accessentry.Entry) {
	p.Runs = []string{p.Marks.Run, p.Run}
	report := NewReport(p.Facts, p.in.Options)
	p.outcome.Report = report
	p.plan.Warnings = slices.Clone(report.Warnings)
	if !p.in.Approve {
		p.outcome.Note = noteNotApproved
		return
	}

	// These go ahead whatever else is wrong, since such entries override their rows.
	p.finish(unfinished, len(report.corrections) > 0)
	p.correct(report.corrections)

	approved := p.in.ApprovedHash
	otherPlan := approved != "" && approved != report.Hash
	switch {
	case otherPlan && (approved == p.Marks.LastPlanHash || approved == p.Marks.PreviousPlanHash):
		p.outcome.Note = noteCarriedOut
	case otherPlan:
		p.plan.Refusal = fmt.Errorf("the plan is now %s, and ApprovedPlanHash is %s: the rows, the target or the "+
			"options have changed. Review it with stackhand plan, and approve the new hash", report.Hash, approved)
	case len(report.Obstacles) > 0:
		p.plan.Refusal = errors.New(strings.Join(report.Obstacles, ". Also, "))
	default:
		p.carryOut(report)
	}
}

func (p *planner) carryOut(report Report) {
	if p.Mode == cluster.ConfigMapMode {
		p.switchMode(SwitchMode{To: cluster.MixedMode}, p.entriesOfEKS(report))
	}
	if len(report.create) > 0 {
		marks := p.Marks
		marks.Run = cmp.Or(marks.Run, p.Run, newRun(p.RequestID, report.Hash))
		p.mark(marks)
		p.create(report.create)
	}
	if p.in.Target == cluster.APIMode {
		p.leaveAWSAuth(report)
	} else {
		p.markComplete()
	}
}

// markComplete ends the run, so that its entries are no longer the migration's to correct.
func (p *planner) markComplete() {
	marks := withoutRun(p.Marks)
	if p.in.ApprovedHash != "" && p.in.ApprovedHash != marks.LastPlanHash {
		marks.PreviousPlanHash = marks.LastPlanHash
		marks.LastPlanHash = p.in.ApprovedHash
	}
	p.mark(marks)
}

func withoutRun(marks awsauth.Migration) awsauth.Migration {
	marks.Run = ""
	marks.SwitchingToAPI = false
	return marks
}

// leaveAWSAuth backs aws-auth up and switches it off. The mark is written only if aws-auth
// is still what was planned from; from then on, mappings see to their own entries.
func (p *planner) leaveAWSAuth(report Report) {
	missesPrincipal := slices.ContainsFunc(report.Lines, func(l Line) bool { return l.Reason == noPrincipal })
	if missesPrincipal && p.IAMMayLag {
		p.plan.Wait(plan.NoLimit, "waiting to see whether IAM is only slow to show a principal")
	}
	p.backUp(report)
	marks := p.Marks
	marks.SwitchingToAPI = true
	p.mark(marks)
	p.switchMode(SwitchMode{To: cluster.APIMode, MarksOnFailure: new(withoutRun(marks))}, p.abandonedRows(report))
	p.deleteAWSAuth()
}
