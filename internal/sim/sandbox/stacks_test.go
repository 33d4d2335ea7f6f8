package sandbox_test

import (
	"fmt"
	"strings"
	"testing"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// The root passes Name down through Outer to Inner, whose output comes back up and goes to Reader.
const (
	rootTemplate = `Parameters: {Name: {Type: String, Default: one}}
Resources:
  Reader:
    Type: AWS::CloudFormation::Stack
    Metadata: {Sandbox: {Preview: Faithful}}
    Properties: {TemplateURL: "https://t.s3.amazonaws.com/reader", Parameters: {Name: !GetAtt Outer.Outputs.Out}}
  Outer:
    Type: AWS::CloudFormation::Stack
    Properties: {TemplateURL: "https://t.s3.amazonaws.com/outer", Parameters: {Name: !Ref Name}}
Outputs: {Out: {Value: !GetAtt Reader.Outputs.Out}}
`
	outerTemplate = `Parameters: {Name: {Type: String}}
Resources:
  Inner:
    Type: AWS::CloudFormation::Stack
    Properties: {TemplateURL: "https://t.s3.amazonaws.com/inner", Parameters: {Name: !Ref Name}}
Outputs: {Out: {Value: !Sub "${Inner.Outputs.Out}-outer"}}
`
	leafTemplate = `Parameters: {Name: {Type: String}}
Outputs: {Out: {Value: !Ref Bucket}}
Resources:
  Bucket: {Type: AWS::S3::Bucket, Properties: {BucketName: !Ref Name}}
`
	oneQueue = "Resources:\n  Queue: {Type: AWS::SQS::Queue}\n"
)

func runNested(t *testing.T, test func(*stacks)) {
	t.Helper()
	runStacks(t, func(s *stacks) {
		s.PutObject("t/outer", []byte(outerTemplate))
		s.PutObject("t/inner", []byte(leafTemplate))
		s.PutObject("t/reader", []byte(leafTemplate))
		require.Equal(s.T, types.StackStatusCreateComplete, s.deploy(rootTemplate).StackStatus)
		test(s)
	})
}

func (s *stacks) innerID() string { return s.physicalIDs(s.physicalIDs("app")["Outer"])["Inner"] }

func (s *stacks) removeTemplate(key string) {
	in := &s3.DeleteObjectInput{Bucket: new("t"), Key: &key}
	scenario.Must(s3.NewFromConfig(s.Admin).DeleteObject(s.T.Context(), in))
}

func TestNestedStacksPassValuesAndGoWithTheirParent(t *testing.T) {
	runNested(t, func(s *stacks) {
		root := s.deploy(rootTemplate, withParameter("Name", "two"))
		assert.Equal(s.T, "two-outer", *root.Outputs[0].OutputValue)

		inner := s.describe(s.innerID())
		assert.Equal(s.T, types.StackStatusUpdateComplete, inner.StackStatus)
		assert.Equal(s.T, s.physicalIDs("app")["Outer"], *inner.ParentId)
		assert.Equal(s.T, root.StackId, inner.RootId)
		got := scenario.Must(s.api.GetTemplate(s.T.Context(), &cfn.GetTemplateInput{StackName: inner.StackId}))
		assert.Equal(s.T, leafTemplate, *got.TemplateBody)

		s.deploy(oneQueue)
		assert.Equal(s.T, types.StackStatusDeleteComplete, s.describe(*inner.StackId).StackStatus)
	})
}

func TestChangeSetsLookInsideNestedStacksOnlyIfAsked(t *testing.T) {
	runNested(t, func(s *stacks) {
		plain := s.preview(rootTemplate)
		assert.Equal(s.T, types.ChangeActionModify, changeOf(plain, "Outer").Action)
		assert.Nil(s.T, changeOf(plain, "Outer").ChangeSetId)
		assert.Contains(s.T, *s.preview(rootTemplate, includeNested).StatusReason, "didn't contain changes")

		s.PutObject("t/inner", []byte(leafTemplate+"  Queue: {Type: AWS::SQS::Queue}"))
		root := s.preview(rootTemplate, includeNested)
		outer := s.changeSet(changeOf(root, "Outer").ChangeSetId)
		inner := s.changeSet(changeOf(outer, "Inner").ChangeSetId)
		assert.Equal(s.T, types.ChangeActionAdd, changeOf(inner, "Queue").Action)
		assert.Equal(s.T, outer.ChangeSetId, inner.ParentChangeSetId)
		assert.Equal(s.T, root.ChangeSetId, inner.RootChangeSetId)
		assert.Contains(s.T, *s.changeSet(changeOf(root, "Reader").ChangeSetId).StatusReason, "didn't contain changes")

		assert.ErrorContains(s.T, s.execute(inner), "InvalidChangeSetStatus")
		_, err := s.api.DeleteChangeSet(s.T.Context(), &cfn.DeleteChangeSetInput{ChangeSetName: inner.ChangeSetId})
		assert.ErrorContains(s.T, err, "from the root")
		require.NoError(s.T, s.execute(root))
		assert.Contains(s.T, s.physicalIDs(s.innerID()), "Queue")
		for name, traits := range s.State() {
			assert.NotContains(s.T, traits, "open change sets", name)
		}
	})
}

func TestDeletingARootChangeSetLeavesNothingNested(t *testing.T) {
	runNested(t, func(s *stacks) {
		s.deploy(oneQueue)
		before := s.State()
		root := s.preview(rootTemplate, includeNested)
		assert.NotEqual(s.T, before, s.State())
		scenario.Must(s.api.DeleteChangeSet(s.T.Context(), &cfn.DeleteChangeSetInput{ChangeSetName: root.ChangeSetId}))
		assert.Equal(s.T, before, s.State())
	})
}

func TestNestedPreviewsCanBeWrongAboutWhatDeploysWell(t *testing.T) {
	runNested(t, func(s *stacks) {
		misread := strings.Replace(rootTemplate, "Faithful", "FalseReplacements", 1)
		reader := s.changeSet(changeOf(s.preview(misread, includeNested), "Reader").ChangeSetId)
		assert.Equal(s.T, types.ReplacementTrue, changeOf(reader, "Bucket").Replacement)
		assert.Equal(s.T, "one-outer", *s.deploy(misread, includeNested).Outputs[0].OutputValue)

		failing := strings.Replace(rootTemplate, "Faithful", "Fails", 1)
		assert.Contains(s.T, *s.preview(failing, includeNested).StatusReason, "Nested change set")
		assert.Equal(s.T, types.StackStatusUpdateComplete, s.deploy(failing).StackStatus)
	})
}

func TestANestedTemplateThatHasGoneFails(t *testing.T) {
	runNested(t, func(s *stacks) {
		earlier := s.preview(rootTemplate, withParameter("Name", "two"), includeNested)
		s.removeTemplate("inner")
		assert.Equal(s.T, types.ChangeSetStatusFailed, s.preview(rootTemplate, includeNested).Status)

		require.NoError(s.T, s.execute(earlier))
		assert.Equal(s.T, types.StackStatusUpdateRollbackFailed, s.describe("app").StackStatus)
		outerID := s.physicalIDs("app")["Outer"]
		assert.Contains(s.T, s.reasons("app"), "Embedded stack "+outerID)
		assert.Contains(s.T, s.reasons(outerID), "S3 error")

		s.PutObject("t/inner", []byte(leafTemplate))
		_, err := s.api.ContinueUpdateRollback(s.T.Context(), &cfn.ContinueUpdateRollbackInput{StackName: &outerID})
		assert.ErrorContains(s.T, err, "child stacks")
		scenario.Must(s.api.ContinueUpdateRollback(s.T.Context(), &cfn.ContinueUpdateRollbackInput{StackName: new("app")}))
		assert.Equal(s.T, types.StackStatusUpdateRollbackComplete, s.describe(outerID).StackStatus)
		assert.Equal(s.T, "one-outer", *s.describe("app").Outputs[0].OutputValue)
	})
}

func TestFaultsInNestedStacksRollTheRootBack(t *testing.T) {
	var padding string // reaches the limit on resources at a smaller depth
	for i := range 50 {
		padding += fmt.Sprintf("  Queue%d: {Type: AWS::SQS::Queue}\n", i)
	}
	padded := strings.Replace(outerTemplate, "Resources:\n", "Resources:\n"+padding, 1)
	nestedInItself := strings.Replace(padded, "/inner", "/reader", 1)
	for want, reader := range map[string]string{
		"Output 'Out' not found":      strings.Replace(leafTemplate, "{Out:", "{Other:", 1),
		"do not exist in the":         oneQueue,
		"resource(s) failed: [Queue]": leafTemplate + "  Queue: {Type: A::B::C, Metadata: {Sandbox: {FailsWith: no}}}",
		"Embedded stack":              nestedInItself,
	} {
		runNested(t, func(s *stacks) {
			s.PutObject("t/reader", []byte(reader))
			assert.Equal(s.T, types.StackStatusUpdateRollbackComplete, s.deploy(rootTemplate).StackStatus)
			assert.Contains(s.T, s.reasons("app"), want)
		})
	}
}

func TestWhereAMissingCapabilityShows(t *testing.T) {
	const role = "  Role: {Type: AWS::IAM::Role}\n"
	runNested(t, func(s *stacks) {
		assert.ErrorContains(s.T, errorOf(s.create(oneQueue+role)), "InsufficientCapabilitiesException")
		transformed := s.preview("Transform: AWS::Serverless-2016-10-31\n" + oneQueue + role)
		assert.Equal(s.T, "Requires capabilities : [CAPABILITY_IAM]", *transformed.StatusReason)

		scripted := s.preview(oneQueue + "  It: {Type: A::B::C, Metadata: {Sandbox: {ExecutionNeeds: CAPABILITY_IAM}}}")
		assert.ErrorContains(s.T, s.execute(scripted), "InsufficientCapabilitiesException")
		assert.Equal(s.T, types.ExecutionStatusAvailable, s.changeSet(scripted.ChangeSetId).ExecutionStatus)

		s.PutObject("t/inner", []byte(leafTemplate+role))
		assert.ErrorContains(s.T, s.execute(s.preview(rootTemplate)), "InsufficientCapabilitiesException")
		assert.Equal(s.T, types.ChangeSetStatusFailed, s.preview(rootTemplate, includeNested).Status)
	})
}

func TestChangesSayWhatBecomesOfTheOldResource(t *testing.T) {
	runStacks(t, func(s *stacks) {
		s.deploy(`Resources:
  Deleted: {Type: AWS::SQS::Queue, UpdateReplacePolicy: Retain}
  Retained: {Type: AWS::SQS::Queue, DeletionPolicy: Retain}
  Database: {Type: AWS::RDS::DBCluster}
  Renamed: {Type: AWS::SQS::Queue}
  RenamedAndKept: {Type: AWS::SQS::Queue}`)
		set := s.preview(`Resources:
  Renamed: {Type: AWS::SQS::Queue, DeletionPolicy: Retain, Properties: {QueueName: a}}
  RenamedAndKept: {Type: AWS::SQS::Queue, UpdateReplacePolicy: Retain, Properties: {QueueName: b}}`)
		for logicalID, want := range map[string]types.PolicyAction{
			"Deleted":        types.PolicyActionDelete,
			"Retained":       types.PolicyActionRetain,
			"Database":       types.PolicyActionSnapshot,
			"Renamed":        types.PolicyActionReplaceAndDelete,
			"RenamedAndKept": types.PolicyActionReplaceAndRetain,
		} {
			assert.Equal(s.T, want, changeOf(set, logicalID).PolicyAction, logicalID)
		}
	})
}

func TestLoopsAreExpandedOnlyUnderTheTransform(t *testing.T) {
	const transform = "Transform: AWS::LanguageExtensions\n"
	const loop = `Parameters: {Names: {Type: CommaDelimitedList, Default: "Red,Blue"}}
Resources:
  Fn::ForEach::Queues: [Name, !Ref Names, {"Queue${Name}": {Type: AWS::SQS::Queue}}]
`
	runStacks(t, func(s *stacks) {
		assert.ErrorContains(s.T, errorOf(s.create(loop)), "non alphanumeric")
		s.deploy(transform + loop)
		assert.Equal(s.T, "QueueRed QueueBlue", s.State()["stack app in "+s.Admin.Region]["resources"])
		in := &cfn.GetTemplateInput{StackName: new("app"), TemplateStage: types.TemplateStageProcessed}
		assert.Contains(s.T, *scenario.Must(s.api.GetTemplate(s.T.Context(), in)).TemplateBody, `"QueueBlue"`)

		fewer := s.preview(transform+loop, withParameter("Names", "Red"))
		assert.Equal(s.T, types.ChangeActionRemove, changeOf(fewer, "QueueBlue").Action)
		assert.Contains(s.T, *s.preview(transform+loop, withParameter("Names", "a,a")).StatusReason, "twice")
		assert.Contains(s.T, *s.preview(transform+loop, withParameter("Names", "a-b")).StatusReason, "non alphanumeric")
	})
}
