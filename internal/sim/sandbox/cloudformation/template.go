package cloudformation

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	sdk "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/s3"
)

const maxInlineTemplateBytes = 51200

func formatError(err error) error {
	return core.Invalid("Template format error: %v", err)
}

// resolveContent reads a change set's template, and resolves it with the parameters.
func (s *Service) resolveContent(req *core.Request, in *sdk.CreateChangeSetInput) (stackContent, error) {
	source, err := s.templateSource(in)
	if err != nil {
		return stackContent{}, err
	}
	parsed, err := template.Parse(source)
	if err != nil {
		return stackContent{}, formatError(err)
	}
	declared := parsed.Root.Get("Parameters")
	given, err := givenParameters(declared, in.Parameters)
	if err != nil {
		return stackContent{}, err
	}
	content := stackContent{source: string(source), tags: in.Tags}
	content.parameters, err = effectiveParameters(declared, given)
	if err != nil {
		return stackContent{}, err
	}
	if err := checkCapabilities(parsed.Resources, in.Capabilities); err != nil {
		return stackContent{}, err
	}

	scope := &template.Scope{Template: parsed, Parameters: given}
	scope.Stack, _ = arn.Parse(req.RegionalARN("cloudformation", "stack/"+*in.StackName+"/id"))
	content.resources, err = resolveResources(scope)
	if err != nil {
		return stackContent{}, formatError(err)
	}
	content.outputs, err = resolveOutputs(scope)
	if err != nil {
		return stackContent{}, formatError(err)
	}
	return content, nil
}

func (s *Service) templateSource(in *sdk.CreateChangeSetInput) ([]byte, error) {
	inline := in.TemplateBody != nil
	byURL := in.TemplateURL != nil
	if inline == byURL || len(aws.ToString(in.TemplateBody)) > maxInlineTemplateBytes {
		return nil, core.Invalid("Give exactly one of TemplateBody, of at most 51200 bytes, and TemplateURL.")
	}
	if inline {
		return []byte(*in.TemplateBody), nil
	}
	source, found := s.s3.Object(s3.ObjectPath(*in.TemplateURL))
	if !found || !strings.HasPrefix(*in.TemplateURL, "https://") {
		return nil, core.Invalid("TemplateURL must be a supported URL of an object that can be read.")
	}
	return source, nil
}

// givenParameters returns the values by name, and refuses one that the template does not declare.
func givenParameters(declared template.Value, given []types.Parameter) (map[string]string, error) {
	values := map[string]string{}
	for _, parameter := range given {
		name := aws.ToString(parameter.ParameterKey)
		if !slices.Contains(declared.Keys, name) {
			return nil, core.Invalid("Parameters: [%s] do not exist in the template", name)
		}
		values[name] = aws.ToString(parameter.ParameterValue)
	}
	return values, nil
}

// effectiveParameters checks every parameter's value, and lists them as DescribeStacks does.
func effectiveParameters(declared template.Value, given map[string]string) ([]types.Parameter, error) {
	var parameters []types.Parameter
	for i, name := range declared.Keys {
		declaration := declared.Items[i]
		value, isGiven := given[name]
		if !isGiven {
			fallback := declaration.Get("Default")
			if fallback.Kind == template.Absent {
				return nil, core.Invalid("Parameters: [%s] must have values", name)
			}
			value = fallback.Text
		}
		allowed := declaration.Get("AllowedValues").Texts()
		if allowed != nil && !slices.Contains(allowed, value) {
			return nil, core.Invalid("Parameter '%s' must be one of AllowedValues, and is %s", name, value)
		}
		if declaration.Get("NoEcho").Text == "true" {
			value = "****"
		}
		parameters = append(parameters, types.Parameter{ParameterKey: &name, ParameterValue: &value})
	}
	return parameters, nil
}

func checkCapabilities(resources []template.Resource, capabilities []types.Capability) error {
	if slices.Contains(capabilities, types.CapabilityCapabilityNamedIam) {
		return nil
	}
	for _, resource := range resources {
		entity, isIAM := strings.CutPrefix(resource.Type, "AWS::IAM::")
		if !isIAM {
			continue
		}
		needed := types.CapabilityCapabilityIam
		if resource.Body.Get("Properties", entity+"Name").Kind != template.Absent {
			needed = types.CapabilityCapabilityNamedIam
		}
		if !slices.Contains(capabilities, needed) {
			return core.BadRequest("InsufficientCapabilitiesException", "Requires capabilities : [%s]", needed)
		}
	}
	return nil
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

func resolveResources(scope *template.Scope) ([]stackResource, error) {
	var resources []stackResource
	for _, declared := range scope.Template.Resources {
		body, wanted, err := resolveIfWanted(scope, declared.Body)
		if err != nil {
			return nil, err
		}
		if wanted {
			resources = append(resources, newStackResource(declared, body))
		}
	}
	return resources, nil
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
