package stacksync

import (
	"context"

	"github.com/stackhand/stackhand/internal/ownership"
)

// Owners lists the owners of each synced stack, by its name. With an error it returns those that could be read.
func (s Store) Owners(ctx context.Context) (map[string][]ownership.Claimant, error) {
	records, err := s.readAll(ctx)
	owners := map[string][]ownership.Claimant{}
	for _, r := range records {
		for _, o := range r.Owners {
			owners[r.name] = append(owners[r.name], ownership.Claimant{ID: o.ID, StackName: o.Stack, LogicalID: o.LogicalID})
		}
	}
	return owners, err
}
