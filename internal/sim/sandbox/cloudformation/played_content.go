package cloudformation

import (
	"maps"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

// PlayedContent is what a played stack was deployed from, and its outputs, as CloudFormation shows them.
type PlayedContent struct {
	Template   string
	Parameters []types.Parameter
	Outputs    []types.Output
}

// PlayContent sets the content of a played stack.
func (s *Service) PlayContent(id string, content PlayedContent) {
	st := s.playedStack(id)
	st.template = content.Template
	st.view.Parameters = content.Parameters
	st.view.Outputs = content.Outputs
}

// Exports lists what the played stacks of a Region export.
func (s *Service) Exports(region string) []types.Export {
	var exports []types.Export
	for _, id := range slices.Sorted(maps.Keys(s.played)) {
		view := s.played[id].view
		gone := view.StackStatus == "" || view.StackStatus == types.StackStatusDeleteComplete
		if gone || strings.Split(id, ":")[3] != region {
			continue
		}
		for _, output := range view.Outputs {
			if output.ExportName != nil {
				exports = append(exports, types.Export{ExportingStackId: &id, Name: output.ExportName, Value: output.OutputValue})
			}
		}
	}
	return exports
}

func (s *Service) listExports(req *core.Request, in *sdk.ListExportsInput) (*sdk.ListExportsOutput, error) {
	page, next, err := core.Page(req, s.Exports(req.Region), in.NextToken, nil, stackPages)
	return &sdk.ListExportsOutput{Exports: page, NextToken: next}, err
}

func (s *Service) getTemplate(req *core.Request, in *sdk.GetTemplateInput) (*sdk.GetTemplateOutput, error) {
	if played := s.findPlayed(req.Region, in.StackName); played != nil {
		return &sdk.GetTemplateOutput{TemplateBody: new(played.template)}, nil
	}
	if in.ChangeSetName != nil {
		_, set, err := s.findChangeSet(req.Region, in.StackName, *in.ChangeSetName)
		if err != nil {
			return nil, err
		}
		return set.content.templateAt(in.TemplateStage), nil
	}
	st := s.findStack(req.Region, in.StackName)
	if st == nil {
		return nil, noSuchStack(in.StackName)
	}
	return st.content.templateAt(in.TemplateStage), nil
}

func (c stackContent) templateAt(stage types.TemplateStage) *sdk.GetTemplateOutput {
	if stage == types.TemplateStageOriginal || c.processed == "" {
		return &sdk.GetTemplateOutput{TemplateBody: &c.source}
	}
	return &sdk.GetTemplateOutput{TemplateBody: &c.processed}
}
