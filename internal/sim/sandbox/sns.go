package sandbox

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/sns"
)

func init() { services["sns"] = query{op((*call).publish)} }

var subject = regexp.MustCompile(`^[\x21-\x7e][\x20-\x7e]{0,99}$`)

// PutTopic makes a topic, unless it exists.
func (a *Account) PutTopic(arn string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.topics[arn] = append([]string{}, a.topics[arn]...)
}

// Messages returns what has been published to a topic.
func (a *Account) Messages(arn string) []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.topics[arn])
}

func (c *call) publish(in *sns.PublishInput) (*sns.PublishOutput, error) {
	arn := val(in.TopicArn)
	switch {
	case !strings.Contains(arn, ":sns:"+c.in.name+":"), in.Subject != nil && !subject.MatchString(*in.Subject), val(in.Message) == "", len(*in.Message) > 256<<10,
		strings.HasSuffix(arn, ".fifo") && (in.MessageGroupId == nil || in.MessageDeduplicationId == nil):
		return nil, refuse(http.StatusBadRequest, "InvalidParameter", "Invalid parameter: TopicArn, Subject, Message or MessageGroupId")
	case c.topics[arn] == nil:
		return nil, refuse(http.StatusNotFound, "NotFound", "Topic does not exist")
	}
	c.topics[arn] = append(c.topics[arn], *in.Message)
	return &sns.PublishOutput{MessageId: new(c.uuid())}, nil
}
