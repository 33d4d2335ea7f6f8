package sandbox

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/cfn/template"
)

// stackContent is a template, resolved with its parameters.
type stackContent struct {
	resources []stackResource
	outputs   []types.Output
	tags      []types.Tag
	described []types.Parameter // with those that are NoEcho masked
}

type stackResource struct {
	name, kind string
	body       template.Value

	failsWith, deleteFails string
	rollbackFails          int
	takes                  time.Duration
}

func (c *call) templateOf(in *cfn.CreateChangeSetInput) (*template.Template, error) {
	source := []byte(val(in.TemplateBody))
	if (in.TemplateBody == nil) == (in.TemplateURL == nil) || len(source) > 51200 {
		return nil, invalid("Give exactly one of TemplateBody, of at most 51200 bytes, and TemplateURL.")
	}
	if in.TemplateURL != nil {
		o, found := c.objectAt(*in.TemplateURL)
		if source = o.body; !found || !strings.HasPrefix(*in.TemplateURL, "https://") {
			return nil, invalid("TemplateURL must be a supported URL of an object that can be read.")
		}
	}
	t, err := template.Parse(source)
	if err != nil {
		return nil, invalid("Template format error: %v", err)
	}
	return t, nil
}

// parametersOf checks the parameters that are given against those that are declared.
func parametersOf(t *template.Template, given []types.Parameter) (values map[string]string, described []types.Parameter, err error) {
	declared, values := t.Root.Get("Parameters"), map[string]string{}
	for _, p := range given {
		if !slices.Contains(declared.Keys, val(p.ParameterKey)) {
			return nil, nil, invalid("Parameters: [%s] do not exist in the template", val(p.ParameterKey))
		}
		values[*p.ParameterKey] = val(p.ParameterValue)
	}
	for i, name := range declared.Keys {
		value, set := values[name]
		if fallback := declared.Items[i].Get("Default"); !set && fallback.Kind == template.Absent {
			return nil, nil, invalid("Parameters: [%s] must have values", name)
		} else if !set {
			value = fallback.Text
		}
		if allowed := declared.Items[i].Get("AllowedValues").Texts(); allowed != nil && !slices.Contains(allowed, value) {
			return nil, nil, invalid("Parameter '%s' must be one of AllowedValues, and is %s", name, value)
		}
		if declared.Items[i].Get("NoEcho").Text == "true" {
			value = "****"
		}
		described = append(described, types.Parameter{ParameterKey: &name, ParameterValue: &value})
	}
	return values, described, nil
}

func checkCapabilities(r template.Resource, capabilities []types.Capability) error {
	needed := types.CapabilityCapabilityIam
	if r.Body.Get("Properties", strings.TrimPrefix(r.Type, "AWS::IAM::")+"Name").Kind != template.Absent {
		needed = types.CapabilityCapabilityNamedIam
	}
	if strings.HasPrefix(r.Type, "AWS::IAM::") && !slices.Contains(capabilities, needed) && !slices.Contains(capabilities, types.CapabilityCapabilityNamedIam) {
		return refuse(http.StatusBadRequest, "InsufficientCapabilitiesException", "Requires capabilities : [%s]", needed)
	}
	return nil
}

func (c *call) contentOf(in *cfn.CreateChangeSetInput) (content stackContent, err error) {
	t, err := c.templateOf(in)
	if err != nil {
		return content, err
	}
	scope := template.Scope{Template: t}
	scope.Stack, _ = arn.Parse(c.ARN("cloudformation", c.in.name, "stack/"+*in.StackName+"/id"))
	if scope.Parameters, content.described, err = parametersOf(t, in.Parameters); err != nil {
		return content, err
	}
	resolve := func(v template.Value) (resolved template.Value, wanted bool) {
		if err == nil {
			wanted, err = scope.Condition(v.Get("Condition"))
		}
		if err == nil && wanted {
			resolved, err = scope.Resolve(v)
		}
		return resolved, wanted && err == nil
	}
	for _, declared := range t.Resources {
		if err := checkCapabilities(declared, in.Capabilities); err != nil {
			return content, err
		}
		if body, wanted := resolve(declared.Body); wanted {
			fate := body.Get("Metadata", "Sandbox")
			r := stackResource{name: declared.LogicalID, kind: declared.Type, body: body, failsWith: fate.Get("FailsWith").Text, deleteFails: fate.Get("DeleteFails").Text}
			r.rollbackFails, _ = strconv.Atoi(fate.Get("RollbackFails").Text)
			r.takes, _ = time.ParseDuration(fate.Get("Takes").Text)
			content.resources = append(content.resources, r)
		}
	}
	outputs := t.Root.Get("Outputs")
	for i, name := range outputs.Keys {
		if output, wanted := resolve(outputs.Items[i]); wanted {
			content.outputs = append(content.outputs, types.Output{OutputKey: &name, OutputValue: new(output.Get("Value").Text)})
		}
	}
	if content.tags = in.Tags; err != nil {
		return content, invalid("Template format error: %v", err)
	}
	return content, nil
}

func (s stackContent) resource(name string) *stackResource {
	if i := slices.IndexFunc(s.resources, func(r stackResource) bool { return r.name == name }); i >= 0 {
		return &s.resources[i]
	}
	return nil
}

// changedFrom lists the resources that are new or different.
func (s stackContent) changedFrom(before stackContent) []stackResource {
	return slices.DeleteFunc(slices.Clone(s.resources), func(r stackResource) bool {
		was := before.resource(r.name)
		return was != nil && string(was.body.JSON()) == string(r.body.JSON())
	})
}

// changesFrom takes a change of a name or an identifier for a replacement.
func (s stackContent) changesFrom(before stackContent) (changes []types.Change) {
	add := func(r stackResource, action types.ChangeAction, replacement types.Replacement) {
		changes = append(changes, types.Change{Type: types.ChangeTypeResource, ResourceChange: &types.ResourceChange{
			Action: action, LogicalResourceId: &r.name, ResourceType: &r.kind, Replacement: replacement,
		}})
	}
	for _, r := range s.changedFrom(before) {
		was, properties := before.resource(r.name), r.body.Get("Properties")
		switch {
		case was == nil:
			add(r, types.ChangeActionAdd, "")
		case r.kind == "AWS::CDK::Metadata":
			add(r, types.ChangeActionModify, types.ReplacementConditional)
		case slices.ContainsFunc(properties.Keys, func(key string) bool {
			return (strings.HasSuffix(key, "Name") || strings.HasSuffix(key, "Identifier")) && properties.Get(key).Text != was.body.Get("Properties", key).Text
		}):
			add(r, types.ChangeActionModify, types.ReplacementTrue)
		default:
			add(r, types.ChangeActionModify, types.ReplacementFalse)
		}
	}
	for _, r := range before.resources {
		if s.resource(r.name) == nil {
			add(r, types.ChangeActionRemove, "")
		}
	}
	return changes
}
