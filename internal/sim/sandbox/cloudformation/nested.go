package cloudformation

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/s3"
)

const stackType = "AWS::CloudFormation::Stack"

// The values of Metadata.Sandbox.Preview, for what IncludeNestedStacks can get wrong about a stack that deploys well.
const (
	// previewMisreads hides the values of the parameters that come from another stack's outputs or from imports.
	// What is named after them then seems to be replaced.
	previewMisreads = "FalseReplacements"
	previewFails    = "Fails"
)

const templateGone = "S3 error: The specified key does not exist."

// nestedStack is what an AWS::CloudFormation::Stack resource holds.
type nestedStack struct {
	url     string
	content stackContent
	fault   string // why there is no content
}

// nestedName is in the form that CloudFormation gives, with a digest in place of its random letters.
func nestedName(parent, logicalID string) string {
	const longestPrefix = 115 // of a name's 128 characters
	prefix := parent + "-" + logicalID
	digest := sha256.Sum256([]byte(prefix))
	return fmt.Sprintf("%s-%X", prefix[:min(len(prefix), longestPrefix)], digest[:6])
}

func (r *stackResolver) resolveNested(declared template.Resource, resource stackResource) *nestedStack {
	properties := resource.body.Get("Properties")
	nested := &nestedStack{url: properties.Get("TemplateURL").Text}
	if !strings.HasPrefix(nested.url, "https://") || s3.ObjectPath(nested.url) == "" {
		nested.fault = "TemplateURL must be a supported URL."
		return nested
	}
	source, found := r.objects.Object(s3.ObjectPath(nested.url))
	if !found {
		nested.fault = templateGone
		return nested
	}
	if r.previews && resource.preview == previewFails {
		nested.fault = "Template error: a parameter's value is not known until the change set is executed"
		return nested
	}

	in := stackInput{name: nestedName(r.input.name, resource.name), source: source, tags: r.input.tags}
	misreads := r.previews && resource.preview == previewMisreads
	given := properties.Get("Parameters")
	for i, name := range given.Keys {
		value := given.Items[i].Text
		if given.Items[i].Kind != template.Scalar {
			nested.fault = "Value of property Parameters must be an object with String (or simple type) properties"
			return nested
		}
		if misreads && comesFromAnotherStack(declared.Body.Get("Properties", "Parameters", name)) {
			value = "{{IntrinsicFunction:" + in.name + "/" + name + "}}"
		}
		in.parameters = append(in.parameters, types.Parameter{ParameterKey: &name, ParameterValue: &value})
	}
	var err error
	nested.content, err = r.resolve(in)
	nested.fault = nested.content.transformFault
	if err != nil {
		nested.fault = core.AsError(err).Message
	}
	return nested
}

func comesFromAnotherStack(expression template.Value) bool {
	encoded := expression.JSON()
	return bytes.Contains(encoded, []byte("Outputs.")) || bytes.Contains(encoded, []byte("Fn::ImportValue"))
}

// allResources lists the resources, with those of nested stacks at any depth.
func (c stackContent) allResources() []stackResource {
	all := slices.Clone(c.resources)
	for _, resource := range c.resources {
		if resource.nested != nil {
			all = append(all, resource.nested.content.allResources()...)
		}
	}
	return all
}

// child returns the stack behind a nested stack's resource, or nil.
func (st *stack) child(logicalID string) *stack {
	child := st.children[logicalID]
	if child == nil || child.deleted() {
		return nil
	}
	return child
}

func (st *stack) root() *stack {
	if st.parent == nil {
		return st
	}
	return st.parent.root()
}

// ensureChild returns the stack behind a nested stack's resource. A new one is REVIEW_IN_PROGRESS.
func (s *Service) ensureChild(req *core.Request, parent *stack, logicalID string) *stack {
	if parent.child(logicalID) == nil {
		child := s.addStack(req, nestedName(parent.name, logicalID), parent)
		parent.children = core.With(parent.children, logicalID, child)
	}
	return parent.children[logicalID]
}

// physicalID is a stack's id for a nested stack, and otherwise made up.
func (st *stack) physicalID(logicalID string) string {
	if child := st.children[logicalID]; child != nil {
		return child.id
	}
	return st.name + "-" + logicalID
}

// addNestedChangeSets gives a change set one for each stack that is nested in it, at any depth.
// A nested stack that is removed gets none.
func (s *Service) addNestedChangeSets(req *core.Request, parent *changeSet) {
	parent.IncludeNestedStacks = new(true)
	for _, change := range parent.Changes {
		resource := parent.content.resource(*change.ResourceChange.LogicalResourceId)
		if resource == nil || resource.nested == nil {
			continue
		}
		child := s.ensureChild(req, parent.stack, resource.name)
		set := newChangeSet(req, child, nestedName(*parent.ChangeSetName, resource.name), resource.nested.content)
		set.capabilities = parent.capabilities
		set.ParentChangeSetId = parent.ChangeSetId
		set.RootChangeSetId = parent.RootChangeSetId
		if parent.RootChangeSetId == nil {
			set.RootChangeSetId = parent.ChangeSetId
		}
		set.ExecutionStatus = types.ExecutionStatusUnavailable
		set.StatusReason = new("Only executable from the root change set.")
		if resource.nested.fault == "" {
			s.addNestedChangeSets(req, set)
			set.failIfFaulty()
		} else {
			set.fail(resource.nested.fault)
		}
		change.ResourceChange.ChangeSetId = set.ChangeSetId
		parent.nested = append(parent.nested, set)
	}
}

// nestedFailure says which nested change set fails its parent, or is empty. One with no changes does not.
func (set *changeSet) nestedFailure() string {
	for _, nested := range set.nested {
		if nested.Status == types.ChangeSetStatusFailed && !nested.foundNoChanges() {
			return "Nested change set " + *nested.ChangeSetId + " was not successfully created: Currently in FAILED."
		}
	}
	return ""
}

// discard deletes a change set with those nested in it, and the empty nested stacks that only they needed.
func (set *changeSet) discard(req *core.Request) {
	for _, nested := range set.nested {
		nested.discard(req)
	}
	st := set.stack
	st.changeSets = slices.DeleteFunc(st.changeSets, func(other *changeSet) bool { return other == set })
	isEmptyChild := st.parent != nil && st.status() == types.StackStatusReviewInProgress
	if isEmptyChild && len(st.changeSets) == 0 {
		st.setStatus(req, types.StackStatusDeleteComplete, "")
	}
}

// setExecutionStatus sets it in the nested change sets too, apart from those with no changes.
func (set *changeSet) setExecutionStatus(status types.ExecutionStatus) {
	set.ExecutionStatus = status
	for _, nested := range set.nested {
		if nested.foundNoChanges() {
			continue
		}
		nested.setExecutionStatus(status)
	}
}
