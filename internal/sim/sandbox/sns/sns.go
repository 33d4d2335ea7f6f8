// Package sns is the sandbox's SNS, which keeps what is published.
package sns

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sns"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/kms"
	"github.com/stackhand/stackhand/internal/sim/sandbox/policy"
	"github.com/stackhand/stackhand/internal/sim/sandbox/wire"
)

const maxMessageBytes = 256 << 10

var validSubject = regexp.MustCompile(`^[\x21-\x7e][\x20-\x7e]{0,99}$`)

// Service is SNS in all Regions.
type Service struct {
	keys   *kms.Keys
	topics map[string][]string // each topic's messages, by ARN
}

// New returns a service with no topics.
func New(keys *kms.Keys) *Service {
	return &Service{keys: keys, topics: map[string][]string{}}
}

// Protocol lists the operations.
func (s *Service) Protocol() wire.Protocol {
	return wire.Query{wire.Op(s.publish)}
}

// Needs lists the permissions that a call takes.
func (s *Service) Needs(req *core.Request, call core.Call) []policy.Need {
	topic := call.Member("TopicArn")
	needs := []policy.Need{{Action: call.Action, Resource: topic}}
	return append(needs, s.keys.Needs(req, topic, "sns", "kms:Decrypt", "kms:GenerateDataKey")...)
}

// Describe adds the messages to a state. They are named by content, since SNS
// may deliver one twice and so a repeat makes no difference.
func (s *Service) Describe(state core.State) {
	for topic, messages := range s.topics {
		for _, message := range messages {
			name := fmt.Sprintf("message %.4x to %s", sha256.Sum256([]byte(message)), topic)
			state.Add(name, core.Traits{"value": message})
		}
	}
}

// PutTopic makes a topic, unless it exists.
func (s *Service) PutTopic(topic string) {
	if _, exists := s.topics[topic]; !exists {
		s.topics[topic] = []string{}
	}
}

// Messages returns what has been published to a topic.
func (s *Service) Messages(topic string) []string {
	return slices.Clone(s.topics[topic])
}

func (s *Service) publish(req *core.Request, in *sdk.PublishInput) (*sdk.PublishOutput, error) {
	if !validPublish(req.Region, in) {
		return nil, core.BadRequest("InvalidParameter", "Invalid parameter: TopicArn, Subject, Message or MessageGroupId")
	}
	messages, exists := s.topics[*in.TopicArn]
	if !exists {
		return nil, core.Refuse(http.StatusNotFound, "NotFound", "Topic does not exist")
	}
	s.topics[*in.TopicArn] = append(messages, *in.Message)
	return &sdk.PublishOutput{MessageId: new(req.NewUUID())}, nil
}

func validPublish(region string, in *sdk.PublishInput) bool {
	topic := aws.ToString(in.TopicArn)
	message := aws.ToString(in.Message)
	switch {
	case !strings.Contains(topic, ":sns:"+region+":"):
		return false
	case in.Subject != nil && !validSubject.MatchString(*in.Subject):
		return false
	case message == "" || len(message) > maxMessageBytes:
		return false
	case strings.HasSuffix(topic, ".fifo"):
		return in.MessageGroupId != nil && in.MessageDeduplicationId != nil
	}
	return true
}
