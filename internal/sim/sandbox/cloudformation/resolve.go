package cloudformation

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/s3"
)

// maxNestedResources is how many resources a stack may have, with all that are nested in it.
const maxNestedResources = 2500

// stackInput is what a stack is deployed from.
type stackInput struct {
	name       string
	source     []byte
	parameters []types.Parameter
	tags       []types.Tag
}

// resolver turns a template, and those that are nested in it, into content.
type resolver struct {
	req     *core.Request
	objects *s3.Service
	// previews is set for a change set with IncludeNestedStacks, which may see less than an execution does.
	previews  bool
	resources int // so far
}

func (r *resolver) resolve(in stackInput) (stackContent, error) {
	parsed, err := template.Parse(in.source)
	if err != nil {
		return stackContent{}, formatError(err)
	}
	declared := parsed.Root.Get("Parameters")
	given, err := givenParameters(declared, in.parameters)
	if err != nil {
		return stackContent{}, err
	}
	content := stackContent{source: string(in.source), tags: in.tags}
	content.parameters, err = effectiveParameters(declared, given)
	if err != nil {
		return stackContent{}, err
	}
	scope := template.Scope{Template: parsed, Parameters: given}
	scope.Stack, _ = arn.Parse(stackReference(r.req, in.name))

	content.transformed = parsed.Root.Get("Transform").Kind != template.Absent
	scope.Template, err = scope.Expand()
	if err != nil {
		content.transformFault = "Transform " + template.LanguageExtensions + " failed with: " + err.Error()
		return content, nil //nolint:nilerr // the change set fails, and not the call
	}
	if parsed.HasLanguageExtensions() {
		content.processed = string(scope.Template.Root.JSON())
	}
	if err := checkOutline(scope.Template, content.processed); err != nil {
		return content.refused(err)
	}
	content.capability = neededCapability(scope.Template.Resources)
	r.resources += len(scope.Template.Resources)
	if r.resources > maxNestedResources {
		return stackContent{}, core.Invalid("Limit on the number of resources in a single stack operation exceeded")
	}
	one := &stackResolver{resolver: r, input: in, scope: scope, resolved: map[string]*stackResource{}}
	content.resources, content.outputs, err = one.resolveAll()
	if err != nil {
		return content.refused(formatError(err))
	}
	return content, nil
}

// refused fails the call or, for a fault that shows only once AWS::LanguageExtensions has run, the change set.
func (c stackContent) refused(err error) (stackContent, error) {
	if c.processed == "" {
		return stackContent{}, err
	}
	c.transformFault = core.AsError(err).Message
	return c, nil
}

// stackReference stands in for a stack's id inside templates, which are resolved before there is a stack.
func stackReference(req *core.Request, name string) string {
	return req.RegionalARN("cloudformation", "stack/"+name+"/id")
}

// stackResolver resolves the resources and outputs of one template.
type stackResolver struct {
	*resolver
	input    stackInput
	scope    template.Scope
	resolved map[string]*stackResource // by logical id
}

func (r *stackResolver) resolveAll() ([]stackResource, []types.Output, error) {
	r.scope.Attribute = r.attribute
	ordered, err := inDependencyOrder(r.scope.Template)
	if err != nil {
		return nil, nil, err
	}
	for _, declared := range ordered {
		if err := r.resolveResource(declared); err != nil {
			return nil, nil, err
		}
	}
	outputs, err := resolveOutputs(&r.scope)
	if err != nil {
		return nil, nil, err
	}
	var resources []stackResource
	for _, declared := range r.scope.Template.Resources {
		if resource := r.resolved[declared.LogicalID]; resource != nil {
			resources = append(resources, *resource)
		}
	}
	return resources, outputs, nil
}

func inDependencyOrder(t *template.Template) ([]template.Resource, error) {
	waves, err := t.Waves()
	if err == nil {
		return slices.Concat(waves...), nil
	}
	if t.Root.Get("Transform").Kind != template.Absent { // it may make the resource that seems to be missing
		return slices.Clone(t.Resources), nil
	}
	return nil, err
}

func (r *stackResolver) resolveResource(declared template.Resource) error {
	body, wanted, err := resolveIfWanted(&r.scope, declared.Body)
	if err != nil || !wanted {
		return err
	}
	resource := newStackResource(declared, body)
	if resource.kind == stackType {
		resource.nested = r.resolveNested(declared, resource)
	}
	r.resolved[resource.name] = &resource

	// A resource's Ref and attributes are made from its name, and so follow the parameters that the name does.
	resources := r.scope.Template.Resources
	i := slices.IndexFunc(resources, func(other template.Resource) bool { return other.LogicalID == resource.name })
	resources[i].Body = body
	return nil
}

// attribute gives the Ref and the outputs of a nested stack. Anything else gets a placeholder.
func (r *stackResolver) attribute(declared template.Resource, name string) (template.Value, error) {
	resource := r.resolved[declared.LogicalID]
	if resource == nil || resource.nested == nil || resource.nested.fault != "" {
		return template.Value{}, nil
	}
	stackName := nestedName(r.input.name, resource.name)
	if name == "" {
		return template.Value{Kind: template.Scalar, Text: stackReference(r.req, stackName)}, nil
	}
	for _, output := range resource.nested.content.outputs {
		if name == "Outputs."+*output.OutputKey {
			return template.Value{Kind: template.Scalar, Text: *output.OutputValue}, nil
		}
	}
	// CloudFormation finds this out only when it executes.
	resource.failsWith = "Output '" + strings.TrimPrefix(name, "Outputs.") + "' not found in stack '" + stackName + "'"
	return template.Value{}, nil
}

// resolveIfWanted resolves a resource or an output, unless its condition is false.
func resolveIfWanted(scope *template.Scope, declared template.Value) (template.Value, bool, error) {
	wanted, err := scope.Condition(declared.Get("Condition"))
	if err != nil || !wanted {
		return template.Value{}, false, err
	}
	resolved, err := scope.Resolve(declared)
	return resolved, true, err
}

func resolveOutputs(scope *template.Scope) ([]types.Output, error) {
	declared := scope.Template.Root.Get("Outputs")
	var outputs []types.Output
	for i, name := range declared.Keys {
		output, wanted, err := resolveIfWanted(scope, declared.Items[i])
		if err != nil {
			return nil, err
		}
		if wanted {
			outputs = append(outputs, types.Output{OutputKey: &name, OutputValue: new(output.Get("Value").Text)})
		}
	}
	return outputs, nil
}
