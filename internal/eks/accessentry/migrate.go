package accessentry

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
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

// Order is a migration as it was asked for.
type Order struct {
	Options
	Approve bool
	// ApprovedHash, if set, is the only plan that may be carried out.
	ApprovedHash string
}

// Outcome is the last plan, and anything more that its reader should know.
type Outcome struct {
	Plan
	Note string
}

type migration struct {
	Client
	Order
	req   *plan.Request
	start time.Time

	entries Entries
	run     string // that it has tagged entries with
	mu      sync.Mutex
	refused map[string]string
	outcome Outcome
}

// Migrate plans a migration and, if it is approved, carries it out.
func (c Client) Migrate(ctx context.Context, req *plan.Request, o Order) (Outcome, error) {
	m := &migration{Client: c, Order: o, req: req, start: time.Now(), refused: map[string]string{}}
	err := m.load(ctx)
	if err == nil && !m.Reached(cluster.APIMode) {
		err = retry.Until(ctx, func() error { return m.regain(ctx, m.round(ctx)) })
		m.outcome.log(ctx)
	}
	if err == nil && m.Reached(cluster.APIMode) {
		err = retry.Until(ctx, func() error { return m.cleanUp(ctx) })
	}
	return m.outcome, err
}

// regain follows a refusal by the cluster, which may mean that an overlapping run
// has made the function's own entry and not finished it.
func (m *migration) regain(ctx context.Context, err error) error {
	if known := len(m.entries); cluster.Forbidden(err) && m.Approve && m.load(ctx) == nil && len(m.entries) > known {
		return retry.Again(err)
	}
	return err
}

// load reads the entries that it does not know yet, and finishes any that a run
// was cut off at. That takes EKS's API alone: the function's own may be one of them.
func (m *migration) load(ctx context.Context) error {
	arns, err := m.List(ctx)
	if err != nil {
		return err
	}
	known := Entries{}
	arns = slices.DeleteFunc(arns, func(arn string) bool {
		e := m.entries[awsauth.KeyOf(arn)]
		if e != nil {
			known[awsauth.KeyOf(arn)] = e
		}
		return e != nil
	})
	if m.entries, err = m.describeAll(ctx, arns); err != nil {
		return err
	}
	if maps.Copy(m.entries, known); !m.Approve {
		return nil
	}
	return together.Each(ctx, workers, slices.Collect(maps.Values(m.entries)), func(_ int, e *Entry) error { return m.finish(ctx, e) })
}

var errAnotherRound = errors.New("checking the access entries against aws-auth, which keeps changing")

// round plans from how things are now, and takes the next step. The migration is
// complete when a round finds nothing to do.
func (m *migration) round(ctx context.Context) error {
	facts, s, err := m.Survey(ctx, m.entries)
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
	plan, state := NewPlan(facts, m.Options), s.Migration()
	m.outcome = Outcome{Plan: plan}

	if !m.Approve {
		m.outcome.Note = "not approved, so nothing was changed"
		return nil
	}
	if len(plan.corrections) > 0 { // whatever else is wrong, since they override their rows
		return m.next(ctx, m.correct(ctx, plan.corrections))
	}
	if m.ApprovedHash != "" && m.ApprovedHash != plan.Hash {
		if m.ApprovedHash == state.Done || m.ApprovedHash == state.DoneBefore {
			m.outcome.Note = "the approved plan has been carried out, and aws-auth has changed since"
			return nil
		}
		return fmt.Errorf("the plan is now %s, and ApprovedPlanHash is %s: the rows, the target or the options have changed. Review it with stackhand plan, and approve the new hash",
			plan.Hash, m.ApprovedHash)
	}
	switch {
	case len(plan.Obstacles) > 0:
		return errors.New(strings.Join(plan.Obstacles, ". Also, "))
	case m.Mode == cluster.ConfigMapMode:
		return m.next(ctx, m.switchTo(ctx, cluster.MixedMode))
	case len(plan.create) > 0:
		m.run = cmp.Or(state.Run, m.run, stored.HexDigest(m.req.ID+plan.Hash, 6))
		state.Run = m.run
		if err := s.SetMigration(ctx, state); err != nil {
			return err
		}
		return m.next(ctx, m.createAll(ctx, plan.create, awsauth.KeyOf(facts.Function)))
	case m.Target != cluster.APIMode:
		if state.Run, state.Closing = "", false; m.ApprovedHash != "" && m.ApprovedHash != state.Done {
			state.Done, state.DoneBefore = m.ApprovedHash, state.Done
		}
		return s.SetMigration(ctx, state)
	case time.Since(m.start) < m.Lag() && slices.ContainsFunc(plan.Lines, func(l Line) bool { return l.Reason == noPrincipal }):
		return retry.Againf("waiting to see whether IAM is only slow to show a principal")
	}
	return m.close(ctx, s)
}

// next prepares the round after a step.
func (m *migration) next(ctx context.Context, err error) error {
	if err == nil {
		err = m.load(ctx)
	}
	if err != nil || m.Reached(cluster.APIMode) {
		return err
	}
	return retry.Again(errAnotherRound)
}

func (m *migration) correct(ctx context.Context, steps []Step) error {
	for _, s := range steps {
		delete(m.entries, awsauth.KeyOf(s.From.ARN)) // to be read again
	}
	if err := m.TakeAll(ctx, steps); !errors.Is(err, errOvertaken) {
		return err
	}
	return nil
}

// createAll makes the entries, and the function's own last: should that one lose
// its rights for a while, all the others are in place.
func (m *migration) createAll(ctx context.Context, entries []*Entry, own string) error {
	done := m.counter(ctx, "creating access entries", len(entries))
	create := func(_ int, want *Entry) error {
		defer done()
		want.Tags[madeTag] = stored.Set("", "run", m.run)
		made, err := m.create(ctx, want)
		m.mu.Lock()
		defer m.mu.Unlock()
		switch key := awsauth.KeyOf(want.ARN); {
		case err == nil:
			m.entries[key] = made
		case errors.Is(err, errOvertaken): // the next round reads it
		case awserr.HasCode(err, "InvalidParameterException") && made == nil:
			m.refused[key] = "EKS refused its entry: " + awserr.Explain(errors.Unwrap(err))
		default:
			return err
		}
		return nil
	}
	isOwn := func(e *Entry) bool { return awsauth.KeyOf(e.ARN) == own }
	if err := together.Each(ctx, workers, slices.DeleteFunc(slices.Clone(entries), isOwn), create); err != nil {
		return err
	}
	if i := slices.IndexFunc(entries, isOwn); i >= 0 {
		return create(i, entries[i])
	}
	return nil
}

// close backs aws-auth up and switches it off. The mark is written only if aws-auth
// is still what was planned from; from then on, mappings see to their own entries.
func (m *migration) close(ctx context.Context, s *awsauth.Snapshot) error {
	state := s.Migration()
	if err := s.Backup(ctx); err != nil {
		return err
	}
	state.Closing = true
	if err := s.SetMigration(ctx, state); err != nil {
		return err
	}
	err := m.switchTo(ctx, cluster.APIMode)
	if errors.Is(err, errUpdateFailed) {
		state.Run, state.Closing = "", false
		_ = s.SetMigration(ctx, state) // a mark that stays costs only some early entries
	}
	return err
}

// cleanUp is all that there is to do in API mode.
func (m *migration) cleanUp(ctx context.Context) error {
	n := migrated(m.entries)
	backedUp, differs, err := awsauth.Retire(ctx, m.Cluster, m.Approve)
	m.outcome = Outcome{Plan: Plan{Target: m.Target, Hash: hash(backedUp, m.Options), Planned: n, Migrated: n}}
	switch {
	case err != nil && (m.Approve && m.Target == cluster.APIMode && n > 0 || ctx.Err() != nil):
		return err
	case err != nil: // a cluster that was born in API mode need not have let the function in
		logs.From(ctx).Warn("could not look for an aws-auth to clean up", "error", awserr.Explain(err))
	case differs:
		m.outcome.Note = "aws-auth changed after it was backed up, and was kept though it has no force; compare it with " + awsauth.BackupName
		logs.From(ctx).Warn(m.outcome.Note)
	}
	return nil
}

func (p Plan) log(ctx context.Context) {
	log := logs.From(ctx).With("planHash", p.Hash)
	for _, l := range p.Lines {
		log.Info("plan", "position", l.Position, "principal", l.Principal, "today", l.Today, "after", l.After, "verdict", l.Verdict, "reason", l.Reason, "abandoned", l.Abandoned)
	}
	for _, warning := range slices.Concat(p.Warnings, p.Obstacles) {
		log.Warn(warning)
	}
}
