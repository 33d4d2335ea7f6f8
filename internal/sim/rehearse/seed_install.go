package rehearse

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/stackhand/stackhand/internal/record"
)

// SeedInstall installs the functions in a Region, with the parameter by which the command finds their records.
func (w *World) SeedInstall(ctx context.Context, region string) error {
	w.Install(region)
	_, err := ssm.NewFromConfig(w.Config(region, "")).PutParameter(ctx, &ssm.PutParameterInput{
		Name:      new(record.BucketParameter("stackhand")),
		Value:     new(RecordBucket(region)),
		Type:      types.ParameterTypeString,
		Overwrite: new(true),
	})
	return err
}
