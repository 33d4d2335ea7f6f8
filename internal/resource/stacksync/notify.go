package stacksync

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"

	"github.com/stackhand/stackhand/internal/base/logs"
)

// Message is what a topic is sent, as JSON.
type Message struct {
	Event     string // Succeeded, Failed or Recovered
	StackName string
	StackID   string `json:"StackId,omitempty"`
	Revision  string `json:",omitempty"`
	Reason    string `json:",omitempty"`
}

// Notification is a message on its way.
type Notification struct {
	Topic   string    `json:"topic"`
	At      time.Time `json:"at"`
	Message Message   `json:"message"`
}

func (s *syncer) queue(d Declaration, event string, a Attempt) {
	const kept = 10 // while the topic refuses them
	if d.TopicARN != "" {
		s.Outbox = append(s.Outbox[max(0, len(s.Outbox)-kept+1):], Notification{d.TopicARN, a.At, Message{event, s.name, s.Trace.StackID, a.Revision, a.Reason}})
	}
}

// notify sends the outbox, once the outcomes in it are stored. A message that
// cannot be sent fails nothing, and is tried again for a day.
func (s *syncer) notify(ctx context.Context) {
	if len(s.Outbox) == 0 {
		return
	}
	if s.hold(ctx, stepLease) != nil { // the save that follows says why
		return
	}
	refusing := map[string]bool{}
	s.Outbox = slices.DeleteFunc(s.Outbox, func(n Notification) bool {
		if refusing[n.Topic] {
			return false
		}
		err := publish(ctx, s.env, n)
		if err != nil {
			logs.From(ctx).Warn("could not send a notification", "stack", s.name, "topic", n.Topic, "error", awserr.Explain(err))
		}
		refusing[n.Topic] = err != nil
		return err == nil || time.Since(n.At) > 24*time.Hour
	})
}

func publish(ctx context.Context, env awsenv.Env, n Notification) error {
	body, _ := json.Marshal(n.Message) // strings always encode
	subject := fmt.Sprintf("%.100s", "Stackhand: sync "+strings.ToLower(n.Message.Event)+": "+n.Message.StackName)
	in := &sns.PublishInput{TopicArn: &n.Topic, Subject: &subject, Message: new(string(body)), MessageAttributes: map[string]types.MessageAttributeValue{
		"Event": {DataType: new("String"), StringValue: &n.Message.Event},
	}}
	if strings.HasSuffix(n.Topic, ".fifo") {
		in.MessageGroupId, in.MessageDeduplicationId = &n.Message.StackName, new(digestOf(n))
	}
	topic, _ := arn.Parse(n.Topic) // it was validated
	_, err := sns.NewFromConfig(env.AWS, func(o *sns.Options) { o.Region = topic.Region }).Publish(ctx, in)
	return err
}
