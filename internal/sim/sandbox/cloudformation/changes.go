package cloudformation

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/cfn/template"
)

// changesTo lists a change set's changes.
func (st *stack) changesTo(content stackContent) []types.Change {
	var changes []types.Change
	for _, resource := range content.changedFrom(st.content) {
		old := st.content.resource(resource.name)
		if old == nil {
			changes = append(changes, st.change(types.ChangeActionAdd, resource))
			continue
		}
		change := st.change(types.ChangeActionModify, resource)
		change.ResourceChange.Replacement = resource.replacementOf(old)
		if change.ResourceChange.Replacement != types.ReplacementFalse {
			change.ResourceChange.PolicyAction = resource.replacementPolicy()
		}
		changes = append(changes, change)
	}
	for _, old := range st.content.resources {
		if content.resource(old.name) == nil {
			change := st.change(types.ChangeActionRemove, old)
			change.ResourceChange.PolicyAction = old.removalPolicy()
			changes = append(changes, change)
		}
	}
	return changes
}

func (st *stack) change(action types.ChangeAction, resource stackResource) types.Change {
	change := &types.ResourceChange{Action: action, LogicalResourceId: &resource.name, ResourceType: &resource.kind}
	if action != types.ChangeActionAdd {
		change.PhysicalResourceId = new(st.physicalID(resource.name))
	}
	return types.Change{Type: types.ChangeTypeResource, ResourceChange: change}
}

// replacementOf says that a resource is replaced if a name or an identifier among its properties changes.
func (r stackResource) replacementOf(old *stackResource) types.Replacement {
	if r.kind == "AWS::CDK::Metadata" {
		return types.ReplacementConditional
	}
	properties := r.body.Get("Properties")
	oldProperties := old.body.Get("Properties")
	for _, key := range slices.Concat(properties.Keys, oldProperties.Keys) {
		identifies := strings.HasSuffix(key, "Name") || strings.HasSuffix(key, "Identifier")
		if identifies && properties.Get(key).Text != oldProperties.Get(key).Text {
			return types.ReplacementTrue
		}
	}
	return types.ReplacementFalse
}

// removalPolicy is what becomes of a resource that leaves its stack.
func (r stackResource) removalPolicy() types.PolicyAction {
	switch r.body.Get("DeletionPolicy").Text {
	case "Retain", "RetainExceptOnCreate":
		return types.PolicyActionRetain
	case "Snapshot":
		return types.PolicyActionSnapshot
	case "Delete":
		return types.PolicyActionDelete
	}
	inCluster := r.body.Get("Properties", "DBClusterIdentifier").Kind != template.Absent
	isLoneInstance := r.kind == "AWS::RDS::DBInstance" && !inCluster
	if isLoneInstance || r.kind == "AWS::RDS::DBCluster" {
		return types.PolicyActionSnapshot
	}
	return types.PolicyActionDelete
}

// replacementPolicy is what becomes of the resource that this one replaces.
func (r stackResource) replacementPolicy() types.PolicyAction {
	switch r.body.Get("UpdateReplacePolicy").Text {
	case "Retain":
		return types.PolicyActionReplaceAndRetain
	case "Snapshot":
		return types.PolicyActionReplaceAndSnapshot
	}
	return types.PolicyActionReplaceAndDelete
}
