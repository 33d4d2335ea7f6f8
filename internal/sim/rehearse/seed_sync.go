package rehearse

import (
	"cmp"
	"context"
	"fmt"
	"path"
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
	}
	for _, name := range properties.Get("WaitForStacks").Texts() {
		s.addAwaitedStack(strings.TrimSpace(name))
	}
	s.addSourceTemplate(properties)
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
	s.PutStack(s.region, name, "CREATE_COMPLETE")
	s.note("the stack %s is taken to exist", name)
}

// addSourceTemplate puts a template in an S3 source. It replaces its own earlier stand-in, and no other object.
func (s *seeder) addSourceTemplate(properties template.Value) {
	bucket := trimmed(properties, "Source", "S3", "Bucket")
	if bucket == "" {
		return
	}
	prefix := trimmed(properties, "Source", "S3", "Prefix")
	object := path.Join(bucket, prefix, cmp.Or(trimmed(properties, "TemplatePath"), "template.yaml"))

	s.seeding.Lock()
	defer s.seeding.Unlock()
	if s.HasObject(object) && !s.standInObjects[object] {
		return
	}
	s.standInObjects[object] = true
	body := s.SyncedTemplate
	if body == nil {
		body = standInTemplate(properties)
		s.note("synced templates are made up, with the parameters and outputs that the resources name")
	}
	s.PutObject(object, body)
}

// standInLayout takes the parameters' declarations, references to them, and the outputs.
const standInLayout = `Parameters: {%s}
Resources: {StandIn: {Type: AWS::CloudFormation::WaitConditionHandle, Metadata: {Uses: [%s]}}}
Outputs: {%s}
`

// standInTemplate has the parameters and the outputs that a Custom::StackSync names.
func standInTemplate(properties template.Value) []byte {
	parameters := properties.Get("Parameters")
	names := slices.Clone(parameters.Keys)
	for _, item := range parameters.Items {
		key := item.Get("ParameterKey").Text
		if key != "" {
			names = append(names, key)
		}
	}
	var declarations, references, outputs strings.Builder
	for _, name := range names {
		fmt.Fprintf(&declarations, "%q: {Type: String}, ", name)
		fmt.Fprintf(&references, "{Ref: %q}, ", name)
	}
	for _, name := range properties.Get("Outputs").Texts() {
		fmt.Fprintf(&outputs, "%q: {Value: %q}, ", strings.TrimSpace(name), "placeholder")
	}
	return fmt.Appendf(nil, standInLayout, &declarations, &references, &outputs)
}
