package diff

import (
	"cmp"
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/pages"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/live"
	"github.com/stackhand/stackhand/internal/record"
	"github.com/stackhand/stackhand/internal/resource/stacksync"
)

// install is Stackhand in one place, with the settings of its functions, and that Region's exports.
type install struct {
	live.Place
	exports                  map[string]types.Export
	recordBucket, syncBucket string
	boundary                 string
}

func readInstall(ctx context.Context, place live.Place) (*install, error) {
	i := &install{Place: place}
	return i, together.Do(ctx,
		func() error {
			if err := i.readExports(ctx); err != nil {
				return err
			}
			return i.readBoundary(ctx)
		},
		func() error {
			withRecords, err := place.WithRecords(ctx)
			i.recordBucket = withRecords.Env.Getenv(record.BucketVariable)
			return err
		},
		func() (err error) {
			i.syncBucket, err = i.ssmParameter(ctx, stacksync.BucketParameter(i.Prefix))
			return awserr.Ignore(err, "ParameterNotFound") // the function is optional
		},
	)
}

func (i *install) readExports(ctx context.Context) error {
	api := cloudformation.NewFromConfig(i.Env.AWS)
	exports, err := pages.All(ctx, cloudformation.NewListExportsPaginator(api, &cloudformation.ListExportsInput{}),
		func(page *cloudformation.ListExportsOutput) []types.Export { return page.Exports })
	if err != nil {
		return fmt.Errorf("list the exports: %w", err)
	}
	i.exports = map[string]types.Export{}
	for _, export := range exports {
		i.exports[aws.ToString(export.Name)] = export
	}
	return nil
}

// readBoundary asks the stack that exports the functions which make roles.
func (i *install) readBoundary(ctx context.Context) error {
	stackID := cmp.Or(i.exports[i.Prefix+"-iam"].ExportingStackId, i.exports[i.Prefix+"-registry"].ExportingStackId)
	if stackID == nil {
		return nil
	}
	stack, err := describeStack(ctx, cloudformation.NewFromConfig(i.Env.AWS), *stackID)
	if err != nil {
		return err
	}
	for _, parameter := range stack.Parameters {
		if aws.ToString(parameter.ParameterKey) == "PermissionsBoundaryName" {
			i.boundary = aws.ToString(parameter.ParameterValue)
		}
	}
	return nil
}

func (i *install) ssmParameter(ctx context.Context, name string) (string, error) {
	out, err := ssm.NewFromConfig(i.Env.AWS).GetParameter(ctx, &ssm.GetParameterInput{Name: &name})
	if err != nil {
		return "", fmt.Errorf("read the parameter %s: %w", name, err)
	}
	return aws.ToString(out.Parameter.Value), nil
}

// functionEnv has a function's settings, and the user's credentials.
func (i *install) functionEnv(function string) awsenv.Env {
	variables := map[string]string{
		record.BucketVariable:    i.recordBucket,
		stacksync.BucketVariable: i.syncBucket,
		"PERMISSIONS_BOUNDARY":   i.boundary,
	}
	env := i.Env
	env.Getenv = func(name string) string { return variables[name] }
	env.PreviewsFor = i.iamARN("role", "/", i.Prefix+"-"+function+"-"+i.Region)
	return env
}

func (i *install) iamARN(kind, path, name string) string {
	return fmt.Sprintf("arn:%s:iam::%s:%s%s%s", i.Partition, i.Account, kind, cmp.Or(path, "/"), name)
}
