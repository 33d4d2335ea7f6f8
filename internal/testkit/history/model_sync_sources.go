package history

import (
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const (
	// networkTable is the subject, and the target of edits, for the table that every template has.
	networkTable = "network's table"
	// removed is its value if the stack network is without it.
	removed       = "removed"
	tableResource = "  Table: {Type: AWS::DynamoDB::Table}\n"
)

const (
	parameterisedTemplate = `Parameters: {Version: {Type: String}}
Resources:
  Queue: {Type: AWS::SQS::Queue, Properties: {DelaySeconds: !Ref Version}}
Outputs: {Version: {Value: !Ref Version}}
`
	nestingTemplate = `Resources:
  Queue: {Type: AWS::SQS::Queue}
  Child: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: child.yaml}}
Outputs: {Version: {Value: !GetAtt Child.Outputs.Version}}
`
	versionsTemplate = `Resources: {Queue: {Type: AWS::SQS::Queue}}
Outputs: {V1: {Value: "1"}, V2: {Value: "2"}, V3: {Value: "3"}}
`
)

// publishSources fills every source. Each root template gets the resource table, which may be empty.
func publishSources(s *scenario.Sync, table string) {
	withTable := func(template string) string {
		return strings.Replace(template, "Resources:\n", "Resources:\n"+table, 1)
	}
	s.Publish("parameterised", withTable(parameterisedTemplate))
	for _, version := range []string{"1", "2", "3"} {
		s.Publish("v"+version, withTable(scenario.Versioned(version)))
		s.PublishFile("parameterised", version+".yaml", "Version: "+version)
		s.Publish("nested"+version, withTable(nestingTemplate))
		s.PublishFile("nested"+version, "child.yaml", scenario.Versioned(version))
	}
}

// createVersionsStack makes a stack that nothing syncs, with an output for each version.
func createVersionsStack(s *scenario.Sync) {
	api := cloudformation.NewFromConfig(s.Admin)
	changeSet := scenario.Must(api.CreateChangeSet(s.T.Context(), &cloudformation.CreateChangeSetInput{
		StackName:     new("versions"),
		ChangeSetName: new("first"),
		ChangeSetType: types.ChangeSetTypeCreate,
		TemplateBody:  new(versionsTemplate),
		RoleARN:       &s.Role,
	}))
	s.Pass(s.Options().StackOperation)
	scenario.Must(api.ExecuteChangeSet(s.T.Context(), &cloudformation.ExecuteChangeSetInput{ChangeSetName: changeSet.Id}))
	s.Pass(s.Options().StackOperation)
}

// sourceProperties says where a declaration's version comes from.
func sourceProperties(d Declaration) string {
	const source = "Source: {S3: {Bucket: sources, Prefix: %s}}"
	version := templateVersion(d)
	switch {
	case d.Has("file"):
		return fmt.Sprintf(source+"\nParametersPath: %s.yaml", "parameterised", version)
	case d.Has("output"):
		return fmt.Sprintf(source+"\nParametersFrom: {Version: {Stack: versions, Output: V%s}}", "parameterised", version)
	case d.Has("nested"):
		return fmt.Sprintf(source, "nested"+version)
	}
	return fmt.Sprintf(source, "v"+version)
}

// editTable syncs the stack network. With "remove" it then syncs a revision without the table, and
// with "approve" it approves the revision that was last tried. The sources get the table back, so
// that every removal is of the same revision, which an approval that lingered would let through.
// It reports whether the stack had a table to lose.
func editTable(s *scenario.Sync, edit Declaration) bool {
	s.Pass(5 * time.Minute) // past the lease of any request that was cut off
	revision := syncNetwork(s)
	state := s.State()
	if state["stack network in "+scenario.Region] == nil || tableIsRemoved(state) {
		return false
	}
	if edit.Has("remove") {
		publishSources(s, "")
		defer publishSources(s, tableResource)
		revision = syncNetwork(s)
	}
	if edit.Has("approve") {
		_, _ = s.Approve("network", revision) // what it did shows in what is in force
	}
	return true
}

// syncNetwork returns the revision that it tried, which is empty if nothing syncs the stack.
func syncNetwork(s *scenario.Sync) string {
	type report struct {
		Stacks []struct{ LastAttemptedRevision string }
	}
	result, err := scenario.Act[report](s.World, "stacksync", "{Action: Sync, StackName: network}")
	if err != nil {
		return ""
	}
	return result.Stacks[0].LastAttemptedRevision
}

func tableIsRemoved(state sandbox.State) bool {
	resources := state["stack network in "+scenario.Region]["resources"]
	return resources != "" && !strings.Contains(resources, "Table")
}

// expectedTable lets the table be missing only if the last edit that found it there approved its removal.
func expectedTable(l Ledger) []string {
	edits := l.On(networkTable)
	if len(edits) == 0 {
		return []string{Nothing}
	}
	last := edits[len(edits)-1]
	if last.Has("remove") && last.Has("approve") {
		return []string{Nothing, removed}
	}
	return []string{Nothing}
}
