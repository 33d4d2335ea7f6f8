package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/plan"
)

// The types that diff knows more of than their requests tell.
const (
	roleType        = "Custom::IamRole"
	policyType      = "Custom::IamManagedPolicy"
	attachmentsType = "Custom::IamPolicyAttachments"
	mappingType     = "Custom::AwsAuthMapping"
	migrationType   = "Custom::AccessEntryMigration"
	syncType        = "Custom::StackSync"
	awsRoleType     = "AWS::IAM::Role"
	awsClusterType  = "AWS::EKS::Cluster"
)

// identifyingProperties are those whose change replaces a resource, for the types that
// Stackhand's resources mostly refer to. The first is the name, which Ref gives.
var identifyingProperties = map[string][]string{
	awsRoleType:       {"RoleName", "Path"},
	"AWS::IAM::User":  {"UserName", "Path"},
	"AWS::S3::Bucket": {"BucketName"},
	awsClusterType:    {"Name", "RoleArn", "KubernetesNetworkConfig", "EncryptionConfig"},
}

// outcome is what references to a resource give once it is deployed. An empty name stands for Ref.
type outcome struct {
	// untouched says that all of them stay as they are, and kept lists those that do otherwise.
	untouched bool
	kept      []string
	known     map[string]string
}

func scalar(text string) template.Value {
	return template.Value{Kind: template.Scalar, Text: text, Guessed: standInWord.MatchString(text)}
}

// presentAttribute is the Attribute of the scope of the deployed template.
func (d *deployment) presentAttribute(r template.Resource, name string) (template.Value, error) {
	physicalID := d.stack.Resources[r.LogicalID].PhysicalID
	if name == "" && physicalID != "" {
		return scalar(physicalID), nil
	}
	if declaration := d.stack.records[r.LogicalID]; declaration != nil {
		if value, found := declaration.Attributes[name]; found {
			return scalar(value), nil
		}
	}
	if name == "Arn" && physicalID != "" {
		path, err := d.present.Resolve(r.Body.Get("Properties", "Path"))
		if arn := d.arnOf(r.Type, path.Text, physicalID); arn != "" && err == nil {
			return scalar(arn), nil
		}
	}
	return scalar(standIn(unread, r.LogicalID+"."+name)), nil
}

// nextAttribute is the Attribute of the scope of the new template.
func (d *deployment) nextAttribute(r template.Resource, name string) (template.Value, error) {
	o, deployed := d.outcomes[r.LogicalID]
	if !deployed {
		return template.Value{}, fmt.Errorf("%s is referred to, but its condition is false", r.LogicalID)
	}
	if o.untouched || slices.Contains(o.kept, name) {
		present, _ := d.stack.template.Resource(r.LogicalID)
		return d.presentAttribute(present, name)
	}
	return scalar(cmp.Or(o.known[name], standIn(unknown, r.LogicalID+"."+name))), nil
}

func (d *deployment) importValue(name string) (template.Value, error) {
	export, found := d.install.exports[name]
	if !found {
		return template.Value{}, fmt.Errorf("no export is named %s", name)
	}
	return scalar(*export.Value), nil
}

// arnOf is empty unless the ARN follows from the resource's Ref.
func (d *deployment) arnOf(resourceType, path, ref string) string {
	switch resourceType {
	case roleType, awsRoleType:
		return d.install.iamARN("role", path, ref)
	case "AWS::IAM::User":
		return d.install.iamARN("user", path, ref)
	case "AWS::S3::Bucket":
		return "arn:" + d.install.Partition + ":s3:::" + ref
	case policyType:
		return ref
	}
	return ""
}

// newOutcome is that of a resource which is made under a name. The name is empty if it is not known.
func (d *deployment) newOutcome(r template.Resource, properties template.Value, ref string) outcome {
	ref = cmp.Or(ref, standIn(unknown, r.LogicalID+"."))
	return outcome{known: map[string]string{"": ref, "Arn": d.arnOf(r.Type, properties.Get("Path").Text, ref)}}
}

// outcomeOfOther is that of a resource which is not Stackhand's. Any change may replace one of an unfamiliar type.
func (d *deployment) outcomeOfOther(r template.Resource, present, next template.Value) outcome {
	existed := d.stack.Has(r.LogicalID)
	if existed && equal(present, next) {
		return outcome{untouched: true}
	}
	identifying, familiar := identifyingProperties[r.Type]
	if !familiar {
		return outcome{}
	}
	changes := func(property string) bool { return !equal(present.Get(property), next.Get(property)) }
	if existed && !slices.ContainsFunc(identifying, changes) {
		return outcome{untouched: true}
	}
	return d.newOutcome(r, next, next.Get(identifying[0]).Text)
}

// outcomeOf is that of a Create or an Update that has been previewed.
func (d *deployment) outcomeOf(r *request) outcome {
	inPlace := r.kind == plan.Update && !r.forecast.Replaces
	changes := plan.Visible(r.forecast.Changes)
	isIAM := r.resource.Type == roleType || r.resource.Type == policyType
	comesOrGoes := func(c plan.Change) bool { return c.Field == "" }
	switch {
	case r.forecast.Target == "" && inPlace && len(changes) == 0 && r.forecast.Err == nil:
		return outcome{kept: []string{""}}
	case r.forecast.Target == "": // its id is not one that its properties lead to
		return outcome{}
	case !inPlace:
		return d.newOutcome(r.resource, r.next, r.forecast.PhysicalID)
	case isIAM && len(changes) == 0:
		return outcome{untouched: true}
	case isIAM && !slices.ContainsFunc(changes, comesOrGoes):
		return outcome{kept: []string{"", "Arn", "RoleId", "PolicyArn"}}
	}
	return outcome{kept: []string{"", "Arn"}}
}

// equal ignores the order of a map's members, as CloudFormation does.
func equal(a, b template.Value) bool {
	if a.Kind != b.Kind || len(a.Items) != len(b.Items) {
		return false
	}
	if a.Kind != template.Map && a.Kind != template.List {
		return a.Text == b.Text
	}
	for i, item := range a.Items {
		other := b.Items[i]
		if a.Kind == template.Map {
			other = b.Get(a.Keys[i])
		}
		if !equal(item, other) {
			return false
		}
	}
	return true
}

// retains reads a DeletionPolicy or an UpdateReplacePolicy.
func retains(scope template.Scope, r template.Resource, policy string) bool {
	value, _ := scope.Resolve(r.Body.Get(policy)) // CloudFormation refuses one that does not resolve
	return strings.HasPrefix(value.Text, "Retain")
}
