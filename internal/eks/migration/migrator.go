package migration

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/plan"
)

// Migrator has the Read, Plan and Apply of one request.
type Migrator struct {
	env     awsenv.Env
	req     *plan.Request
	address cluster.Address
	in      Input

	client accessentry.Client // its Cluster is nil until the first read
	start  time.Time

	// entries are kept from one read to the next, since each takes up to two calls.
	entries accessentry.Entries
	// listed says that nothing has happened since they were listed that adds or removes any.
	listed bool
	// snapshot and backup are as they were last read. Writes are conditional on them.
	snapshot *awsauth.Snapshot
	backup   awsauth.Backup

	// What this request's writes have shown. State and Facts say what each means.
	run       string
	refused   map[string]string
	busy      bool
	revoked   bool
	deleteErr error

	last     State  // of the last read
	surveyed *State // of the last read that had the rows
}

// NewMigrator makes no call.
func NewMigrator(env awsenv.Env, req *plan.Request, address cluster.Address, in Input) *Migrator {
	return &Migrator{env: env, req: req, address: address, in: in, refused: map[string]string{}}
}

// Plan implements plan.Reconciler.
func (m *Migrator) Plan(s State) plan.Plan[Action] {
	steps, _ := Plan(s, m.in)
	return steps
}

// Cluster is the cluster, in the mode that it has reached. It is nil if it could not be opened.
func (m *Migrator) Cluster() *cluster.Cluster { return m.client.Cluster }

// Close lets go of the connections to the cluster.
func (m *Migrator) Close() {
	if m.Cluster() != nil {
		m.client.Close()
	}
}

// Conclude logs the verdicts, and says how the request ends, given the error that ended its loop or nil.
func (m *Migrator) Conclude(ctx context.Context, err error) (Outcome, error) {
	if err != nil && m.in.Undo != nil {
		return Outcome{}, m.rollbackError(err)
	}
	if m.Cluster() == nil {
		return Outcome{}, err
	}
	if m.surveyed != nil {
		_, surveyed := Plan(*m.surveyed, m.in)
		surveyed.log(ctx)
	}
	_, outcome := Plan(m.last, m.in)
	if err == nil {
		return outcome, nil
	}
	if ctx.Err() != nil || !m.in.goesOnPastErrors(m.client.Mode) {
		return Outcome{}, fmt.Errorf("cluster %s, in %s mode: %w", m.client.Name, m.client.Mode, err)
	}
	logs.From(ctx).Warn(rollbackWarning(err))
	outcome.Note = noteRollback
	return outcome, nil
}

// rollbackError fails a rollback only while it may have an entry to take back.
func (m *Migrator) rollbackError(err error) error {
	hadEntries := len(m.in.Undo.Keys(entryKey)) > 0
	inAPIMode := m.Cluster() != nil && m.client.Mode == cluster.APIMode
	outOfReach := inAPIMode || errors.Is(err, cluster.ErrGone)
	err = fmt.Errorf("roll back the migration of %s: %w", m.address.Name, err)
	if hadEntries && !m.revoked && !outOfReach {
		return err
	}
	return plan.Tolerable{Err: err}
}

func (r Report) log(ctx context.Context) {
	log := logs.From(ctx).With("planHash", r.Hash)
	for _, l := range r.Lines {
		log.Info("plan", "position", l.Position, "principal", l.Principal, "today", l.Today, "after", l.After,
			"verdict", l.Verdict, "reason", l.Reason, "abandoned", l.Abandoned)
	}
	for _, obstacle := range r.Obstacles {
		log.Warn(obstacle)
	}
}
