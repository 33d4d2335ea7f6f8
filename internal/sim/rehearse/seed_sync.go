package rehearse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/resource/stacksync"
)

// SyncBucket is the stacksync function's bucket in a Region of the sandbox.
func SyncBucket(region string) string { return "stackhand-sync-" + region }

const standInBucket = "stand-in-sources"

// withStandInSource has an S3 source take the place of Git or OCI, so that a
// rehearsal reaches no network. A source that is invalid is left to be refused.
func withStandInSource(resourceType string, properties template.Value, note Notef) template.Value {
	if resourceType != stacksync.Type.Name || !hasValidRemoteSource(properties) {
		return properties
	}
	note("Git and OCI sources are not reached; a bucket of the sandbox stands in for them")
	for _, source := range properties.Get("Source").Items {
		if secret := trimmed(source, "SecretArn"); secret != "" {
			note("the secret %s is not read", secret)
		}
	}
	digest := stored.HexDigest(string(properties.Get("Source").JSON()), 4)
	standIn, _ := template.ParseValue(fmt.Appendf(nil, "S3: {Bucket: %s, Prefix: p%s}", standInBucket, digest))
	return withProperty(properties, "Source", standIn)
}

func hasValidRemoteSource(properties template.Value) bool {
	source := properties.Get("Source")
	if source.Kind != template.Map || source.Get("S3").Kind != template.Absent {
		return false
	}
	faults := stacksync.Type.Validate(properties.JSON())
	return !slices.ContainsFunc(faults, func(f props.Fault) bool { return strings.HasPrefix(f.Path, "Source") })
}

// addSyncDependencies adds what the provider's template would for the stacksync function, and
// what a resource refers to.
func (s *seeder) addSyncDependencies(ctx context.Context, properties template.Value) {
	s.addSyncBucket(ctx)
	s.addServiceRole(ctx, trimmed(properties, "ServiceRoleArn"), "cloudformation.amazonaws.com")
	topic := trimmed(properties, "NotificationTopicArn")
	if topic != "" {
		s.PutTopic(topic)
		s.note("the topic %s is taken to exist", topic)
	}
	for _, name := range properties.Get("WaitForStacks").Texts() {
		s.addAwaitedStack(strings.TrimSpace(name))
	}
	parametersFrom := properties.Get("ParametersFrom")
	for i, parameter := range parametersFrom.Keys {
		s.addUpstreamOutput(parameter, parametersFrom.Items[i])
	}
	s.addSourceFiles(properties)
}

func (s *seeder) addSyncBucket(ctx context.Context) {
	bucket := SyncBucket(s.region)
	s.PutBucket(bucket)
	_, err := ssm.NewFromConfig(s.Config(s.region, "")).PutParameter(ctx, &ssm.PutParameterInput{
		Name:      new(stacksync.BucketParameter("stackhand")),
		Value:     &bucket,
		Type:      ssmtypes.ParameterTypeString,
		Overwrite: new(true),
	})
	s.keepError(err)
}

// expectSyncedStack notes that one of the rehearsal's own resources will make a stack.
func (s *seeder) expectSyncedStack(name string) {
	s.seeding.Lock()
	defer s.seeding.Unlock()
	s.syncedStacks[name] = true
}

func (s *seeder) addAwaitedStack(name string) {
	s.seeding.Lock()
	defer s.seeding.Unlock()
	exists := s.State()["stack "+name+" in "+s.region] != nil
	if exists || s.syncedStacks[name] || !props.StackName.Matches(name) {
		return
	}
	s.standInStacks[s.region+" "+name] = true
	s.PutStack(s.region, name, "CREATE_COMPLETE")
	s.note("the stack %s is taken to exist", name)
}

// expectOutputs notes the outputs that a ParametersFrom reads, for the made-up templates to have.
func (s *seeder) expectOutputs(parametersFrom template.Value) {
	s.seeding.Lock()
	defer s.seeding.Unlock()
	for _, from := range parametersFrom.Items {
		if output := trimmed(from, "Output"); output != "" {
			s.syncedOutputs[output] = true
		}
	}
}

// addUpstreamOutput gives a stand-in stack the output that a parameter comes from.
func (s *seeder) addUpstreamOutput(parameter string, from template.Value) {
	name := trimmed(from, "Stack")
	output := trimmed(from, "Output")
	s.addAwaitedStack(name)

	s.seeding.Lock()
	defer s.seeding.Unlock()
	if output == "" || !s.standInStacks[s.region+" "+name] {
		return
	}
	s.PutStackOutput(s.region, name, output, standInValue(s.syncedParameters().Get(parameter)))
	s.note("the output %s of the stack %s has a placeholder value", output, name)
}
