package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/cfn/template"
)

// ParseParameters reads JSON or YAML: a list of ParameterKey and ParameterValue, as the AWS CLI
// takes, or a map. Its errors quote no value, since one may be a secret.
func ParseParameters(source []byte) (map[string]string, error) {
	root, err := template.ParseValue(source)
	if fault, located := errors.AsType[*template.Error](err); located {
		return nil, fmt.Errorf("line %d is not valid JSON or YAML, or repeats a key", fault.Line)
	}
	// An empty file is what a failed export leaves, and would give the diff of no change.
	if err != nil || root.Kind == template.Scalar || root.Kind == template.Absent {
		return nil, errors.New("it must be a list of ParameterKey and ParameterValue, or a map, in JSON or YAML")
	}
	parameters := map[string]string{}
	for i, item := range root.Items {
		name := item.Get("ParameterKey").Text
		value := item.Get("ParameterValue")
		if root.Kind == template.Map {
			name = root.Keys[i]
			value = item
		} else if item.Get("UsePreviousValue").Text == "true" {
			continue
		}
		if name == "" || value.Kind == template.Absent || value.Kind == template.Map {
			return nil, fmt.Errorf("line %d: a parameter needs a name, and text or a list as its value", item.Line)
		}
		parameters[name] = strings.Join(value.Texts(), ",")
	}
	return parameters, nil
}

// presentParameters are the values that the stack was deployed with, but for the NoEcho ones.
func (s *stack) presentParameters() map[string]string {
	values := map[string]string{}
	for _, parameter := range s.parameters {
		name := aws.ToString(parameter.ParameterKey)
		if !s.template.IsNoEcho(name) {
			values[name] = aws.ToString(cmp.Or(parameter.ResolvedValue, parameter.ParameterValue))
		}
	}
	return values
}

// nextParameters are those that are given, else the stack's, else the defaults. One that cannot be read is left out.
func (d *deployment) nextParameters(ctx context.Context) (map[string]string, error) {
	values := map[string]string{}
	declarations := d.request.Template.Root.Get("Parameters")
	for i, name := range declarations.Keys {
		declared := declarations.Items[i]
		value, readable, err := d.nextValue(name, declared)
		if err != nil {
			return nil, err
		}
		if !readable {
			continue
		}
		if !isAllowed(declared, value) {
			return nil, fmt.Errorf("the parameter %s must be one of its AllowedValues", name)
		}
		d.concealIfNoEcho(name, value)
		if strings.HasPrefix(declared.Get("Type").Text, "AWS::SSM::Parameter::Value") {
			value, err = d.install.ssmParameter(ctx, value) // CloudFormation reads it anew for each deployment
			d.concealIfNoEcho(name, value)
		}
		if err != nil {
			d.notef("the value of the parameter %s is not known: %s", name, awserr.Condense(err))
			continue
		}
		values[name] = value
	}
	return values, nil
}

func isAllowed(declared template.Value, value string) bool {
	allowed := declared.Get("AllowedValues").Texts()
	isList := strings.Contains(declared.Get("Type").Text, "List")
	return allowed == nil || isList || slices.Contains(allowed, value)
}

func (d *deployment) concealIfNoEcho(name, value string) {
	if d.request.Template.IsNoEcho(name) {
		d.secrets = append(d.secrets, value)
	}
}

func (d *deployment) nextValue(name string, declared template.Value) (value string, readable bool, err error) {
	if given, found := d.request.Parameters[name]; found {
		return given, true, nil
	}
	i := slices.IndexFunc(d.stack.parameters, func(p types.Parameter) bool { return *p.ParameterKey == name })
	if i >= 0 {
		return aws.ToString(d.stack.parameters[i].ParameterValue), !d.stack.template.IsNoEcho(name), nil
	}
	fallback := declared.Get("Default")
	if fallback.Kind == template.Absent {
		return "", false, fmt.Errorf("the parameter %s has no value; give it with -p or --parameters", name)
	}
	return fallback.Text, true, nil
}
