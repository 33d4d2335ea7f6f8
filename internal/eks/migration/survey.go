package migration

import (
	"context"

	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
)

// Survey gathers the facts of a cluster whose entries have been read.
func Survey(ctx context.Context, c accessentry.Client, entries accessentry.Entries) (Facts, *awsauth.Snapshot, error) {
	f := Facts{Partition: c.Partition, Account: c.Account, Mode: c.Mode, Entries: entries}
	var s *awsauth.Snapshot
	err := together.Do(ctx,
		func() (err error) { f.Principals, err = c.Principals(ctx); return err },
		func() (err error) { f.NodeRoles, err = c.NodeRoles(ctx); return err },
		func() (err error) { f.Function, err = c.Caller(ctx); return err },
	)
	if err == nil { // last, so that it is as fresh as can be
		s, err = awsauth.Read(ctx, c.Cluster)
	}
	if err != nil {
		return f, nil, err
	}
	f.Document, f.Ledger, f.Runs = s.Document, s.Ledger, []string{s.Migration().Run}
	return f, s, nil
}
