//go:build e2e

package e2e

import (
	"strings"
	"testing"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/source"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestStackSyncAgainstMoto(t *testing.T) {
	w := newWorld(t)
	ctx := t.Context()
	cfg := w.withMoto("s3", "cloudformation")
	s := w.Sync()
	objects := source.S3Client(cfg)
	stacks := cfn.NewFromConfig(cfg)
	buckets := []string{"sources", rehearse.SyncBucket(scenario.Region), rehearse.RecordBucket(scenario.Region)}
	for _, bucket := range buckets {
		scenario.Must(objects.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &bucket}))
	}
	publish := func(padding int, queues ...string) {
		template := "Description: x\n#" + strings.Repeat("x", padding) + "\nResources:\n"
		for _, name := range queues {
			template += "  " + name + ": {Type: 'AWS::SQS::Queue', Properties: {QueueName: " + name + "}}\n"
		}
		in := &s3.PutObjectInput{Bucket: new("sources"), Key: new("app/template.yaml"), Body: strings.NewReader(template)}
		scenario.Must(objects.PutObject(ctx, in))
	}
	resources := func() int {
		listed := scenario.Must(stacks.ListStackResources(ctx, &cfn.ListStackResourcesInput{StackName: new("app")}))
		return len(listed.StackResourceSummaries)
	}

	publish(0, "First")
	r := s.Resource("Custom::StackSync", "parent")
	created := r.Create(s.FromS3("app", "Interval: 5m\nDestroyStackOnDeletion: true")).Succeeds()
	assert.Equal(t, 1, resources())
	assert.Equal(t, created.Data["Revision"], s.Now("app").LastAppliedRevision)

	publish(52000, "First", "Second") // too large to be sent as a body
	status := s.Now("app")
	assert.Equal(t, "Ready", status.State, status.Reason)
	assert.Equal(t, 2, resources())

	publish(0, "Second")
	assert.Contains(t, s.Now("app").Reason, "remove First")
	assert.Equal(t, 2, resources())
	assert.Equal(t, []string{"Succeeded", "Succeeded", "Failed"}, s.Events())

	r.Delete().Succeeds()
	_, err := stacks.DescribeStacks(ctx, &cfn.DescribeStacksInput{StackName: new("app")})
	assert.ErrorContains(t, err, "does not exist")
}
