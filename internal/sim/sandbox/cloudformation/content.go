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
}

type stackResource struct {
	name string // the logical id
	kind string
	body template.Value

	// What its Metadata tells the sandbox to do.
	invalid       string // why early validation refuses it
	failsWith     string // why its create or update fails
	deleteFails   string // why its delete fails
	rollbackFails int    // how many more times its rollback fails
	takes         time.Duration
}

func newStackResource(declared template.Resource, body template.Value) stackResource {
	script := body.Get("Metadata", "Sandbox")
	rollbackFails, _ := strconv.Atoi(script.Get("RollbackFails").Text)
	takes, _ := time.ParseDuration(script.Get("Takes").Text)
	return stackResource{
		name:          declared.LogicalID,
		kind:          declared.Type,
		body:          body,
		invalid:       script.Get("Invalid").Text,
		failsWith:     script.Get("FailsWith").Text,
		deleteFails:   script.Get("DeleteFails").Text,
		rollbackFails: rollbackFails,
		takes:         takes,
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

// changedFrom lists the resources that are new or different.
func (c stackContent) changedFrom(before stackContent) []stackResource {
	var changed []stackResource
	for _, resource := range c.resources {
		old := before.resource(resource.name)
		if old == nil || !bytes.Equal(old.body.JSON(), resource.body.JSON()) {
			changed = append(changed, resource)
		}
	}
	return changed
}

// changesFrom lists a change set's changes.
func (c stackContent) changesFrom(before stackContent) []types.Change {
	var changes []types.Change
	for _, resource := range c.changedFrom(before) {
		old := before.resource(resource.name)
		if old == nil {
			changes = append(changes, resource.change(types.ChangeActionAdd, ""))
		} else {
			changes = append(changes, resource.change(types.ChangeActionModify, resource.replacementOf(old)))
		}
	}
	for _, old := range before.resources {
		if c.resource(old.name) == nil {
			changes = append(changes, old.change(types.ChangeActionRemove, ""))
		}
	}
	return changes
}

// replacementOf says that a resource is replaced if a name or an identifier among its properties changes.
func (r stackResource) replacementOf(old *stackResource) types.Replacement {
	if r.kind == "AWS::CDK::Metadata" {
		return types.ReplacementConditional
	}
	properties := r.body.Get("Properties")
	for _, key := range properties.Keys {
		identifies := strings.HasSuffix(key, "Name") || strings.HasSuffix(key, "Identifier")
		if identifies && properties.Get(key).Text != old.body.Get("Properties", key).Text {
			return types.ReplacementTrue
		}
	}
	return types.ReplacementFalse
}

func (r stackResource) change(action types.ChangeAction, replacement types.Replacement) types.Change {
	return types.Change{
		Type: types.ChangeTypeResource,
		ResourceChange: &types.ResourceChange{
			Action:            action,
			LogicalResourceId: &r.name,
			ResourceType:      &r.kind,
			Replacement:       replacement,
		},
	}
}
