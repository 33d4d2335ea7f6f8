package sandbox

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"
)

func init() {
	services["ssm"] = jsonRPC{operations: []operation{
		op((*call).putParameter), op((*call).getParameter), op((*call).getParameterHistory),
		op((*call).getParametersByPath), op((*call).deleteParameter),
	}}
}

// parameterState holds each parameter's versions, oldest first.
type parameterState map[string][]types.ParameterHistory

const parameterVersionsKept = 100

var parameterName = regexp.MustCompile(`^[\w.-]+$|^(/[\w.-]+){1,15}$`)

func ssmError(code, format string, args ...any) *Error {
	return refuse(http.StatusBadRequest, code, format, args...)
}

func checkParameter(in *ssm.PutParameterInput, tier types.ParameterTier) error {
	name, value := val(in.Name), val(in.Value)
	first := strings.ToLower(strings.TrimPrefix(name, "/"))
	limit := 4096
	if tier == types.ParameterTierAdvanced {
		limit = 8192
	}
	opened := strings.Index(value, "{{")
	switch {
	case strings.HasPrefix(first, "aws"):
		return ssmError("AccessDeniedException", "No access to reserved parameter name: %s.", name)
	case strings.HasPrefix(first, "ssm") || !parameterName.MatchString(name) || len(name) > 950:
		return ssmError("ValidationException", `Parameter name: can't be prefixed with "ssm" (case-insensitive), and has only letters, numbers and .-_/`)
	case value == "" || len(value) > limit:
		return ssmError("ValidationException", "Parameter values of this tier have 1 to %d characters.", limit)
	case opened >= 0 && strings.Contains(value[opened:], "}}"):
		return ssmError("ValidationException", `Parameter value can't nest another parameter. Do not use "{{}}" in the value.`)
	case len(in.Tags) > 0 && val(in.Overwrite):
		return ssmError("ValidationException", "Invalid request: tags and overwrite can't be used together.")
	}
	return nil
}

func (c *call) putParameter(in *ssm.PutParameterInput) (*ssm.PutParameterOutput, error) {
	state := c.in.parameters.latest()
	versions := state[val(in.Name)]
	next := types.ParameterHistory{Type: in.Type, Tier: types.ParameterTierStandard}
	if len(versions) > 0 {
		next = versions[len(versions)-1]
	}
	if in.Tier == types.ParameterTierAdvanced || in.Tier == types.ParameterTierIntelligentTiering && len(val(in.Value)) > 4096 {
		next.Tier = types.ParameterTierAdvanced
	}
	if err := checkParameter(in, next.Tier); err != nil {
		return nil, err
	}
	switch {
	case len(versions) > 0 && !val(in.Overwrite):
		return nil, ssmError("ParameterAlreadyExists", "The parameter already exists. To overwrite this value, set the overwrite option in the request to true.")
	case next.Type == "":
		return nil, ssmError("ValidationException", "A parameter type is required when you create a parameter.")
	case in.Type != "" && in.Type != next.Type:
		return nil, ssmError("HierarchyTypeMismatchException", "The parameter's type can't be changed.")
	}
	next.Name, next.Value, next.Version, next.LastModifiedDate = in.Name, in.Value, next.Version+1, &c.now
	kept := versions[max(0, len(versions)-parameterVersionsKept+1):]
	c.in.parameters.write(c, with(state, *in.Name, append(slices.Clone(kept), next)))
	return &ssm.PutParameterOutput{Version: next.Version, Tier: next.Tier}, nil
}

func (c *call) current(versions []types.ParameterHistory) types.Parameter {
	v := versions[len(versions)-1]
	return types.Parameter{
		Name: v.Name, Value: v.Value, Type: v.Type, Version: v.Version, LastModifiedDate: v.LastModifiedDate,
		ARN: new(c.ARN("ssm", c.in.name, "parameter/"+strings.TrimPrefix(*v.Name, "/"))),
	}
}

func (c *call) getParameter(in *ssm.GetParameterInput) (*ssm.GetParameterOutput, error) {
	versions := c.in.parameters.read(c)[val(in.Name)]
	if versions == nil {
		return nil, ssmError("ParameterNotFound", "")
	}
	return &ssm.GetParameterOutput{Parameter: new(c.current(versions))}, nil
}

func (c *call) getParameterHistory(in *ssm.GetParameterHistoryInput) (*ssm.GetParameterHistoryOutput, error) {
	versions := c.in.parameters.read(c)[val(in.Name)]
	if versions == nil {
		return nil, ssmError("ParameterNotFound", "")
	}
	items, next, err := page(c, versions, in.NextToken, in.MaxResults, 10, 50)
	return &ssm.GetParameterHistoryOutput{Parameters: items, NextToken: next}, err
}

func (c *call) getParametersByPath(in *ssm.GetParametersByPathInput) (*ssm.GetParametersByPathOutput, error) {
	state := c.in.parameters.read(c)
	var found []types.Parameter
	for _, name := range slices.Sorted(maps.Keys(state)) {
		rest, below := strings.CutPrefix(name, strings.TrimSuffix(val(in.Path), "/")+"/")
		if below && (val(in.Recursive) || !strings.Contains(rest, "/")) {
			found = append(found, c.current(state[name]))
		}
	}
	items, next, err := page(c, found, in.NextToken, in.MaxResults, 10, 10)
	return &ssm.GetParametersByPathOutput{Parameters: items, NextToken: next}, err
}

func (c *call) deleteParameter(in *ssm.DeleteParameterInput) (*ssm.DeleteParameterOutput, error) {
	state := c.in.parameters.latest()
	if state[val(in.Name)] == nil {
		return nil, ssmError("ParameterNotFound", "")
	}
	c.in.parameters.write(c, without(state, *in.Name))
	return &ssm.DeleteParameterOutput{}, nil
}

// with and without return changed copies, since stale reads still see the original.

func with[M ~map[string]V, V any](m M, key string, value V) M {
	changed := make(M, len(m)+1)
	maps.Copy(changed, m)
	changed[key] = value
	return changed
}

func without[M ~map[string]V, V any](m M, keys ...string) M {
	changed := maps.Clone(m)
	for _, key := range keys {
		delete(changed, key)
	}
	return changed
}
