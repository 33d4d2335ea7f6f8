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
	s.played[id] = types.Stack{StackId: &id, StackName: &strings.Split(id, "/")[1], StackStatus: status}
}

// PlayedStatus is what Play last set.
func (s *Service) PlayedStatus(id string) types.StackStatus { return s.played[id].StackStatus }
