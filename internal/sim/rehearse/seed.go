package rehearse

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// Notef is told of something that a rehearsal had to make up.
type Notef = func(format string, args ...any)

// NoNotes is the Notef of a caller that shows none.
func NoNotes(string, ...any) {}

// seeder puts stand-ins into the account for what a resource expects to find there.
// It carries on past a failure, and keeps the first one in err.
type seeder struct {
	*World
	region string
	iam    *iam.Client
	note   Notef
	err    error
	// withEntries are the clusters that need access entries.
	withEntries []string
	// makers are those of entityMakers, and needs has the ones whose roles and policies were asked for.
	makers map[string]string
	needs  []string
}

func (w *World) newSeeder(region string, note Notef) *seeder {
	return &seeder{World: w, region: region, iam: iam.NewFromConfig(w.Config(region, "")), note: note}
}

func (s *seeder) keepError(err error) {
	if s.err == nil {
		s.err = err
	}
}

// trimmed is the text at a path of the properties, as the functions' decoders read it.
func trimmed(properties template.Value, path ...string) string {
	return strings.TrimSpace(properties.Get(path...).Text)
}

// SeedDependencies adds stand-ins for whatever a resource's properties refer to and the
// account lacks, so that a template written for a real account can be rehearsed.
// It tells note of each.
func (w *World) SeedDependencies(
	ctx context.Context, region, resourceType string, properties template.Value, note Notef,
) error {
	return w.newSeeder(region, note).addDependencies(ctx, resourceType, properties)
}

func (s *seeder) addDependencies(ctx context.Context, resourceType string, properties template.Value) error {
	for _, name := range properties.Get("ClusterName").Texts() {
		name = strings.TrimSpace(name)
		s.expectEntries(name, properties)
		s.addCluster(ctx, name, trimmed(properties, "AssumeRoleArn"))
		s.addAccessPolicies(name, properties)
	}
	s.addPolicy(ctx, trimmed(properties, "PermissionsBoundary"))
	switch resourceType {
	case "Custom::RegisterType":
		s.addRegistryDependencies(ctx, properties)
	case "Custom::AwsAuthMapping":
		s.addMappedPrincipals(ctx, properties.Get("Mappings"))
	case "Custom::StackSync", "Sync":
		s.addSyncDependencies(ctx, properties)
	case "Custom::IamPolicyAttachments":
		s.addServiceRole(ctx, trimmed(properties, "RoleName"), anyService)
	case "Custom::IamRole":
		s.addTrustedRoles(ctx, properties.Get("AssumeRolePolicyDocument"))
	}
	for _, policy := range properties.Get("ManagedPolicyArns").Texts() {
		s.addPolicy(ctx, policy)
	}
	return s.err
}

func (s *seeder) addRegistryDependencies(ctx context.Context, properties template.Value) {
	handlerPackage := sandbox.ObjectPath(trimmed(properties, "SchemaHandlerPackage"))
	if handlerPackage != "" && !s.HasObject(handlerPackage) {
		s.PutObject(handlerPackage, nil)
		s.note("handler packages are taken to exist and be valid")
	}
	for _, property := range []string{"ExecutionRoleArn", "LogRoleArn"} {
		s.addServiceRole(ctx, trimmed(properties, property),
			"resources.cloudformation.amazonaws.com", "hooks.cloudformation.amazonaws.com")
	}
}

// seedAhead reads a stack's templates before it starts. It adds the clusters, so that
// what they hold does not show among the stack's changes, and notes which stacks
// the templates sync, so that none of those gets a stand-in.
func (s *Stack) seedAhead(ctx context.Context, steps []Step) {
	// Errors are passed over here, since the deployment meets and reports them.
	seeds := s.World.newSeeder(s.Region, s.note)
	var clusters []string
	for _, step := range steps {
		scope := s.scope(step.Template, nil)
		scope.Parameters = step.Parameters
		scope.Noted = nil
		scope, err := scope.Expanded()
		if err != nil {
			continue
		}
		for _, r := range foresee(scope) {
			clusterName := trimmed(r.properties, "ClusterName")
			clusters = append(clusters, clusterName)
			seeds.expectEntries(clusterName, r.properties)
			seeds.expectSyncedStack(trimmed(r.properties, "StackName"))
			seeds.expectOutputs(r.properties.Get("ParametersFrom"))
		}
	}
	for _, name := range clusters {
		seeds.addCluster(ctx, name, "")
	}
	seeds.addPolicy(ctx, s.World.Parameters["PermissionsBoundaryName"])
}
