package sandbox_test

import (
	"fmt"
	"testing"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// stacks deploys to one stack, app, through the SDK.
type stacks struct {
	*scenario.World
	api        *cfn.Client
	changeSets int
}

func runStacks(t *testing.T, test func(*stacks)) {
	t.Helper()
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		test(&stacks{World: w, api: cfn.NewFromConfig(w.Admin)})
	})
}

func includeNested(in *cfn.CreateChangeSetInput) { in.IncludeNestedStacks = new(true) }

func withParameter(name, value string) func(*cfn.CreateChangeSetInput) {
	return func(in *cfn.CreateChangeSetInput) {
		in.Parameters = append(in.Parameters, types.Parameter{ParameterKey: &name, ParameterValue: &value})
	}
}

func (s *stacks) create(body string, options ...func(*cfn.CreateChangeSetInput)) (*cfn.CreateChangeSetOutput, error) {
	s.changeSets++
	in := &cfn.CreateChangeSetInput{
		StackName:     new("app"),
		ChangeSetName: new(fmt.Sprint("set", s.changeSets)),
		TemplateBody:  &body,
	}
	status := s.State()["stack app in "+s.Admin.Region]["status"]
	if status == "" || status == "REVIEW_IN_PROGRESS" {
		in.ChangeSetType = types.ChangeSetTypeCreate
	}
	for _, option := range options {
		option(in)
	}
	return s.api.CreateChangeSet(s.T.Context(), in)
}

func (s *stacks) preview(body string, options ...func(*cfn.CreateChangeSetInput)) *cfn.DescribeChangeSetOutput {
	return s.changeSet(scenario.Must(s.create(body, options...)).Id)
}

func (s *stacks) changeSet(id *string) *cfn.DescribeChangeSetOutput {
	return scenario.Must(s.api.DescribeChangeSet(s.T.Context(), &cfn.DescribeChangeSetInput{ChangeSetName: id}))
}

func (s *stacks) execute(set *cfn.DescribeChangeSetOutput) error {
	return errorOf(s.api.ExecuteChangeSet(s.T.Context(), &cfn.ExecuteChangeSetInput{ChangeSetName: set.ChangeSetId}))
}

func (s *stacks) deploy(body string, options ...func(*cfn.CreateChangeSetInput)) types.Stack {
	in := &cfn.ExecuteChangeSetInput{ChangeSetName: s.preview(body, options...).ChangeSetId}
	scenario.Must(s.api.ExecuteChangeSet(s.T.Context(), in))
	return s.describe("app")
}

func (s *stacks) describe(name string) types.Stack {
	return scenario.Must(s.api.DescribeStacks(s.T.Context(), &cfn.DescribeStacksInput{StackName: &name})).Stacks[0]
}

// physicalIDs are by logical id.
func (s *stacks) physicalIDs(name string) map[string]string {
	ids := map[string]string{}
	listed := scenario.Must(s.api.ListStackResources(s.T.Context(), &cfn.ListStackResourcesInput{StackName: &name}))
	for _, resource := range listed.StackResourceSummaries {
		ids[*resource.LogicalResourceId] = *resource.PhysicalResourceId
	}
	return ids
}

func (s *stacks) reasons(name string) string {
	var reasons string
	listed := scenario.Must(s.api.DescribeStackEvents(s.T.Context(), &cfn.DescribeStackEventsInput{StackName: &name}))
	for _, event := range listed.StackEvents {
		if event.ResourceStatusReason != nil {
			reasons += *event.ResourceStatusReason + "\n"
		}
	}
	return reasons
}

func changeOf(set *cfn.DescribeChangeSetOutput, logicalID string) *types.ResourceChange {
	for _, change := range set.Changes {
		if *change.ResourceChange.LogicalResourceId == logicalID {
			return change.ResourceChange
		}
	}
	return nil
}
