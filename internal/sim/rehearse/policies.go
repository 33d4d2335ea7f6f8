package rehearse

import (
	"fmt"
	"maps"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/stackhand/stackhand"
	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// unconfined opens the lists that are empty by default, so that any template can be rehearsed.
var unconfined = map[string]string{"AssumableRoleArns": "*", "PassableRoleArns": "*", "SourceSecretArns": "*"}

var providerTemplate = sync.OnceValues(func() (*template.Template, error) {
	return template.Parse(stackhand.Template)
})

// policyCache holds the results of Policies, by the stack and the parameters that they depend on.
var policyCache sync.Map

// Policies renders each role's policies in template.yaml, by the role's name.
func (w *World) Policies(region string) (map[string]sandbox.Policy, error) {
	parameters := maps.Clone(unconfined)
	maps.Copy(parameters, w.Parameters)
	stack, _ := arn.Parse(w.ARN("cloudformation", region, "stack/stackhand/id"))

	key := fmt.Sprint(stack, parameters)
	if cached, found := policyCache.Load(key); found {
		return cached.(map[string]sandbox.Policy), nil
	}
	policies, err := renderPolicies(stack, parameters)
	if err != nil {
		return nil, fmt.Errorf("the provider's template: %w", err)
	}
	policyCache.Store(key, policies)
	return policies, nil
}

func renderPolicies(stack arn.ARN, parameters map[string]string) (map[string]sandbox.Policy, error) {
	t, err := providerTemplate()
	if err != nil {
		return nil, err
	}
	scope := template.Scope{Template: t, Stack: stack, Parameters: parameters}
	scope.Attribute = func(r template.Resource, attribute string) (template.Value, error) {
		return installedAttribute(scope, r, attribute)
	}
	documentsByRole, err := policyDocuments(scope)
	if err != nil {
		return nil, err
	}
	policies := map[string]sandbox.Policy{}
	for role, documents := range documentsByRole {
		policies[role], err = sandbox.ParsePolicy(documents...)
		if err != nil {
			return nil, err
		}
	}
	return policies, nil
}

// installedAttribute is what CloudFormation would give for the resources that the policies refer to.
func installedAttribute(scope template.Scope, r template.Resource, attribute string) (template.Value, error) {
	switch r.Type {
	case "AWS::IAM::Role":
		return scope.Resolve(r.Body.Get("Properties", "RoleName"))
	case "AWS::S3::Bucket":
		bucket := SyncBucket(scope.Stack.Region)
		if r.LogicalID == "RecordBucket" {
			bucket = RecordBucket(scope.Stack.Region)
		}
		if attribute == "Arn" {
			bucket = arn.ARN{Partition: scope.Stack.Partition, Service: "s3", Resource: bucket}.String()
		}
		return template.Value{Kind: template.Scalar, Text: bucket}, nil
	case "AWS::Logs::LogGroup":
		value, err := scope.Resolve(r.Body.Get("Properties", "LogGroupName"))
		if attribute == "Arn" {
			group := scope.Stack
			group.Service = "logs"
			group.Resource = "log-group:" + value.Text + ":*"
			value.Text = group.String()
		}
		return value, err
	}
	return template.Value{}, nil
}

// policyDocuments gathers the inline policies of each role, by the role's name.
func policyDocuments(scope template.Scope) (map[string][][]byte, error) {
	documents := map[string][][]byte{}
	for _, r := range scope.Template.Resources {
		wanted, err := scope.Condition(r.Body.Get("Condition"))
		if err != nil {
			return nil, err
		}
		holdsPolicies := r.Type == "AWS::IAM::Role" || r.Type == "AWS::IAM::Policy"
		if !wanted || !holdsPolicies {
			continue
		}
		properties, err := scope.Resolve(r.Body.Get("Properties"))
		if err != nil {
			return nil, err
		}
		for _, inline := range properties.Get("Policies").Items {
			role := properties.Get("RoleName").Text
			documents[role] = append(documents[role], inline.Get("PolicyDocument").JSON())
		}
		for _, role := range properties.Get("Roles").Texts() {
			documents[role] = append(documents[role], properties.Get("PolicyDocument").JSON())
		}
	}
	return documents, nil
}
