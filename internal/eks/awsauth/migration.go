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
	// Closing says that the cluster is being switched to API mode, so that a row needs an entry too.
	Closing bool
	// Done and DoneBefore are the last two approved plans that were carried out.
	// A rollback asks for one of them.
	Done, DoneBefore string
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
	if m.Closing {
		closing = "yes"
	}
	value := stored.Set(s.Object.Metadata.Annotations[migrationAnnotation], "run", m.Run, "closing", closing, "done", m.Done, "before", m.DoneBefore)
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

// Retire deletes aws-auth, if asked to and if it is still what was backed up. It
// returns the backup's content, and whether an aws-auth that differs remains.
func Retire(ctx context.Context, c *cluster.Cluster, remove bool) (backedUp Document, differs bool, err error) {
	backup, err := c.Get(ctx, BackupName)
	if err != nil || !backup.Exists() {
		return Document{}, false, err
	}
	object, err := c.Get(ctx, Name)
	differs = object.Exists() && !maps.Equal(object.Data, backup.Data)
	if err == nil && remove && object.Exists() && !differs {
		err = c.Delete(ctx, object)
	}
	return Parse(backup.Data), differs, err
}
