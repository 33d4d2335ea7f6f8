package rehearse

import (
	"context"

	cfntypes "github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/stackhand/stackhand/internal/record"
	"github.com/stackhand/stackhand/internal/resource/catalog"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// SeedInstall installs the functions in a Region, with the parameter by which the command finds their records.
func (w *World) SeedInstall(ctx context.Context, region string) error {
	w.Install(region)
	w.showProviderStack(region)
	_, err := ssm.NewFromConfig(w.Config(region, "")).PutParameter(ctx, &ssm.PutParameterInput{
		Name:      new(record.BucketParameter("stackhand")),
		Value:     new(RecordBucket(region)),
		Type:      types.ParameterTypeString,
		Overwrite: new(true),
	})
	return err
}

// showProviderStack gives CloudFormation the provider's own stack, with its parameters and exports.
func (w *World) showProviderStack(region string) {
	var content sandbox.PlayedContent
	for name, value := range w.Parameters {
		content.Parameters = append(content.Parameters, cfntypes.Parameter{ParameterKey: &name, ParameterValue: &value})
	}
	for _, f := range catalog.Functions {
		content.Outputs = append(content.Outputs, cfntypes.Output{
			OutputKey:   &f.Name,
			OutputValue: new(w.ARN("lambda", region, "function:"+FunctionName(f.Name))),
			ExportName:  new(FunctionName(f.Name)),
		})
	}
	id := w.ARN("cloudformation", region, "stack/stackhand/00000000-0000-4000-8000-000000000000")
	w.PlayStack(id, "CREATE_COMPLETE")
	w.PlayContent(id, content)
}
