package rehearse

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/stackhand/stackhand"
	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// unconfined opens the lists that are empty by default, so that any template can be rehearsed.
var unconfined = map[string]string{"AssumableRoleArns": "*", "PassableRoleArns": "*", "SourceSecretArns": "*"}

var (
	providerTemplate = sync.OnceValues(func() (*template.Template, error) { return template.Parse(stackhand.Template) })
	rendered         sync.Map // the policies, by all that they depend on
)

// Policies renders each role's policies in template.yaml, by the role's name.
func (w *World) Policies(region string) (map[string]sandbox.Policy, error) {
	parameters := maps.Clone(unconfined)
	maps.Copy(parameters, w.Parameters)
	stack, _ := arn.Parse(w.ARN("cloudformation", region, "stack/stackhand/id"))
	key := fmt.Sprint(stack, parameters)
	if policies, done := rendered.Load(key); done {
		return policies.(map[string]sandbox.Policy), nil
	}
	t, err := providerTemplate()
	if err != nil {
		return nil, err
	}
	scope := template.Scope{Template: t, Stack: stack, Parameters: parameters}
	scope.Attribute = func(r template.Resource, attribute string) (template.Value, error) {
		return installed(scope, r, attribute)
	}
	documents, err := policyDocuments(scope)
	policies := map[string]sandbox.Policy{}
	for role := range documents {
		if err == nil {
			policies[role], err = sandbox.ParsePolicy(documents[role]...)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the provider's template: %w", err)
	}
	rendered.Store(key, policies)
	return policies, nil
}

// installed is what CloudFormation would give for the resources that the policies refer to.
func installed(scope template.Scope, r template.Resource, attribute string) (template.Value, error) {
	named := map[string]string{"AWS::IAM::Role": "RoleName", "AWS::Logs::LogGroup": "LogGroupName"}[r.Type]
	v, err := scope.Resolve(r.Body.Get("Properties", named))
	if r.Type == "AWS::S3::Bucket" {
		v = template.Value{Kind: template.Scalar, Text: SyncBucket(scope.Stack.Region)}
	}
	switch where := scope.Stack; r.Type + " " + attribute {
	case "AWS::S3::Bucket Arn":
		v.Text = arn.ARN{Partition: where.Partition, Service: "s3", Resource: v.Text}.String()
	case "AWS::Logs::LogGroup Arn":
		where.Service, where.Resource = "logs", "log-group:"+v.Text+":*"
		v.Text = where.String()
	}
	return v, err
}

func policyDocuments(scope template.Scope) (map[string][][]byte, error) {
	documents := map[string][][]byte{}
	for _, r := range scope.Template.Resources {
		wanted, err := scope.Condition(r.Body.Get("Condition"))
		var p template.Value
		if err == nil && wanted && slices.Contains([]string{"AWS::IAM::Role", "AWS::IAM::Policy"}, r.Type) {
			p, err = scope.Resolve(r.Body.Get("Properties"))
		}
		if err != nil {
			return nil, err
		}
		for _, inline := range p.Get("Policies").Items {
			documents[p.Get("RoleName").Text] = append(documents[p.Get("RoleName").Text], inline.Get("PolicyDocument").JSON())
		}
		for _, role := range p.Get("Roles").Texts() {
			documents[role] = append(documents[role], p.Get("PolicyDocument").JSON())
		}
	}
	return documents, nil
}
