package sandbox

import (
	"time"

	cfntypes "github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/cloudformation"
	"github.com/stackhand/stackhand/internal/sim/sandbox/ecr"
	"github.com/stackhand/stackhand/internal/sim/sandbox/s3"
)

// Package is how a handler package's registration goes. An object that holds
// anything else registers without trouble.
type Package = cloudformation.Package

// PutPackage stores a handler package at an s3:// address.
func (a *Account) PutPackage(address string, p Package) {
	a.core.Lock()
	defer a.core.Unlock()
	a.cloudFormation.PutPackage(address, p)
}

// PutStack makes a stack with no resources as someone else would, or sets the status of one that exists.
func (a *Account) PutStack(region, name string, status cfntypes.StackStatus) {
	a.core.Lock()
	defer a.core.Unlock()
	a.cloudFormation.PutStack(a.adminRequest(region), name, status)
}

// PutStackOutput sets an output of a stack that exists, as an update by someone else would.
func (a *Account) PutStackOutput(region, name, key, value string) {
	a.core.Lock()
	defer a.core.Unlock()
	a.cloudFormation.PutOutput(a.adminRequest(region), name, key, value)
}

// PlayStack sets the status of a stack whose requests a rehearsal or a test sends. With an
// empty status, CloudFormation knows nothing of it.
func (a *Account) PlayStack(id, status string) {
	a.core.Lock()
	defer a.core.Unlock()
	a.cloudFormation.Play(id, cfntypes.StackStatus(status))
}

// NestStack makes a played stack one that is nested in another.
func (a *Account) NestStack(id, rootID string) {
	a.core.Lock()
	defer a.core.Unlock()
	a.cloudFormation.Nest(id, rootID)
}

// PlayedResource is a resource of a played stack. With an empty Status it leaves the stack.
type PlayedResource struct{ LogicalID, Type, PhysicalID, Status string }

// PlayResource sets a resource of a played stack, as of now.
func (a *Account) PlayResource(stackID string, r PlayedResource) {
	a.core.Lock()
	defer a.core.Unlock()
	a.cloudFormation.PlayResource(stackID, cfntypes.StackResourceSummary{
		LogicalResourceId:    &r.LogicalID,
		ResourceType:         &r.Type,
		PhysicalResourceId:   &r.PhysicalID,
		ResourceStatus:       cfntypes.ResourceStatus(r.Status),
		LastUpdatedTimestamp: new(time.Now()),
	})
}

// PlayedContent is what a played stack was deployed from, and its outputs.
type PlayedContent = cloudformation.PlayedContent

// PlayContent sets the template, parameters and outputs of a played stack.
func (a *Account) PlayContent(stackID string, content PlayedContent) {
	a.core.Lock()
	defer a.core.Unlock()
	a.cloudFormation.PlayContent(stackID, content)
}

// Export returns the value that a played stack in a Region exports under a name.
func (a *Account) Export(region, name string) (value string, found bool) {
	a.core.Lock()
	defer a.core.Unlock()
	for _, export := range a.cloudFormation.Exports(region) {
		if *export.Name == name {
			return *export.Value, true
		}
	}
	return "", false
}

// PlayedStatus is what PlayStack last set.
func (a *Account) PlayedStatus(id string) string {
	a.core.Lock()
	defer a.core.Unlock()
	return string(a.cloudFormation.PlayedStatus(id))
}

// PutBucket makes a bucket that answers in every Region.
func (a *Account) PutBucket(name string) { a.PutBucketIn("", name) }

// PutBucketIn makes a bucket that redirects the callers in other Regions.
func (a *Account) PutBucketIn(region, name string) {
	a.core.Lock()
	defer a.core.Unlock()
	a.s3.PutBucket(region, name)
}

// PutObject stores an object at bucket/key, and makes the bucket if need be.
func (a *Account) PutObject(path string, body []byte) {
	a.core.Lock()
	defer a.core.Unlock()
	a.s3.Put(path, body)
}

// Object returns the object at bucket/key.
func (a *Account) Object(path string) ([]byte, bool) {
	a.core.Lock()
	defer a.core.Unlock()
	return a.s3.Object(path)
}

// ObjectTags are the tags of the object at bucket/key.
func (a *Account) ObjectTags(path string) map[string]string {
	a.core.Lock()
	defer a.core.Unlock()
	return a.s3.Tags(path)
}

// HasObject reports whether there is an object at bucket/key or, with an empty key, that bucket.
func (a *Account) HasObject(path string) bool {
	_, found := a.Object(path)
	return found
}

// ObjectPath is the bucket/key of an s3:// or https:// address, or empty.
func ObjectPath(address string) string { return s3.ObjectPath(address) }

// PutSecret makes or changes a secret, and returns its ARN.
func (a *Account) PutSecret(region, name, value string) string {
	a.core.Lock()
	defer a.core.Unlock()
	return a.secrets.Put(a.adminRequest(region), name, value)
}

// PutTopic makes a topic, unless it exists.
func (a *Account) PutTopic(arn string) {
	a.core.Lock()
	defer a.core.Unlock()
	a.sns.PutTopic(arn)
}

// Messages returns what has been published to a topic.
func (a *Account) Messages(arn string) []string {
	a.core.Lock()
	defer a.core.Unlock()
	return a.sns.Messages(arn)
}

// ECRPassword is what ECR gives the user AWS in a Region.
func ECRPassword(region string) string { return ecr.Password(region) }
