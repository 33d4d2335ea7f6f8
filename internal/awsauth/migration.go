package awsauth

import "github.com/stackhand/stackhand/internal/stored"

// MigrationAnnotation says how far a migration has come. It is on aws-auth so
// that whoever writes a row sees it.
const MigrationAnnotation = "stackhand/migration"

// Migration is the content of MigrationAnnotation.
func (s *Snapshot) Migration() stored.Fields {
	return stored.ParseFields(s.Object.Metadata.Annotations[MigrationAnnotation])
}

// Closing reports whether the cluster is being switched to API mode, so that a row needs an entry too.
func (s *Snapshot) Closing() bool { return s.Migration()["closing"] != "" }
