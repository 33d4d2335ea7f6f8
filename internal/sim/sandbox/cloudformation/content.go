package cloudformation

import (
	"bytes"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/cfn/template"
)

// stackContent is a template, resolved with its parameters.
type stackContent struct {
	source     string
	resources  []stackResource
	outputs    []types.Output
	tags       []types.Tag
	parameters []types.Parameter // with those that are NoEcho masked

	capability     types.Capability // that its own resources need
	transformed    bool
	processed      string // the template as AWS::LanguageExtensions leaves it
	transformFault string // why that failed
}

type stackResource struct {
	name   string // the logical id
	kind   string
	body   template.Value
	nested *nestedStack // of an AWS::CloudFormation::Stack

	// What its Metadata tells the sandbox to do.
	invalid        string // why early validation refuses it
	failsWith      string // why its create or update fails
	deleteFails    string // why its delete fails
	rollbackFails  int    // how many more times its rollback fails
	takes          time.Duration
	preview        string           // what IncludeNestedStacks gets wrong about it
	executionNeeds types.Capability // without which ExecuteChangeSet refuses
}

func newStackResource(declared template.Resource, body template.Value) stackResource {
	script := body.Get("Metadata", "Sandbox")
	rollbackFails, _ := strconv.Atoi(script.Get("RollbackFails").Text)
	takes, _ := time.ParseDuration(script.Get("Takes").Text)
	return stackResource{
		name:           declared.LogicalID,
		kind:           declared.Type,
		body:           body,
		invalid:        script.Get("Invalid").Text,
		failsWith:      script.Get("FailsWith").Text,
		deleteFails:    script.Get("DeleteFails").Text,
		rollbackFails:  rollbackFails,
		takes:          takes,
		preview:        script.Get("Preview").Text,
		executionNeeds: types.Capability(script.Get("ExecutionNeeds").Text),
	}
}

func (c stackContent) resource(name string) *stackResource {
	for i := range c.resources {
		if c.resources[i].name == name {
			return &c.resources[i]
		}
	}
	return nil
}

func (c stackContent) validationErrors() []types.OperationEvent {
	var events []types.OperationEvent
	for _, resource := range c.resources {
		if resource.invalid == "" {
			continue
		}
		events = append(events, types.OperationEvent{
			LogicalResourceId:      &resource.name,
			ResourceType:           &resource.kind,
			ValidationStatusReason: &resource.invalid,
			ValidationFailureMode:  types.HookFailureModeFail,
		})
	}
	return events
}

// nestedContent is that of a nested stack. It is empty for any other logical id.
func (c stackContent) nestedContent(name string) stackContent {
	resource := c.resource(name)
	if resource == nil || resource.nested == nil {
		return stackContent{}
	}
	return resource.nested.content
}

// unrecognizedTypes is the complaint about a type that does not exist, or empty.
func (c stackContent) unrecognizedTypes() string {
	for _, resource := range c.resources {
		if strings.HasPrefix(resource.kind, "AWS::Nonesuch::") {
			return "Unrecognized resource types: [" + resource.kind + "]"
		}
	}
	return ""
}

func (r stackResource) sameAs(old *stackResource) bool {
	return old != nil && bytes.Equal(old.body.JSON(), r.body.JSON())
}

// changedFrom lists the resources that are new or different. Every nested stack is
// among them, since its template may have changed behind the same address.
func (c stackContent) changedFrom(before stackContent) []stackResource {
	var changed []stackResource
	for _, resource := range c.resources {
		if resource.nested != nil || !resource.sameAs(before.resource(resource.name)) {
			changed = append(changed, resource)
		}
	}
	return changed
}
