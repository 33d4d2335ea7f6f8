package migration

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
)

// Apply implements plan.Reconciler.
func (m *Migrator) Apply(ctx context.Context, action Action) error {
	switch a := action.(type) {
	case FinishEntries:
		return m.finishEntries(ctx, a.Entries)
	case CorrectEntries:
		for _, edit := range a.Edits {
			m.forget(edit.From)
		}
		return m.client.ApplyAll(ctx, a.Edits)
	case RevokeEntries:
		err := m.client.ApplyAll(ctx, a.Edits)
		m.revoked = err == nil
		return err
	case CreateEntries:
		return m.createEntries(ctx, a)
	case Mark:
		return m.recheckRefusal(ctx, m.snapshot.SetMigration(ctx, a.Marks))
	case BackUp:
		return m.recheckRefusal(ctx, m.snapshot.Backup(ctx, a.Settlements))
	case SwitchMode:
		return m.switchMode(ctx, a)
	case NoteBusy:
		m.busy = false
		return nil
	case DeleteAWSAuth:
		return m.deleteAWSAuth(ctx)
	}
	return fmt.Errorf("internal error: a migration has no action %T", action)
}

// forget has the next read describe an entry again.
func (m *Migrator) forget(e *accessentry.Entry) {
	delete(m.entries, awsauth.KeyOf(e.ARN))
	m.listed = false
}

// finishEntries also brings the known entries up to date, since Finish changes them in place.
func (m *Migrator) finishEntries(ctx context.Context, entries []*accessentry.Entry) error {
	err := together.Each(ctx, accessentry.MaxConcurrent, entries, func(_ int, e *accessentry.Entry) error {
		return m.client.Finish(ctx, e)
	})
	if err != nil {
		for _, e := range entries {
			m.forget(e)
		}
	}
	return err
}

func (m *Migrator) createEntries(ctx context.Context, a CreateEntries) error {
	m.run = a.Run
	m.listed = false
	total := len(a.Others)
	if a.Own != nil {
		total++
	}
	done := m.client.TrackProgress(ctx, "creating access entries", total)
	var mu sync.Mutex
	create := func(_ int, want *accessentry.Entry) error {
		defer done()
		made, err := m.client.Create(ctx, want)
		mu.Lock()
		defer mu.Unlock()
		return m.recordCreation(ctx, want, made, err)
	}
	err := together.Each(ctx, accessentry.MaxConcurrent, a.Others, create)
	if err != nil || a.Own == nil {
		return err
	}
	return create(0, a.Own)
}

// recordCreation keeps what EKS answered for the next plan. It returns the errors that end the step.
func (m *Migrator) recordCreation(ctx context.Context, want, made *accessentry.Entry, err error) error {
	key := awsauth.KeyOf(want.ARN)
	switch {
	case err == nil:
		m.entries[key] = made
		return nil
	case errors.Is(err, accessentry.ErrChanged): // someone else was first, and the next read finds theirs
	case awserr.HasCode(err, "InvalidParameterException") && made == nil:
		m.refused[key] = "EKS refused its entry: " + awserr.Explain(errors.Unwrap(err))
	default:
		return err
	}
	logs.From(ctx).Warn("an access entry of this step was not made", "principal", want.ARN, "error", awserr.Explain(err))
	return nil
}

// deleteAWSAuth hands a failure to the next plan, which knows whether the request can do without.
func (m *Migrator) deleteAWSAuth(ctx context.Context) error {
	err := m.backup.DeleteOriginal(ctx)
	if err == nil || ctx.Err() != nil || retry.IsAgain(err) {
		return err
	}
	m.deleteErr = err
	return retry.Again(err)
}
