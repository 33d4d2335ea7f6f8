package cloudformation

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

const maxConfigurationBytes = 204800

var registryPages = core.PageSizes{Default: 10, Max: 100}

// registry holds one Region's private types.
type registry struct {
	types         []*registryType
	registrations []*registration
}

type registryType struct {
	name           string
	arn            string
	kind           types.RegistryType
	versions       []*registration // those that completed, oldest first
	lastVersion    int             // numbers rise and are never reused
	defaultVersion *registration   // nil when no version is live
	configuration  string
}

func registryError(format string, args ...any) error {
	return core.BadRequest("CFNRegistryException", format, args...)
}

func typeNotFound(name string) error {
	return core.Refuse(http.StatusNotFound, "TypeNotFoundException", "The type '%s' cannot be found.", name)
}

func (t *registryType) liveVersions() []*registration {
	return slices.DeleteFunc(slices.Clone(t.versions), func(v *registration) bool { return v.deprecated })
}

func (t *registryType) describe(state core.State, region string) {
	if t.defaultVersion == nil {
		return
	}
	input := t.defaultVersion.input
	traits := state.Add("type "+t.name+" in "+region, core.Traits{
		"default":  t.defaultVersion.id,
		"package":  *input.SchemaHandlerPackage,
		"versions": fmt.Sprint(len(t.liveVersions())),
		"role":     aws.ToString(input.ExecutionRoleArn),
		"log role": aws.ToString(core.Value(input.LoggingConfig).LogRoleArn),
	})
	if t.configuration != "" { // it may hold secrets
		traits["configuration"] = fmt.Sprintf("sha256:%.6x", sha256.Sum256([]byte(t.configuration)))
	}
}

// named finds a type, whether or not it is live.
func (r *registry) named(kind types.RegistryType, name string) *registryType {
	for _, t := range r.types {
		if t.kind == kind && t.name == name {
			return t
		}
	}
	return nil
}

// typeReference is how a request names a type or a version: by ARN, or by the other members.
type typeReference struct {
	arn       *string
	kind      types.RegistryType
	name      *string
	versionID *string
}

// findType finds a live type, or else the version that the reference names, even if that is deprecated.
func (s *Service) findType(region string, ref typeReference) (*registryType, *registration, error) {
	if ref.arn == nil && (ref.kind == "" || ref.name == nil) {
		return nil, nil, registryError("Either ARN or TypeName and Type must be specified.")
	}
	for _, t := range s.registries.In(region).types {
		wanted := aws.ToString(ref.arn)
		if t.kind == ref.kind && t.name == aws.ToString(ref.name) {
			wanted = strings.TrimSuffix(t.arn+"/"+aws.ToString(ref.versionID), "/")
		}
		if wanted == t.arn && t.defaultVersion != nil {
			return t, nil, nil
		}
		for _, version := range t.versions {
			if version.arn == wanted {
				return t, version, nil
			}
		}
	}
	return nil, nil, typeNotFound(aws.ToString(cmp.Or(ref.arn, ref.name)))
}

func (s *Service) describeType(req *core.Request, in *sdk.DescribeTypeInput) (*sdk.DescribeTypeOutput, error) {
	ref := typeReference{arn: in.Arn, kind: in.Type, name: in.TypeName, versionID: in.VersionId}
	t, version, err := s.findType(req.Region, ref)
	if err != nil {
		return nil, err
	}
	if version == nil {
		version = t.defaultVersion
	}
	out := &sdk.DescribeTypeOutput{
		Arn:              &version.arn,
		Type:             t.kind,
		TypeName:         &t.name,
		IsDefaultVersion: new(version == t.defaultVersion),
		TimeCreated:      &version.due,
		ExecutionRoleArn: version.input.ExecutionRoleArn,
		LoggingConfig:    version.input.LoggingConfig,
		DeprecatedStatus: types.DeprecatedStatusLive,
		Visibility:       types.VisibilityPrivate,
	}
	if version.deprecated {
		out.DeprecatedStatus = types.DeprecatedStatusDeprecated
	}
	if t.defaultVersion != nil {
		out.DefaultVersionId = &t.defaultVersion.id
	}
	return out, nil
}

// listTypeVersions answers newest first, since AWS promises no order. A missing type has no versions.
func (s *Service) listTypeVersions(
	req *core.Request, in *sdk.ListTypeVersionsInput,
) (*sdk.ListTypeVersionsOutput, error) {
	var summaries []types.TypeVersionSummary
	t, _, _ := s.findType(req.Region, typeReference{arn: in.Arn, kind: in.Type, name: in.TypeName})
	if t != nil {
		summaries = t.summarizeVersions()
	}
	page, next, err := core.Page(req, summaries, in.NextToken, in.MaxResults, registryPages)
	return &sdk.ListTypeVersionsOutput{TypeVersionSummaries: page, NextToken: next}, err
}

func (t *registryType) summarizeVersions() []types.TypeVersionSummary {
	var summaries []types.TypeVersionSummary
	for _, version := range slices.Backward(t.liveVersions()) {
		summaries = append(summaries, types.TypeVersionSummary{
			Arn:              &version.arn,
			VersionId:        &version.id,
			Type:             t.kind,
			TypeName:         &t.name,
			IsDefaultVersion: new(version == t.defaultVersion),
			TimeCreated:      &version.due,
		})
	}
	return summaries
}

func (s *Service) setTypeDefaultVersion(
	req *core.Request, in *sdk.SetTypeDefaultVersionInput,
) (*sdk.SetTypeDefaultVersionOutput, error) {
	ref := typeReference{arn: in.Arn, kind: in.Type, name: in.TypeName, versionID: in.VersionId}
	t, version, err := s.findType(req.Region, ref)
	switch {
	case err != nil:
		return nil, err
	case version == nil:
		return nil, registryError("A version must be specified.")
	case version.deprecated:
		return nil, typeNotFound(version.arn)
	}
	t.defaultVersion = version
	return &sdk.SetTypeDefaultVersionOutput{}, nil
}

func (s *Service) deregisterType(req *core.Request, in *sdk.DeregisterTypeInput) (*sdk.DeregisterTypeOutput, error) {
	ref := typeReference{arn: in.Arn, kind: in.Type, name: in.TypeName, versionID: in.VersionId}
	t, version, err := s.findType(req.Region, ref)
	if err != nil {
		return nil, err
	}
	if version == nil {
		return &sdk.DeregisterTypeOutput{}, t.deregister()
	}
	return &sdk.DeregisterTypeOutput{}, t.deregisterVersion(version)
}

func (t *registryType) deregister() error {
	if len(t.liveVersions()) > 1 {
		return registryError("This type has more than one active version. " +
			"Please deregister non-default active versions before attempting to deregister the type.")
	}
	t.defaultVersion.deprecated = true
	t.defaultVersion = nil
	t.configuration = ""
	return nil
}

func (t *registryType) deregisterVersion(version *registration) error {
	if version == t.defaultVersion {
		return registryError("Version '%s' is the default version and cannot be deregistered.", version.id)
	}
	if version.deprecated {
		return typeNotFound(version.arn)
	}
	version.deprecated = true
	return nil
}

func (s *Service) setTypeConfiguration(
	req *core.Request, in *sdk.SetTypeConfigurationInput,
) (*sdk.SetTypeConfigurationOutput, error) {
	ref := typeReference{arn: in.TypeArn, kind: types.RegistryType(in.Type), name: in.TypeName}
	t, version, err := s.findType(req.Region, ref)
	configuration := aws.ToString(in.Configuration)
	switch {
	case err != nil:
		return nil, err
	case version != nil:
		return nil, registryError("The type ARN must not include a version.")
	case t.kind == types.RegistryTypeModule:
		return nil, registryError("Modules have no configuration.")
	case t.kind == types.RegistryTypeResource && in.ConfigurationAlias == nil:
		return nil, registryError("ConfigurationAlias is required for resource types.")
	case !validConfiguration(t.kind, configuration):
		return nil, registryError("Model validation failed for %s", configuration)
	}
	t.configuration = configuration
	configurationARN := strings.Replace(t.arn, ":type/", ":type-configuration/", 1) + "/default"
	return &sdk.SetTypeConfigurationOutput{ConfigurationArn: &configurationARN}, nil
}

func validConfiguration(kind types.RegistryType, text string) bool {
	var parsed struct {
		CloudFormationConfiguration struct{ HookConfiguration json.RawMessage }
	}
	if len(text) > maxConfigurationBytes || json.Unmarshal([]byte(text), &parsed) != nil {
		return false
	}
	return kind != types.RegistryTypeHook || parsed.CloudFormationConfiguration.HookConfiguration != nil
}

func (s *Service) batchDescribeTypeConfigurations(
	req *core.Request, in *sdk.BatchDescribeTypeConfigurationsInput,
) (*sdk.BatchDescribeTypeConfigurationsOutput, error) {
	out := &sdk.BatchDescribeTypeConfigurationsOutput{}
	for _, id := range in.TypeConfigurationIdentifiers {
		ref := typeReference{arn: id.TypeArn, kind: types.RegistryType(id.Type), name: id.TypeName}
		t, _, err := s.findType(req.Region, ref)
		if err != nil || t.configuration == "" {
			message := fmt.Sprintf("No configuration for %s.", aws.ToString(cmp.Or(id.TypeArn, id.TypeName)))
			out.Errors = append(out.Errors, types.BatchDescribeTypeConfigurationsError{
				ErrorCode:                   new("TypeConfigurationNotFoundException"),
				ErrorMessage:                &message,
				TypeConfigurationIdentifier: &id,
			})
			continue
		}
		out.TypeConfigurations = append(out.TypeConfigurations, types.TypeConfigurationDetails{
			TypeArn:       &t.arn,
			TypeName:      &t.name,
			Alias:         new("default"),
			Configuration: new(t.configuration),
		})
	}
	return out, nil
}
