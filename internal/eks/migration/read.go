package migration

import (
	"context"
	"maps"
	"time"

	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

// Survey gathers the facts of a cluster whose entries have been read.
func Survey(ctx context.Context, c accessentry.Client, entries accessentry.Entries) (Facts, *awsauth.Snapshot, error) {
	f := Facts{Partition: c.Partition, Account: c.Account, Mode: c.Mode, Entries: entries}
	f.RemoteNetworks = c.HasRemoteNetworks()
	err := together.Do(ctx,
		func() (err error) {
			f.Principals, err = c.Principals(ctx)
			return err
		},
		func() (err error) {
			f.NodeRoles, err = c.NodeRoles(ctx)
			return err
		},
		func() (err error) {
			if f.RemoteNetworks {
				f.TypesByTrust, err = readTypesByTrust(ctx, c.Cluster)
			}
			return err
		},
		func() (err error) {
			f.Function, err = c.Caller(ctx)
			return err
		},
	)
	if err != nil {
		return f, nil, err
	}
	snapshot, err := awsauth.Read(ctx, c.Cluster) // last, so that it is as fresh as can be
	if err != nil {
		return f, nil, err
	}
	f.Document = snapshot.Document
	f.Ledger = snapshot.Ledger
	f.Runs = []string{snapshot.Migration().Run}
	return f, snapshot, nil
}

// Read implements plan.Reconciler. Once the cluster is open, a read that fails is
// part of the state, since the plan may have something to do about it.
func (m *Migrator) Read(ctx context.Context) (State, error) {
	if err := m.open(ctx); err != nil {
		return State{}, err
	}
	if m.in.Undo != nil { // a rollback may be waiting for a new entry to show
		m.entries = nil
		m.listed = false
	}
	s := State{Cluster: m.client.Name, RequestID: m.req.ID, Run: m.run, Busy: m.busy, Revoked: m.revoked}
	s.ReadErr = m.readInto(ctx, &s)
	if s.ReadErr != nil && (ctx.Err() != nil || retry.IsAgain(s.ReadErr)) {
		return State{}, s.ReadErr
	}
	s.Mode = m.client.Mode
	s.Unlisted = m.entries == nil
	s.Entries = maps.Clone(m.entries)
	s.Refused = maps.Clone(m.refused)
	s.IAMMayLag = time.Since(m.start) < m.client.Lag()

	m.last = s
	if s.ReadErr == nil && s.Mode != cluster.APIMode {
		m.surveyed = &s
	}
	return s, nil
}

func (m *Migrator) open(ctx context.Context) error {
	if m.Cluster() != nil {
		return nil
	}
	opened, err := cluster.Open(ctx, m.env, m.address)
	if err != nil {
		return err
	}
	m.client = accessentry.Client{Cluster: opened}
	m.start = time.Now()
	return nil
}

func (m *Migrator) readInto(ctx context.Context, s *State) error {
	if !m.listed {
		if err := m.readEntries(ctx); err != nil {
			return err
		}
	}
	if m.client.Mode != cluster.APIMode {
		return m.readRows(ctx, s)
	}
	s.Leftovers = m.readLeftovers(ctx)
	if ctx.Err() != nil {
		return s.Leftovers.Err
	}
	return nil
}

// readEntries lists the entries, and describes those that it does not know yet.
func (m *Migrator) readEntries(ctx context.Context) error {
	arns, err := m.client.List(ctx)
	if err != nil {
		return err
	}
	known := accessentry.Entries{}
	var unknown []string
	for _, arn := range arns {
		key := awsauth.KeyOf(arn)
		if entry := m.entries[key]; entry != nil {
			known[key] = entry
		} else {
			unknown = append(unknown, arn)
		}
	}
	entries, err := m.client.DescribeAll(ctx, unknown)
	if err != nil {
		return err
	}
	maps.Copy(entries, known)
	m.entries = entries
	m.listed = true
	return nil
}

func (m *Migrator) readRows(ctx context.Context, s *State) error {
	facts, snapshot, err := Survey(ctx, m.client, m.entries)
	if err != nil {
		return m.recheckRefusal(ctx, err)
	}
	if m.in.Approve || m.in.Undo != nil { // had another run finished, a missing aws-auth would look like an empty one
		if err := m.client.Refresh(ctx); err != nil {
			return err
		}
	}
	if m.client.Mode != facts.Mode {
		m.listed = false
		return retry.Againf("reading the cluster again, since its mode has changed")
	}
	m.snapshot = snapshot
	s.Facts = facts
	s.Marks = snapshot.Migration()
	return nil
}

// recheckRefusal marks a refusal by Kubernetes with retry.Again if there are new entries.
// An overlapping run may have made the function's own, and not finished it.
func (m *Migrator) recheckRefusal(ctx context.Context, err error) error {
	if !cluster.Forbidden(err) || !m.in.Approve {
		return err
	}
	known := len(m.entries)
	if m.readEntries(ctx) != nil || len(m.entries) <= known {
		return err
	}
	return retry.Again(err)
}

func (m *Migrator) readLeftovers(ctx context.Context) Leftovers {
	err := m.deleteErr
	if err == nil {
		m.backup, err = awsauth.ReadBackup(ctx, m.Cluster())
	}
	return Leftovers{
		Backup:  m.backup.Document,
		Exists:  m.backup.OriginalExists(),
		Changed: m.backup.OriginalChanged(),
		Err:     err,
	}
}
