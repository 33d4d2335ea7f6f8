package cloudformation

import (
	"maps"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

// listStacks includes the stacks that were deleted.
func (s *Service) listStacks(req *core.Request, in *sdk.ListStacksInput) (*sdk.ListStacksOutput, error) {
	var views []types.Stack
	for _, id := range slices.Sorted(maps.Keys(s.played)) {
		if strings.HasPrefix(id, req.RegionalARN("cloudformation", "stack/")) {
			views = append(views, s.played[id].view)
		}
	}
	for _, st := range s.stacks[req.Region] {
		views = append(views, st.views.Read(req))
	}

	var summaries []types.StackSummary
	for _, view := range views {
		wanted := len(in.StackStatusFilter) == 0 || slices.Contains(in.StackStatusFilter, view.StackStatus)
		if view.StackStatus == "" || !wanted {
			continue
		}
		summaries = append(summaries, types.StackSummary{
			StackId:     view.StackId,
			StackName:   view.StackName,
			StackStatus: view.StackStatus,
			ParentId:    view.ParentId,
			RootId:      view.RootId,
		})
	}
	page, next, err := core.Page(req, summaries, in.NextToken, nil, stackPages)
	return &sdk.ListStacksOutput{StackSummaries: page, NextToken: next}, err
}
