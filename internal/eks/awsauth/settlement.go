package awsauth

import (
	"context"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

// SettledAnnotation is on the backup. It holds a migration's settlements as JSON in gzip in base64.
const SettledAnnotation = "stackhand/settled"

// Settlement is what the move to API mode made of a row that has owners. An entry's tags go with
// it, so only this tells a deleted entry from an abandoned row, and what the entry gave.
type Settlement struct {
	// For is the mapping that the owners had in force.
	For Mapping `json:"for"`
	// Override is what the entry gave in its place.
	Override *Mapping `json:"override,omitempty"`
	// LeftBehind says that the row was abandoned, or that its principal did not exist.
	LeftBehind bool `json:"leftBehind,omitempty"`
	// Entry identifies the entry, if Stackhand made it.
	Entry string `json:"entry,omitempty"`
}

// Settlements are what is known of a cluster's move to API mode.
type Settlements struct {
	// ByKey is nil if there was no migration, or one that kept no settlements.
	ByKey map[string]Settlement `json:"byKey"`
	// Rows are those that the cluster had.
	Rows Document `json:"-"`
}

// ReadSettlements reads the backup that a migration has left, if one has.
func ReadSettlements(ctx context.Context, c *cluster.Cluster) (Settlements, error) {
	backup, err := c.Get(ctx, BackupName)
	if err != nil {
		return Settlements{}, err
	}
	var s Settlements
	if stored.Unpack(backup.Metadata.Annotations[SettledAnnotation], &s) != nil {
		s.ByKey = nil
	}
	s.Rows = Parse(backup.Data)
	return s, nil
}
