package awsauth

import (
	"context"
	"maps"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

const migrationAnnotation = "stackhand/migration"

// Migration says how far a migration has come. It is kept on aws-auth, so that
// whoever writes a row sees it.
type Migration struct {
	// Run names the run whose entries have not been checked against their rows yet.
	Run string
	// SwitchingToAPI says that the cluster is being switched to API mode, so that a row needs an entry too.
	SwitchingToAPI bool
	// LastPlanHash and PreviousPlanHash are the last two approved plans that were carried out.
	// A rollback asks for one of them.
	LastPlanHash, PreviousPlanHash string
}

// String is the state as a new annotation would hold it. It is empty if there is nothing to hold.
func (m Migration) String() string { return m.encode("") }

// encode keeps those fields of the current annotation that it does not know.
func (m Migration) encode(current string) string {
	closing := ""
	if m.SwitchingToAPI {
		closing = "yes"
	}
	value := stored.Set(current, "run", m.Run, "closing", closing, "done", m.LastPlanHash, "before", m.PreviousPlanHash)
	if value == stored.Set("") {
		return ""
	}
	return value
}

// Migration reads the state of the migration.
func (s *Snapshot) Migration() Migration {
	fields := stored.ParseFields(s.Object.Metadata.Annotations[migrationAnnotation])
	return Migration{
		Run:              fields["run"],
		SwitchingToAPI:   fields["closing"] != "",
		LastPlanHash:     fields["done"],
		PreviousPlanHash: fields["before"],
	}
}

// SetMigration writes the state of the migration. If aws-auth has changed since
// it was read, the error is marked by retry.Again.
func (s *Snapshot) SetMigration(ctx context.Context, m Migration) error {
	value := m.encode(s.Object.Metadata.Annotations[migrationAnnotation])
	saved, err := s.cluster.Save(ctx, s.annotated(migrationAnnotation, value))
	if err != nil {
		return err
	}
	s.Object = saved
	return nil
}

// Backup copies the data of aws-auth to the ConfigMap BackupName, with what the migration has settled.
func (s *Snapshot) Backup(ctx context.Context, settlements map[string]Settlement) error {
	backup, err := s.cluster.Get(ctx, BackupName)
	if err != nil {
		return err
	}
	settled := ""
	if len(settlements) > 0 {
		settled = stored.Pack(Settlements{ByKey: settlements})
	}
	sameSettlements := backup.Metadata.Annotations[SettledAnnotation] == settled
	if backup.Exists() && maps.Equal(backup.Data, s.Object.Data) && sameSettlements {
		return nil
	}
	backup = withAnnotation(backup, SettledAnnotation, settled)
	backup.Data = s.Object.Data
	_, err = s.cluster.Save(ctx, backup)
	return err
}

// Backup is the copy of aws-auth that a migration made, and aws-auth as it is now.
type Backup struct {
	// Document is what was backed up. It is empty if there is no backup.
	Document Document

	cluster  *cluster.Cluster
	original cluster.ConfigMap
}

// ReadBackup reads the backup and, if there is one, aws-auth. If only the second
// read fails, Document is returned with the error.
func ReadBackup(ctx context.Context, c *cluster.Cluster) (Backup, error) {
	saved, err := c.Get(ctx, BackupName)
	if err != nil || !saved.Exists() {
		return Backup{}, err
	}
	original, err := c.Get(ctx, Name)
	return Backup{Document: Parse(saved.Data), cluster: c, original: original}, err
}

// OriginalExists reports whether there is a backup, and aws-auth is still there.
func (b Backup) OriginalExists() bool { return b.original.Exists() }

// OriginalChanged reports whether aws-auth exists and differs from the backup.
func (b Backup) OriginalChanged() bool {
	return b.original.Exists() && !maps.Equal(b.original.Data, b.Document.Data)
}

// DeleteOriginal deletes aws-auth. If that has changed since it was read, the error is marked by retry.Again.
func (b Backup) DeleteOriginal(ctx context.Context) error {
	return b.cluster.Delete(ctx, b.original)
}
