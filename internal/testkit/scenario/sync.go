package scenario

import (
	"encoding/json"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/resource/stacksync"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// Sync is a world with all that a Custom::StackSync needs.
type Sync struct {
	*World
	// Role is a service role, and Topic a topic.
	Role, Topic string
}

// Sync adds the function's bucket, the service role and the topic.
func (w *World) Sync() *Sync {
	s := &Sync{World: w, Role: w.ARN("iam", "", "role/deployer"), Topic: w.ARN("sns", w.Admin.Region, "deployments")}
	properties := Must(template.ParseValue([]byte("ServiceRoleArn: " + s.Role + "\nNotificationTopicArn: " + s.Topic)))
	err := w.SeedDependencies(w.T.Context(), w.Admin.Region, stacksync.Type.Name, properties, rehearse.NoNotes)
	require.NoError(w.T, err)
	return s
}

// From gives the properties for a stack and a source, with a topic.
func (s *Sync) From(stack, source, more string) string {
	return "StackName: " + stack + "\n" +
		"ServiceRoleArn: " + s.Role + "\n" +
		"NotificationTopicArn: " + s.Topic + "\n" +
		"Source: " + source + "\n" +
		more
}

// FromS3 is From for the source that Publish writes to.
func (s *Sync) FromS3(stack, more string) string {
	return s.From(stack, "{S3: {Bucket: sources, Prefix: "+stack+"}}", more)
}

// Publish puts a stack's template in S3.
func (s *Sync) Publish(stack, template string) { s.PublishFile(stack, "template.yaml", template) }

// PublishFile puts any file of a stack's source in S3.
func (s *Sync) PublishFile(stack, path, content string) {
	s.PutObject("sources/"+stack+"/"+path, []byte(content))
}

// Stack is the traits of a stack, or nil.
func (s *Sync) Stack(name string) sandbox.Traits {
	return s.State()["stack "+name+" in "+s.Admin.Region]
}

// Tick lets time pass, and then has the schedule fire once.
func (s *Sync) Tick(after time.Duration) []stacksync.Status {
	s.Pass(after)
	return Must(Act[stacksync.Report](s.World, "stacksync", "Action: Sync")).Stacks
}

// Now syncs one stack at once.
func (s *Sync) Now(stack string) stacksync.Status {
	return Must(Act[stacksync.Report](s.World, "stacksync", "{Action: Sync, StackName: "+stack+"}")).Stacks[0]
}

// Approve syncs one stack at once, and approves the destructive changes of a revision.
func (s *Sync) Approve(stack, revision string) (stacksync.Status, error) {
	event := Payload(map[string]string{"Action": "Sync", "StackName": stack, "Approve": revision})
	report, err := Act[stacksync.Report](s.World, "stacksync", string(event))
	if err != nil {
		return stacksync.Status{}, err
	}
	return report.Stacks[0], nil
}

// Events lists the Event of each notification so far.
func (s *Sync) Events() (events []string) {
	for _, text := range s.Messages(s.Topic) {
		var m stacksync.Message
		require.NoError(s.T, json.Unmarshal([]byte(text), &m))
		events = append(events, m.Event)
	}
	return events
}

// Versioned is a template whose one resource and one output both show a version.
func Versioned(version string) string {
	return "Resources:\n" +
		"  Queue: {Type: AWS::SQS::Queue, Properties: {DelaySeconds: " + version + "}}\n" +
		"Outputs: {Version: {Value: " + version + "}}\n"
}
