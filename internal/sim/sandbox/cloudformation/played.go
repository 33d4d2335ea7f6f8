package cloudformation

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// Play sets the status of a stack whose requests a rehearsal or a test sends. Such
// a stack is found by its id. With an empty status, CloudFormation knows nothing of it.
func (s *Service) Play(id string, status types.StackStatus) {
	if s.played == nil {
		s.played = map[string]types.Stack{}
	}
	if status == "" {
		delete(s.played, id)
		return
	}
	stack := s.played[id]
	stack.StackId = &id
	stack.StackName = &strings.Split(id, "/")[1]
	stack.StackStatus = status
	s.played[id] = stack
}

// Nest puts a played stack inside another.
func (s *Service) Nest(id, rootID string) {
	stack := s.played[id]
	stack.ParentId = &rootID
	stack.RootId = &rootID
	s.played[id] = stack
}

// PlayedStatus is what Play last set.
func (s *Service) PlayedStatus(id string) types.StackStatus { return s.played[id].StackStatus }
