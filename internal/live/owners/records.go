package owners

import (
	"context"
	"fmt"

	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/record"
	"github.com/stackhand/stackhand/internal/resource/awsauthmapping"
	"github.com/stackhand/stackhand/internal/resource/catalog"
	"github.com/stackhand/stackhand/internal/resource/iammanagedpolicy"
	"github.com/stackhand/stackhand/internal/resource/iampolicyattachments"
	"github.com/stackhand/stackhand/internal/resource/iamrole"
	"github.com/stackhand/stackhand/internal/resource/stacksync"
)

// readRecords gives the owners their stacks' ids. It also finds what no store here shows,
// such as mappings in another account's cluster.
func (r *reader) readRecords(ctx context.Context) error {
	install, err := r.place.WithRecords(ctx)
	if err != nil {
		return err
	}
	bucket := install.Env.Getenv(record.BucketVariable)
	if bucket == "" {
		return nil
	}
	for _, function := range catalog.Functions {
		store := record.NewStore(install.Env.AWS, bucket, function.Name)
		keys, err := store.Keys(ctx, "")
		if err != nil {
			return fmt.Errorf("list the records: %w", err)
		}
		r.report(readEach(ctx, r.progress, "records of "+function.Name, keys, func(key string) error {
			stored, err := store.Read(ctx, key)
			r.addRecord(stored.Record) // which is empty after an error
			return err
		}))
	}
	return nil
}

func (r *reader) addRecord(found record.Record) {
	owner := ownership.Owner{StackID: found.StackID, LogicalID: found.LogicalID}
	claimant := ownership.Claimant{
		ID:        owner.ID(),
		StackName: owner.StackName(),
		LogicalID: owner.LogicalID,
		Region:    r.place.Region,
	}
	if found.Accepted != nil {
		r.add(claim{stackID: found.StackID, resourceType: found.Accepted.Type}, claimant)
	}
	for _, h := range found.Holdings {
		c := claim{stackID: found.StackID, resourceType: h.Type, physicalID: h.PhysicalID}
		c.thing, c.region = thingOf(h, r.place.Region)
		r.add(c, claimant)
	}
}

// thingOf names a holding of a record in a Region, and says in which Region the thing is.
func thingOf(h record.Holding, recordRegion string) (thing, region string) {
	switch h.Type {
	case iamrole.Type.Name:
		return "role " + h.PhysicalID, ""
	case iammanagedpolicy.Type.Name:
		return "policy " + h.ID, ""
	case iampolicyattachments.Type.Name:
		return "attachments of role " + h.ID, ""
	case awsauthmapping.Type.Name:
		return "mappings of cluster " + h.ID, recordRegion
	case stacksync.Type.Name:
		return "stack " + h.ID, recordRegion
	}
	return h.PhysicalID, recordRegion
}
