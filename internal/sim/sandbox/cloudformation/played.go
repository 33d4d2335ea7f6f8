package cloudformation

import (
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

// playedStack is a stack whose requests a rehearsal or a test sends. It is found
// by its id and, once it has had a resource and until it is deleted, by its name.
type playedStack struct {
	view      types.Stack
	resources map[string]types.StackResourceSummary // by logical id
	template  string
}

func (s *Service) playedStack(id string) *playedStack {
	if s.played == nil {
		s.played = map[string]*playedStack{}
	}
	if s.played[id] == nil {
		s.played[id] = &playedStack{view: types.Stack{StackId: &id, StackName: &strings.Split(id, "/")[1]}}
	}
	return s.played[id]
}

// Play sets the status of a played stack. With an empty status, CloudFormation knows nothing of it.
func (s *Service) Play(id string, status types.StackStatus) {
	s.playedStack(id).view.StackStatus = status
}

// Nest puts a played stack inside another.
func (s *Service) Nest(id, rootID string) {
	s.playedStack(id).view.ParentId = &rootID
	s.playedStack(id).view.RootId = &rootID
}

// PlayedStatus is what Play last set. It is empty for any other id, such as an action's, which has none.
func (s *Service) PlayedStatus(id string) types.StackStatus {
	if st := s.played[id]; st != nil {
		return st.view.StackStatus
	}
	return ""
}

// PlayResource sets a resource of a played stack. With an empty status it leaves the stack.
func (s *Service) PlayResource(id string, resource types.StackResourceSummary) {
	st := s.playedStack(id)
	if st.resources == nil {
		st.resources = map[string]types.StackResourceSummary{}
	}
	st.resources[*resource.LogicalResourceId] = resource
	if resource.ResourceStatus == "" {
		delete(st.resources, *resource.LogicalResourceId)
	}
}

// findPlayed returns nil if there is no such stack in the Region.
func (s *Service) findPlayed(region string, nameOrID *string) *playedStack {
	wanted := aws.ToString(nameOrID)
	if st := s.played[wanted]; st != nil && st.view.StackStatus != "" {
		return st
	}
	if s.findStack(region, nameOrID) != nil {
		return nil
	}
	for id, st := range s.played {
		live := st.resources != nil && st.view.StackStatus != "" && st.view.StackStatus != types.StackStatusDeleteComplete
		if live && *st.view.StackName == wanted && strings.Split(id, ":")[3] == region {
			return st
		}
	}
	return nil
}

func (s *Service) listStackResources(
	req *core.Request, in *sdk.ListStackResourcesInput,
) (*sdk.ListStackResourcesOutput, error) {
	var resources []types.StackResourceSummary
	if played := s.findPlayed(req.Region, in.StackName); played != nil {
		for _, logicalID := range slices.Sorted(maps.Keys(played.resources)) {
			resources = append(resources, played.resources[logicalID])
		}
	} else if st := s.findStack(req.Region, in.StackName); st != nil {
		resources = st.resourceSummaries()
	} else {
		return nil, noSuchStack(in.StackName)
	}
	page, next, err := core.Page(req, resources, in.NextToken, nil, stackPages)
	return &sdk.ListStackResourcesOutput{StackResourceSummaries: page, NextToken: next}, err
}
