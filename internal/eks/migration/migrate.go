package migration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/plan"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

// Input is a migration as it was asked for.
type Input struct {
	Options
	Approve bool
	// ApprovedHash, if set, is the only plan that may be carried out.
	ApprovedHash string
}

// Result is the last report, and anything more that its reader should know.
type Result struct {
	Report
	Note string
}

type migrator struct {
	accessentry.Client
	Input
	req   *plan.Request
	start time.Time

	entries accessentry.Entries
	run     string // that it has tagged entries with
	mu      sync.Mutex
	refused map[string]string
	result  Result
}

// Run plans a migration and, if it is approved, carries it out.
func Run(ctx context.Context, c accessentry.Client, req *plan.Request, in Input) (Result, error) {
	m := &migrator{Client: c, Input: in, req: req, start: time.Now(), refused: map[string]string{}}
	err := m.load(ctx)
	if err == nil && !m.Reached(cluster.APIMode) {
		err = retry.Until(ctx, func() error { return m.regain(ctx, m.round(ctx)) })
		m.result.log(ctx)
	}
	if err == nil && m.Reached(cluster.APIMode) {
		err = retry.Until(ctx, func() error { return m.cleanUp(ctx) })
	}
	return m.result, err
}

// regain follows a refusal by the cluster, which may mean that an overlapping run
// has made the function's own entry and not finished it.
func (m *migrator) regain(ctx context.Context, err error) error {
	if known := len(m.entries); cluster.Forbidden(err) && m.Approve && m.load(ctx) == nil && len(m.entries) > known {
		return retry.Again(err)
	}
	return err
}

// load reads the entries that it does not know yet, and finishes any that a run
// was cut off at. That takes EKS's API alone: the function's own may be one of them.
func (m *migrator) load(ctx context.Context) error {
	arns, err := m.List(ctx)
	if err != nil {
		return err
	}
	known := accessentry.Entries{}
	arns = slices.DeleteFunc(arns, func(arn string) bool {
		e := m.entries[awsauth.KeyOf(arn)]
		if e != nil {
			known[awsauth.KeyOf(arn)] = e
		}
		return e != nil
	})
	if m.entries, err = m.DescribeAll(ctx, arns); err != nil {
		return err
	}
	if maps.Copy(m.entries, known); !m.Approve {
		return nil
	}
	return together.Each(ctx, accessentry.MaxConcurrent, slices.Collect(maps.Values(m.entries)), func(_ int, e *accessentry.Entry) error { return m.Finish(ctx, e) })
}

var errAnotherRound = errors.New("checking the access entries against aws-auth, which keeps changing")

// round plans from how things are now, and takes the next step. The migration is
// complete when a round finds nothing to do.
func (m *migrator) round(ctx context.Context) error {
	facts, s, err := Survey(ctx, m.Client, m.entries)
	mode := m.Mode
	if err == nil && m.Approve { // had another run finished, a missing aws-auth would look like an empty one
		err = m.Refresh(ctx)
	}
	if err != nil {
		return err
	}
	if m.Mode != mode {
		return m.next(ctx, nil)
	}
	facts.Runs, facts.Refused = append(facts.Runs, m.run), m.refused
	report, state := NewReport(facts, m.Options), s.Migration()
	m.result = Result{Report: report}

	if !m.Approve {
		m.result.Note = "not approved, so nothing was changed"
		return nil
	}
	if len(report.corrections) > 0 { // whatever else is wrong, since they override their rows
		return m.next(ctx, m.correct(ctx, report.corrections))
	}
	if m.ApprovedHash != "" && m.ApprovedHash != report.Hash {
		if m.ApprovedHash == state.LastPlanHash || m.ApprovedHash == state.PreviousPlanHash {
			m.result.Note = "the approved plan has been carried out, and aws-auth has changed since"
			return nil
		}
		return fmt.Errorf("the plan is now %s, and ApprovedPlanHash is %s: the rows, the target or the options have changed. Review it with stackhand plan, and approve the new hash",
			report.Hash, m.ApprovedHash)
	}
	switch {
	case len(report.Obstacles) > 0:
		return errors.New(strings.Join(report.Obstacles, ". Also, "))
	case m.Mode == cluster.ConfigMapMode:
		return m.next(ctx, m.switchTo(ctx, cluster.MixedMode))
	case len(report.create) > 0:
		m.run = cmp.Or(state.Run, m.run, stored.HexDigest(m.req.ID+report.Hash, 6))
		state.Run = m.run
		if err := s.SetMigration(ctx, state); err != nil {
			return err
		}
		return m.next(ctx, m.createAll(ctx, report.create, awsauth.KeyOf(facts.Function)))
	case m.Target != cluster.APIMode:
		if state.Run, state.SwitchingToAPI = "", false; m.ApprovedHash != "" && m.ApprovedHash != state.LastPlanHash {
			state.LastPlanHash, state.PreviousPlanHash = m.ApprovedHash, state.LastPlanHash
		}
		return s.SetMigration(ctx, state)
	case time.Since(m.start) < m.Lag() && slices.ContainsFunc(report.Lines, func(l Line) bool { return l.Reason == noPrincipal }):
		return retry.Againf("waiting to see whether IAM is only slow to show a principal")
	}
	return m.close(ctx, s)
}

// next prepares the round after a step.
func (m *migrator) next(ctx context.Context, err error) error {
	if err == nil {
		err = m.load(ctx)
	}
	if err != nil || m.Reached(cluster.APIMode) {
		return err
	}
	return retry.Again(errAnotherRound)
}

func (m *migrator) correct(ctx context.Context, edits []accessentry.Edit) error {
	for _, s := range edits {
		delete(m.entries, awsauth.KeyOf(s.From.ARN)) // to be read again
	}
	if err := m.ApplyAll(ctx, edits); !errors.Is(err, accessentry.ErrChanged) {
		return err
	}
	return nil
}

// createAll makes the entries, and the function's own last: should that one lose
// its rights for a while, all the others are in place.
func (m *migrator) createAll(ctx context.Context, entries []*accessentry.Entry, own string) error {
	done := m.TrackProgress(ctx, "creating access entries", len(entries))
	create := func(_ int, want *accessentry.Entry) error {
		defer done()
		want.SetMigrationRun(m.run)
		made, err := m.Create(ctx, want)
		m.mu.Lock()
		defer m.mu.Unlock()
		switch key := awsauth.KeyOf(want.ARN); {
		case err == nil:
			m.entries[key] = made
		case errors.Is(err, accessentry.ErrChanged): // the next round reads it
		case awserr.HasCode(err, "InvalidParameterException") && made == nil:
			m.refused[key] = "EKS refused its entry: " + awserr.Explain(errors.Unwrap(err))
		default:
			return err
		}
		return nil
	}
	isOwn := func(e *accessentry.Entry) bool { return awsauth.KeyOf(e.ARN) == own }
	if err := together.Each(ctx, accessentry.MaxConcurrent, slices.DeleteFunc(slices.Clone(entries), isOwn), create); err != nil {
		return err
	}
	if i := slices.IndexFunc(entries, isOwn); i >= 0 {
		return create(i, entries[i])
	}
	return nil
}

// close backs aws-auth up and switches it off. The mark is written only if aws-auth
// is still what was planned from; from then on, mappings see to their own entries.
func (m *migrator) close(ctx context.Context, s *awsauth.Snapshot) error {
	state := s.Migration()
	if err := s.Backup(ctx); err != nil {
		return err
	}
	state.SwitchingToAPI = true
	if err := s.SetMigration(ctx, state); err != nil {
		return err
	}
	err := m.switchTo(ctx, cluster.APIMode)
	if errors.Is(err, errUpdateFailed) {
		state.Run, state.SwitchingToAPI = "", false
		_ = s.SetMigration(ctx, state) // a mark that stays costs only some early entries
	}
	return err
}

// cleanUp is all that there is to do in API mode.
func (m *migrator) cleanUp(ctx context.Context) error {
	n := migrated(m.entries)
	backup, err := awsauth.ReadBackup(ctx, m.Cluster)
	if err == nil && m.Approve {
		err = backup.DeleteOriginal(ctx)
	}
	m.result = Result{Report: Report{Target: m.Target, Hash: hash(backup.Document, m.Options), Planned: n, Migrated: n}}
	switch {
	case err != nil && (m.Approve && m.Target == cluster.APIMode && n > 0 || ctx.Err() != nil):
		return err
	case err != nil: // a cluster that was born in API mode need not have let the function in
		logs.From(ctx).Warn("could not look for an aws-auth to clean up", "error", awserr.Explain(err))
	case backup.OriginalChanged():
		m.result.Note = "aws-auth changed after it was backed up, and was kept though it has no force; compare it with " + awsauth.BackupName
		logs.From(ctx).Warn(m.result.Note)
	}
	return nil
}

func (p Report) log(ctx context.Context) {
	log := logs.From(ctx).With("planHash", p.Hash)
	for _, l := range p.Lines {
		log.Info("plan", "position", l.Position, "principal", l.Principal, "today", l.Today, "after", l.After, "verdict", l.Verdict, "reason", l.Reason, "abandoned", l.Abandoned)
	}
	for _, warning := range slices.Concat(p.Warnings, p.Obstacles) {
		log.Warn(warning)
	}
}
