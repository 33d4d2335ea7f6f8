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

// Migration reads the state of the migration.
func (s *Snapshot) Migration() Migration {
	f := stored.ParseFields(s.Object.Metadata.Annotations[migrationAnnotation])
	return Migration{f["run"], f["closing"] != "", f["done"], f["before"]}
}

// SetMigration writes the state of the migration, unless it is so already. If
// aws-auth has changed since it was read, the error is marked by retry.Again.
func (s *Snapshot) SetMigration(ctx context.Context, m Migration) (err error) {
	if m == s.Migration() {
		return nil
	}
	closing := ""
	if m.SwitchingToAPI {
		closing = "yes"
	}
	value := stored.Set(s.Object.Metadata.Annotations[migrationAnnotation], "run", m.Run, "closing", closing, "done", m.LastPlanHash, "before", m.PreviousPlanHash)
	if value == stored.Set("") {
		value = ""
	}
	s.Object, err = s.cluster.Save(ctx, s.annotated(migrationAnnotation, value))
	return err
}

// Backup copies the data of aws-auth to the ConfigMap BackupName.
func (s *Snapshot) Backup(ctx context.Context) error {
	backup, err := s.cluster.Get(ctx, BackupName)
	if err != nil || backup.Exists() && maps.Equal(backup.Data, s.Object.Data) {
		return err
	}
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

// OriginalChanged reports whether aws-auth exists and differs from the backup.
func (b Backup) OriginalChanged() bool {
	return b.original.Exists() && !maps.Equal(b.original.Data, b.Document.Data)
}

// DeleteOriginal deletes aws-auth if it is still what was backed up.
func (b Backup) DeleteOriginal(ctx context.Context) error {
	if !b.original.Exists() || b.OriginalChanged() {
		return nil
	}
	return b.cluster.Delete(ctx, b.original)
}
