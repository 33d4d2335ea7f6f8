package rehearse

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awserr"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// furnisher puts stand-ins into the account for what a resource expects to find there.
type furnisher struct {
	*World
	region string
	iam    *iam.Client
	note   func(format string, args ...any)
	err    error
}

func (w *World) furnisher(region string, note func(string, ...any)) *furnisher {
	return &furnisher{World: w, region: region, iam: iam.NewFromConfig(w.Config(region, "")), note: note}
}

// Furnish adds stand-ins for whatever a resource's properties refer to and the
// account lacks, so that a template written for a real account can be rehearsed.
// It tells note of each.
func (w *World) Furnish(ctx context.Context, region, resourceType string, p template.Value, note func(string, ...any)) error {
	f := w.furnisher(region, note)
	for _, name := range p.Get("ClusterName").Texts() {
		f.cluster(ctx, strings.TrimSpace(name), strings.TrimSpace(p.Get("AssumeRoleArn").Text))
	}
	f.policy(ctx, p.Get("PermissionsBoundary").Text)
	switch resourceType {
	case "Custom::RegisterType":
		if object := sandbox.ObjectPath(strings.TrimSpace(p.Get("SchemaHandlerPackage").Text)); object != "" && !w.HasObject(object) {
			w.PutObject(object, nil)
			note("handler packages are taken to exist and be valid")
		}
		for _, name := range []string{"ExecutionRoleArn", "LogRoleArn"} {
			f.role(ctx, p.Get(name).Text, "resources.cloudformation.amazonaws.com", "hooks.cloudformation.amazonaws.com")
		}
	case "Custom::AwsAuthMapping":
		f.mappings(ctx, p.Get("Mappings"))
	case "Custom::StackSync", "Sync":
		f.stackSync(ctx, p)
	case "Custom::IamPolicyAttachments":
		f.role(ctx, p.Get("RoleName").Text, "ec2.amazonaws.com")
	case "Custom::IamRole":
		p.Get("AssumeRolePolicyDocument").Walk("", func(_ string, v template.Value) {
			if strings.HasPrefix(v.Text, w.ARN("iam", "", "role/")) && !strings.Contains(v.Text, "*") {
				f.role(ctx, v.Text, "ec2.amazonaws.com")
			}
		})
	}
	for _, policy := range p.Get("ManagedPolicyArns").Texts() {
		f.policy(ctx, policy)
	}
	return f.err
}

// local splits an ARN of this account, or a bare name, into path and name.
func (f *furnisher) local(reference string) (entityPath, name string, ok bool) {
	reference = strings.TrimSpace(reference)
	if parsed, err := arn.Parse(reference); err == nil {
		_, reference, _ = strings.Cut(parsed.Resource, "/")
		if parsed.AccountID != f.Options().AccountID || parsed.Service != "iam" {
			return "", "", false
		}
	}
	entityPath, name = path.Split("/" + reference)
	return entityPath, name, name != ""
}

// made notes a stand-in. One that exists, or that IAM refuses for its name, is
// left for the resource to meet.
func (f *furnisher) made(what string, err error) {
	if err == nil {
		f.note("%s is taken to exist", what)
	} else if awserr.Ignore(err, "EntityAlreadyExists", "ValidationError") != nil {
		f.err = fmt.Errorf("make a stand-in for %s: %w", what, err)
	}
}

func (f *furnisher) role(ctx context.Context, reference string, services ...string) {
	f.roleTrusting(ctx, reference, `{"Service":["`+strings.Join(services, `","`)+`"]}`)
}

func (f *furnisher) roleTrusting(ctx context.Context, reference, principal string) {
	if rolePath, name, ok := f.local(reference); ok {
		trust := `{"Version":"2012-10-17","Statement":{"Effect":"Allow","Action":"sts:AssumeRole","Principal":` + principal + `}}`
		_, err := f.iam.CreateRole(ctx, &iam.CreateRoleInput{RoleName: &name, Path: &rolePath, AssumeRolePolicyDocument: &trust})
		f.made("the role "+name, err)
	}
}

func (f *furnisher) policy(ctx context.Context, reference string) {
	if policyPath, name, ok := f.local(reference); ok {
		document := `{"Version":"2012-10-17","Statement":{"Effect":"Allow","Action":"*","Resource":"*"}}`
		_, err := f.iam.CreatePolicy(ctx, &iam.CreatePolicyInput{PolicyName: &name, Path: &policyPath, PolicyDocument: &document})
		f.made("the policy "+name, err)
	}
}

// lookAhead reads a template before its stack starts. It adds the clusters, so that
// what they hold does not show among the stack's changes, and notes which stacks
// the template syncs, so that none of those gets a stand-in.
func (s *Stack) lookAhead(ctx context.Context, step Step) {
	scope, f := s.scope(step.Template, nil), s.World.furnisher(s.Region, s.note)
	scope.Parameters, scope.Attribute, scope.Noted = step.Parameters, nil, nil
	for _, r := range step.Template.Resources {
		name := func(property string) string {
			v, _ := scope.Resolve(r.Body.Get("Properties", property)) // the stack itself says what is wrong
			return strings.TrimSpace(v.Text)
		}
		if ours(r.Type) {
			f.cluster(ctx, name("ClusterName"), "")
			f.standIns = append(f.standIns, "stack "+name("StackName"))
		}
	}
}
