// Package ssm is the sandbox's Parameter Store, whose reads may be stale.
package ssm

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/policy"
	"github.com/stackhand/stackhand/internal/sim/sandbox/wire"
)

const (
	versionsKept       = 100
	maxNameLength      = 950
	standardValueLimit = 4096
	advancedValueLimit = 8192
)

var (
	validName    = regexp.MustCompile(`^[\w.-]+$|^(/[\w.-]+){1,15}$`)
	historyPages = core.PageSizes{Default: 10, Max: 50}
	pathPages    = core.PageSizes{Default: 10, Max: 10}
)

// Service is Parameter Store in all Regions.
type Service struct {
	regions core.Regional[core.History[parameters]]
}

// parameters holds each parameter's versions, oldest first.
type parameters map[string][]types.ParameterHistory

// Protocol lists the operations.
func (s *Service) Protocol() wire.Protocol {
	return wire.JSON{Operations: []wire.Operation{
		wire.Op(s.putParameter),
		wire.Op(s.getParameter),
		wire.Op(s.getParameterHistory),
		wire.Op(s.getParametersByPath),
		wire.Op(s.deleteParameter),
	}}
}

// Needs lists the permissions that a call takes.
func (*Service) Needs(req *core.Request, call core.Call) []policy.Need {
	name := cmp.Or(call.Member("Name"), call.Member("Path"))
	return []policy.Need{{Action: call.Action, Resource: parameterARN(req, name)}}
}

// Describe adds a Region's parameters to a state.
func (s *Service) Describe(state core.State, region string) {
	for name, versions := range s.regions.In(region).Latest() {
		state.Add("parameter "+name+" in "+region, core.Traits{"value": *versions[len(versions)-1].Value})
	}
}

func parameterARN(req *core.Request, name string) string {
	return req.RegionalARN("ssm", "parameter/"+strings.TrimPrefix(name, "/"))
}

func invalid(format string, args ...any) error {
	return core.BadRequest("ValidationException", format, args...)
}

func notFound() error {
	return core.BadRequest("ParameterNotFound", "")
}

func checkName(name string) error {
	lower := strings.ToLower(strings.TrimPrefix(name, "/"))
	if strings.HasPrefix(lower, "aws") {
		return core.BadRequest("AccessDeniedException", "No access to reserved parameter name: %s.", name)
	}
	if strings.HasPrefix(lower, "ssm") || !validName.MatchString(name) || len(name) > maxNameLength {
		return invalid(`Parameter name: can't be prefixed with "ssm" (case-insensitive), ` +
			`and has only letters, numbers and .-_/`)
	}
	return nil
}

func checkValue(value string, tier types.ParameterTier) error {
	limit := standardValueLimit
	if tier == types.ParameterTierAdvanced {
		limit = advancedValueLimit
	}
	if value == "" || len(value) > limit {
		return invalid("Parameter values of this tier have 1 to %d characters.", limit)
	}
	_, afterOpening, _ := strings.Cut(value, "{{")
	if strings.Contains(afterOpening, "}}") {
		return invalid(`Parameter value can't nest another parameter. Do not use "{{}}" in the value.`)
	}
	return nil
}

// checkPut judges a write, given the type and tier that the parameter would have.
func checkPut(in *sdk.PutParameterInput, next types.ParameterHistory, exists bool) error {
	if err := checkName(aws.ToString(in.Name)); err != nil {
		return err
	}
	if err := checkValue(aws.ToString(in.Value), next.Tier); err != nil {
		return err
	}
	overwrite := aws.ToBool(in.Overwrite)
	switch {
	case len(in.Tags) > 0 && overwrite:
		return invalid("Invalid request: tags and overwrite can't be used together.")
	case exists && !overwrite:
		return core.BadRequest("ParameterAlreadyExists",
			"The parameter already exists. To overwrite this value, set the overwrite option in the request to true.")
	case next.Type == "":
		return invalid("A parameter type is required when you create a parameter.")
	case in.Type != "" && in.Type != next.Type:
		return core.BadRequest("HierarchyTypeMismatchException", "The parameter's type can't be changed.")
	}
	return nil
}

func asksForAdvancedTier(in *sdk.PutParameterInput) bool {
	if in.Tier == types.ParameterTierIntelligentTiering {
		return len(aws.ToString(in.Value)) > standardValueLimit
	}
	return in.Tier == types.ParameterTierAdvanced
}

func (s *Service) putParameter(req *core.Request, in *sdk.PutParameterInput) (*sdk.PutParameterOutput, error) {
	history := s.regions.In(req.Region)
	versions := history.Latest()[aws.ToString(in.Name)]
	exists := len(versions) > 0
	next := types.ParameterHistory{Type: in.Type, Tier: types.ParameterTierStandard}
	if exists {
		next = versions[len(versions)-1]
	}
	if asksForAdvancedTier(in) {
		next.Tier = types.ParameterTierAdvanced
	}
	if err := checkPut(in, next, exists); err != nil {
		return nil, err
	}
	next.Name = in.Name
	next.Value = in.Value
	next.Version++
	next.LastModifiedDate = &req.Now
	kept := slices.Clone(versions[max(0, len(versions)-versionsKept+1):])
	history.Write(req, core.With(history.Latest(), *in.Name, append(kept, next)))
	return &sdk.PutParameterOutput{Version: next.Version, Tier: next.Tier}, nil
}

func newestVersion(req *core.Request, versions []types.ParameterHistory) types.Parameter {
	newest := versions[len(versions)-1]
	return types.Parameter{
		ARN:              new(parameterARN(req, *newest.Name)),
		Name:             newest.Name,
		Value:            newest.Value,
		Type:             newest.Type,
		Version:          newest.Version,
		LastModifiedDate: newest.LastModifiedDate,
	}
}

func (s *Service) getParameter(req *core.Request, in *sdk.GetParameterInput) (*sdk.GetParameterOutput, error) {
	versions := s.regions.In(req.Region).Read(req)[aws.ToString(in.Name)]
	if versions == nil {
		return nil, notFound()
	}
	return &sdk.GetParameterOutput{Parameter: new(newestVersion(req, versions))}, nil
}

func (s *Service) getParameterHistory(
	req *core.Request, in *sdk.GetParameterHistoryInput,
) (*sdk.GetParameterHistoryOutput, error) {
	versions := s.regions.In(req.Region).Read(req)[aws.ToString(in.Name)]
	if versions == nil {
		return nil, notFound()
	}
	page, next, err := core.Page(req, versions, in.NextToken, in.MaxResults, historyPages)
	return &sdk.GetParameterHistoryOutput{Parameters: page, NextToken: next}, err
}

func (s *Service) getParametersByPath(
	req *core.Request, in *sdk.GetParametersByPathInput,
) (*sdk.GetParametersByPathOutput, error) {
	visible := s.regions.In(req.Region).Read(req)
	prefix := strings.TrimSuffix(aws.ToString(in.Path), "/") + "/"
	var found []types.Parameter
	for _, name := range core.SortedKeys(visible) {
		rest, below := strings.CutPrefix(name, prefix)
		nested := strings.Contains(rest, "/")
		if below && (!nested || aws.ToBool(in.Recursive)) {
			found = append(found, newestVersion(req, visible[name]))
		}
	}
	page, next, err := core.Page(req, found, in.NextToken, in.MaxResults, pathPages)
	return &sdk.GetParametersByPathOutput{Parameters: page, NextToken: next}, err
}

func (s *Service) deleteParameter(req *core.Request, in *sdk.DeleteParameterInput) (*sdk.DeleteParameterOutput, error) {
	history := s.regions.In(req.Region)
	if history.Latest()[aws.ToString(in.Name)] == nil {
		return nil, notFound()
	}
	history.Write(req, core.Without(history.Latest(), *in.Name))
	return &sdk.DeleteParameterOutput{}, nil
}
