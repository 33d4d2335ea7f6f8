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
func withStandInSource(resourceType string, p template.Value, note func(string, ...any)) template.Value {
	source := p.Get("Source")
	if resourceType != stacksync.Type.Name || source.Kind != template.Map || source.Get("S3").Kind != template.Absent ||
		slices.ContainsFunc(stacksync.Type.Validate(p.JSON()), func(f props.Fault) bool { return strings.HasPrefix(f.Path, "Source") }) {
		return p
	}
	note("Git and OCI sources are not reached; a bucket of the sandbox stands in for them")
	standIn, _ := template.ParseValue(fmt.Appendf(nil, "S3: {Bucket: %s, Prefix: p%s}", standInBucket, stored.HexDigest(string(source.JSON()), 4)))
	p.Items = slices.Clone(p.Items)
	p.Items[slices.Index(p.Keys, "Source")] = standIn
	return p
}

// stackSync adds what the provider's template would for the stacksync function, and what a resource refers to.
func (f *furnisher) stackSync(ctx context.Context, p template.Value) {
	f.PutBucket(SyncBucket(f.region))
	_, err := ssm.NewFromConfig(f.Config(f.region, "")).PutParameter(ctx, &ssm.PutParameterInput{
		Name: new(stacksync.BucketParameter("stackhand")), Value: new(SyncBucket(f.region)), Type: ssmtypes.ParameterTypeString, Overwrite: new(true),
	})
	f.err = cmp.Or(f.err, err)
	f.role(ctx, p.Get("ServiceRoleArn").Text, "cloudformation.amazonaws.com")
	if topic := strings.TrimSpace(p.Get("NotificationTopicArn").Text); topic != "" {
		f.PutTopic(topic)
	}
	for _, name := range p.Get("WaitForStacks").Texts() {
		if name = strings.TrimSpace(name); props.StackName.Matches(name) && f.State()["stack "+name+" in "+f.region] == nil && !f.synced(name) {
			f.PutStack(f.region, name, "CREATE_COMPLETE")
			f.note("the stack %s is taken to exist", name)
		}
	}

	bucket := strings.TrimSpace(p.Get("Source", "S3", "Bucket").Text)
	if bucket == "" {
		return
	}
	object := path.Join(bucket, strings.TrimSpace(p.Get("Source", "S3", "Prefix").Text), cmp.Or(strings.TrimSpace(p.Get("TemplatePath").Text), "template.yaml"))
	f.furnishing.Lock()
	defer f.furnishing.Unlock()
	if f.HasObject(object) && !slices.Contains(f.standIns, object) {
		return
	}
	body := f.SyncedTemplate
	if f.standIns = append(f.standIns, object); body == nil {
		body = standInTemplate(p)
		f.note("synced templates are made up, with the parameters and outputs that the resources name")
	}
	f.PutObject(object, body)
}

// synced reports whether one of the rehearsal's own resources makes a stack.
func (f *furnisher) synced(name string) bool {
	f.furnishing.Lock()
	defer f.furnishing.Unlock()
	return slices.Contains(f.standIns, "stack "+name)
}

func standInTemplate(p template.Value) []byte {
	parameters := p.Get("Parameters")
	names := slices.Clone(parameters.Keys)
	for _, item := range parameters.Items {
		if key := item.Get("ParameterKey").Text; key != "" {
			names = append(names, key)
		}
	}
	var declared, used, outputs strings.Builder
	for _, name := range names {
		fmt.Fprintf(&declared, "%q: {Type: String}, ", name)
		fmt.Fprintf(&used, "{Ref: %q}, ", name)
	}
	for _, name := range p.Get("Outputs").Texts() {
		fmt.Fprintf(&outputs, "%q: {Value: %q}, ", strings.TrimSpace(name), "placeholder")
	}
	return fmt.Appendf(nil, "Parameters: {%s}\nResources: {StandIn: {Type: AWS::CloudFormation::WaitConditionHandle, Metadata: {Uses: [%s]}}}\nOutputs: {%s}\n", &declared, &used, &outputs)
}
