package cloudformation

import (
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/s3"
)

const (
	maxInlineTemplateBytes = 51200
	maxResources           = 500
	maxParameters          = 200
	maxParameterBytes      = 4096
	maxOutputs             = 200
)

func formatError(err error) error {
	return core.Invalid("Template format error: %v", err)
}

var validLogicalID = regexp.MustCompile(`^[A-Za-z0-9]{1,255}$`)

// checkOutline checks the logical ids and the quotas of a template that has been expanded, to processed if at all.
func checkOutline(t *template.Template, processed string) error {
	hasMacros := t.Root.Get("Transform").Kind != template.Absent // which may give the resources other names
	for _, name := range t.Root.Get("Resources").Keys {
		if !hasMacros && name != "Fn::Transform" && !validLogicalID.MatchString(name) {
			return core.Invalid("Template format error: Resource name %s is non alphanumeric.", name)
		}
	}
	switch {
	case len(processed) > template.MaxSize:
		return core.Invalid("Template format error: The processed template is larger than %d bytes", template.MaxSize)
	case len(t.Resources) > maxResources:
		return core.Invalid("Template format error: Number of resources, %d, is greater than maximum allowed, %d",
			len(t.Resources), maxResources)
	case len(t.Root.Get("Parameters").Keys) > maxParameters:
		return core.Invalid("Template format error: Parameter count is greater than max allowed %d", maxParameters)
	case len(t.Root.Get("Outputs").Keys) > maxOutputs:
		return core.Invalid("Template format error: Outputs count is greater than max allowed %d", maxOutputs)
	}
	return nil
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
		if len(values[name]) > maxParameterBytes {
			return nil, core.Invalid("Template format error: Parameter '%s' is longer than %d bytes", name, maxParameterBytes)
		}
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

// neededCapability is the capability that covers all of the resources, or empty.
func neededCapability(resources []template.Resource) types.Capability {
	var needed types.Capability
	for _, resource := range resources {
		entity, isIAM := strings.CutPrefix(resource.Type, "AWS::IAM::")
		if !isIAM {
			continue
		}
		if resource.Body.Get("Properties", entity+"Name").Kind != template.Absent {
			return types.CapabilityCapabilityNamedIam
		}
		needed = types.CapabilityCapabilityIam
	}
	return needed
}

func checkCapability(needed types.Capability, given []types.Capability) error {
	coveredByNamed := needed == types.CapabilityCapabilityIam && slices.Contains(given, types.CapabilityCapabilityNamedIam)
	if needed == "" || coveredByNamed || slices.Contains(given, needed) {
		return nil
	}
	return core.BadRequest("InsufficientCapabilitiesException", "Requires capabilities : [%s]", needed)
}

// checkCapabilitiesToExecute finds what making the change set did not: the needs of nested stacks, and scripted ones.
func checkCapabilitiesToExecute(content stackContent, given []types.Capability) error {
	for _, resource := range content.allResources() {
		if err := checkCapability(resource.executionNeeds, given); err != nil {
			return err
		}
		if resource.nested == nil {
			continue
		}
		if err := checkCapability(resource.nested.content.capability, given); err != nil {
			return err
		}
	}
	return nil
}
