package drift

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/cfn/liveness"
	"github.com/stackhand/stackhand/internal/live"
	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/provider"
)

// stacksAtOnce stays below CloudFormation's rate limit for reads.
const stacksAtOnce = 8

// withoutRecord lists the stacks' resources whose record is not among keys. No function knows of them.
func (o Options) withoutRecord(ctx context.Context, install live.Install, keys []string) (provider.DriftReport, error) {
	var report provider.DriftReport
	stacks, err := o.readStacks(ctx, cloudformation.NewFromConfig(install.Env.AWS))
	if err != nil {
		return report, err
	}
	if o.StackName != "" && !stacks[0].Exists() && len(keys) == 0 {
		return report, fmt.Errorf("there is no stack named %q", o.StackName)
	}

	recorded := map[string]bool{}
	for _, key := range keys {
		recorded[key] = true
	}
	keyOf := recordKeys(install)
	for _, stack := range stacks {
		for _, logicalID := range slices.Sorted(maps.Keys(stack.Resources)) {
			r := provider.Resource{StackID: stack.ID, LogicalID: logicalID, Type: stack.Resources[logicalID].Type}
			if key, ours := keyOf[r.Type]; ours && !recorded[key(r.Owner())] {
				report.NotChecked = append(report.NotChecked, provider.Notice{Resource: r, Reason: provider.NoRecord})
			}
		}
	}
	return report, nil
}

// recordKeys says, for each type that is checked, where an owner's record would be.
func recordKeys(install live.Install) map[string]func(ownership.Owner) string {
	keyOf := map[string]func(ownership.Owner) string{}
	for _, f := range checkedFunctions() {
		for _, part := range f.Parts {
			keyOf[part.Serves()] = storeOf(install, f.Name).Key
		}
	}
	return keyOf
}

func (o Options) readStacks(ctx context.Context, api *cloudformation.Client) ([]liveness.Stack, error) {
	names := []string{o.StackName}
	if o.StackName == "" {
		var err error
		names, err = listStacks(ctx, api)
		if err != nil {
			return nil, err
		}
	}
	stacks := make([]liveness.Stack, len(names))
	err := together.Each(ctx, stacksAtOnce, names, func(i int, name string) (err error) {
		stacks[i], err = liveness.Describe(ctx, api, name)
		return err
	})
	return stacks, err
}

// listStacks returns the ids of the stacks that have not been deleted.
func listStacks(ctx context.Context, api *cloudformation.Client) ([]string, error) {
	ids, err := liveness.ExistingStackIDs(ctx, api)
	slices.Sort(ids)
	return ids, err
}
