package sandbox

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

func init() {
	services["cloudformation"] = query{
		op((*call).registerType), op((*call).describeTypeRegistration), op((*call).listTypeRegistrations),
		op((*call).describeType), op((*call).listTypeVersions), op((*call).setTypeDefaultVersion),
		op((*call).deregisterType), op((*call).setTypeConfiguration), op((*call).batchDescribeTypeConfigurations),
		op((*call).createChangeSet), op((*call).describeChangeSet), op((*call).executeChangeSet), op((*call).deleteChangeSet),
		op((*call).describeStacks), op((*call).describeStackEvents), op((*call).continueUpdateRollback), op((*call).deleteStack),
		op((*call).describeEvents), op((*call).updateTerminationProtection),
	}
}

type registry struct {
	types         []*registryType
	registrations []*registration
}

type registryType struct {
	name, arn     string
	kind          types.RegistryType
	versions      []*registration // those that completed, oldest first
	made          int             // version numbers rise and are never reused
	current       *registration   // the default; nil when no version is live
	configuration string
}

func (t *registryType) live() []*registration {
	return slices.DeleteFunc(slices.Clone(t.versions), func(v *registration) bool { return v.deprecated })
}

func registryError(format string, args ...any) *Error {
	return refuse(http.StatusBadRequest, "CFNRegistryException", format, args...)
}

func typeNotFound(name string) *Error {
	return refuse(http.StatusNotFound, "TypeNotFoundException", "The type '%s' cannot be found.", name)
}

func (r *registry) named(kind types.RegistryType, name string) *registryType {
	for _, t := range r.types {
		if t.kind == kind && t.name == name {
			return t
		}
	}
	return nil
}

// lookUp finds a live type, and the version if the request names one.
func (r *registry) lookUp(arn *string, kind types.RegistryType, name, versionID *string) (*registryType, *registration, error) {
	if arn == nil && (kind == "" || name == nil) {
		return nil, nil, registryError("Either ARN or TypeName and Type must be specified.")
	}
	for _, t := range r.types {
		wanted := val(arn)
		if t.kind == kind && t.name == val(name) {
			wanted = strings.TrimSuffix(t.arn+"/"+val(versionID), "/")
		}
		if wanted == t.arn && t.current != nil {
			return t, nil, nil
		}
		if i := slices.IndexFunc(t.versions, func(v *registration) bool { return v.arn == wanted }); i >= 0 {
			return t, t.versions[i], nil
		}
	}
	return nil, nil, typeNotFound(val(cmp.Or(arn, name)))
}

func (c *call) describeType(in *cfn.DescribeTypeInput) (*cfn.DescribeTypeOutput, error) {
	t, v, err := c.in.registry.lookUp(in.Arn, in.Type, in.TypeName, in.VersionId)
	if err != nil {
		return nil, err
	}
	v = cmp.Or(v, t.current)
	out := &cfn.DescribeTypeOutput{
		Arn: &v.arn, Type: t.kind, TypeName: &t.name, IsDefaultVersion: new(v == t.current), TimeCreated: &v.due,
		ExecutionRoleArn: v.input.ExecutionRoleArn, LoggingConfig: v.input.LoggingConfig,
		DeprecatedStatus: types.DeprecatedStatusLive, Visibility: types.VisibilityPrivate,
	}
	if v.deprecated {
		out.DeprecatedStatus = types.DeprecatedStatusDeprecated
	}
	if t.current != nil {
		out.DefaultVersionId = &t.current.id
	}
	return out, nil
}

// listTypeVersions answers newest first, since AWS promises no order.
func (c *call) listTypeVersions(in *cfn.ListTypeVersionsInput) (*cfn.ListTypeVersionsOutput, error) {
	var summaries []types.TypeVersionSummary
	if t, _, err := c.in.registry.lookUp(in.Arn, in.Type, in.TypeName, nil); err == nil {
		for _, v := range slices.Backward(t.live()) {
			summaries = append(summaries, types.TypeVersionSummary{
				Arn: &v.arn, VersionId: &v.id, Type: t.kind, TypeName: &t.name, IsDefaultVersion: new(v == t.current), TimeCreated: &v.due,
			})
		}
	}
	items, next, err := page(c, summaries, in.NextToken, in.MaxResults, 10, 100)
	return &cfn.ListTypeVersionsOutput{TypeVersionSummaries: items, NextToken: next}, err
}

func (c *call) setTypeDefaultVersion(in *cfn.SetTypeDefaultVersionInput) (*cfn.SetTypeDefaultVersionOutput, error) {
	t, v, err := c.in.registry.lookUp(in.Arn, in.Type, in.TypeName, in.VersionId)
	switch {
	case err != nil:
		return nil, err
	case v == nil:
		return nil, registryError("A version must be specified.")
	case v.deprecated:
		return nil, typeNotFound(v.arn)
	}
	t.current = v
	return &cfn.SetTypeDefaultVersionOutput{}, nil
}

func (c *call) deregisterType(in *cfn.DeregisterTypeInput) (*cfn.DeregisterTypeOutput, error) {
	t, v, err := c.in.registry.lookUp(in.Arn, in.Type, in.TypeName, in.VersionId)
	switch {
	case err != nil:
		return nil, err
	case v == nil && len(t.live()) > 1:
		return nil, registryError("This type has more than one active version. Please deregister non-default active versions before attempting to deregister the type.")
	case v == nil:
		t.current.deprecated, t.current, t.configuration = true, nil, ""
	case v == t.current:
		return nil, registryError("Version '%s' is the default version and cannot be deregistered.", v.id)
	case v.deprecated:
		return nil, typeNotFound(v.arn)
	default:
		v.deprecated = true
	}
	return &cfn.DeregisterTypeOutput{}, nil
}

func (c *call) setTypeConfiguration(in *cfn.SetTypeConfigurationInput) (*cfn.SetTypeConfigurationOutput, error) {
	t, v, err := c.in.registry.lookUp(in.TypeArn, types.RegistryType(in.Type), in.TypeName, nil)
	if err != nil {
		return nil, err
	}
	text := val(in.Configuration)
	var hook struct {
		CloudFormationConfiguration struct{ HookConfiguration json.RawMessage }
	}
	switch {
	case v != nil:
		return nil, registryError("The type ARN must not include a version.")
	case t.kind == types.RegistryTypeModule:
		return nil, registryError("Modules have no configuration.")
	case t.kind == types.RegistryTypeResource && in.ConfigurationAlias == nil:
		return nil, registryError("ConfigurationAlias is required for resource types.")
	case len(text) > 204800 || json.Unmarshal([]byte(text), &hook) != nil,
		t.kind == types.RegistryTypeHook && hook.CloudFormationConfiguration.HookConfiguration == nil:
		return nil, registryError("Model validation failed for %s", text)
	}
	t.configuration = text
	return &cfn.SetTypeConfigurationOutput{ConfigurationArn: new(strings.Replace(t.arn, ":type/", ":type-configuration/", 1) + "/default")}, nil
}

func (c *call) batchDescribeTypeConfigurations(in *cfn.BatchDescribeTypeConfigurationsInput) (*cfn.BatchDescribeTypeConfigurationsOutput, error) {
	out := &cfn.BatchDescribeTypeConfigurationsOutput{}
	for _, id := range in.TypeConfigurationIdentifiers {
		t, _, err := c.in.registry.lookUp(id.TypeArn, types.RegistryType(id.Type), id.TypeName, nil)
		if err != nil || t.configuration == "" {
			out.Errors = append(out.Errors, types.BatchDescribeTypeConfigurationsError{
				ErrorCode: new("TypeConfigurationNotFoundException"), TypeConfigurationIdentifier: &id,
				ErrorMessage: new(fmt.Sprintf("No configuration for %s.", val(cmp.Or(id.TypeArn, id.TypeName)))),
			})
			continue
		}
		out.TypeConfigurations = append(out.TypeConfigurations, types.TypeConfigurationDetails{
			TypeArn: &t.arn, TypeName: &t.name, Alias: new("default"), Configuration: new(t.configuration),
		})
	}
	return out, nil
}
