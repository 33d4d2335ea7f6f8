package live

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/resource/stacksync"
)

// SyncOwners lists the owners of each synced stack. An install without the stacksync function has none.
func (i Install) SyncOwners(ctx context.Context) (map[string][]ownership.Claimant, error) {
	name := stacksync.BucketParameter(i.Prefix)
	out, err := ssm.NewFromConfig(i.Env.AWS).GetParameter(ctx, &ssm.GetParameterInput{Name: &name})
	if awserr.HasCode(err, "ParameterNotFound") {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("find the bucket of synced stacks: %w", err)
	}
	store, err := stacksync.NewStore(i.Env, *out.Parameter.Value)
	if err != nil {
		return nil, err
	}
	return store.Owners(ctx)
}
