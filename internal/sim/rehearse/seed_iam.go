package rehearse

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
)

// anyService is trusted by the stand-in roles whose trust does not matter.
const anyService = "ec2.amazonaws.com"

// SeedPrincipals makes roles and users with the given ARNs, where they are of
// this account. An SSO or service-linked role gets the path that aws-auth hides.
func (w *World) SeedPrincipals(ctx context.Context, arns ...string) error {
	s := w.newSeeder(DefaultRegion, NoNotes)
	for _, principal := range arns {
		s.addPrincipal(ctx, principal)
	}
	return s.err
}

func (s *seeder) addPrincipal(ctx context.Context, principal string) {
	entityPath, name, local := s.splitLocal(principal)
	if !local || !awsauth.PrincipalARN.Matches(strings.TrimSpace(principal)) {
		return
	}
	switch {
	case strings.Contains(principal, ":user/"):
		_, err := s.iam.CreateUser(ctx, &iam.CreateUserInput{UserName: &name, Path: &entityPath})
		s.noteStandIn("the user "+name, err)
	case entityPath == "/" && strings.HasPrefix(name, "AWSReservedSSO_"):
		s.addServiceRole(ctx, "aws-reserved/sso.amazonaws.com/"+name, "sso.amazonaws.com")
	case entityPath == "/" && strings.HasPrefix(name, "AWSServiceRoleFor"):
		s.addServiceRole(ctx, "aws-service-role/service.amazonaws.com/"+name, "service.amazonaws.com")
	default:
		s.addServiceRole(ctx, principal, anyService)
	}
}

// addTrustedRoles adds the roles that a trust policy names, since IAM refuses a principal that does not exist.
func (s *seeder) addTrustedRoles(ctx context.Context, trust template.Value) {
	trust.Walk("", func(_ string, v template.Value) {
		if strings.HasPrefix(v.Text, s.ARN("iam", "", "role/")) && !strings.Contains(v.Text, "*") {
			s.addServiceRole(ctx, v.Text, anyService)
		}
	})
}

func (s *seeder) addServiceRole(ctx context.Context, reference string, services ...string) {
	s.addRole(ctx, reference, servicePrincipal(services...))
}

// addRole adds a role that trusts a principal, which is given as JSON.
func (s *seeder) addRole(ctx context.Context, reference, principal string) {
	rolePath, name, local := s.splitLocal(reference)
	if !local || s.leaveToMaker("role", name) {
		return
	}
	s.seedingRoles.Lock()
	defer s.seedingRoles.Unlock()
	key := entityKey("role", name)
	if trusted, isStandIn := s.standInRoles[key]; isStandIn && s.widenTrust(ctx, name, trusted, principal) {
		return
	}
	_, err := s.iam.CreateRole(ctx, &iam.CreateRoleInput{
		RoleName:                 &name,
		Path:                     &rolePath,
		AssumeRolePolicyDocument: new(trustPolicy(principal)),
	})
	if err == nil {
		s.standInRoles[key] = []string{principal}
	}
	s.noteStandIn("the role "+name, err)
}

// widenTrust lets one stand-in serve several purposes. It reports whether the role still exists.
func (s *seeder) widenTrust(ctx context.Context, name string, trusted []string, principal string) bool {
	_, err := s.iam.GetRole(ctx, &iam.GetRoleInput{RoleName: &name})
	if err != nil {
		return false
	}
	if slices.Contains(trusted, principal) || principal == servicePrincipal(anyService) {
		return true
	}
	trusted = append(trusted, principal)
	s.standInRoles[entityKey("role", name)] = trusted
	_, err = s.iam.UpdateAssumeRolePolicy(ctx, &iam.UpdateAssumeRolePolicyInput{
		RoleName:       &name,
		PolicyDocument: new(trustPolicy(trusted...)),
	})
	s.keepError(err)
	return true
}

func trustPolicy(principals ...string) string {
	var statements []string
	for _, principal := range principals {
		statements = append(statements, `{"Effect":"Allow","Action":"sts:AssumeRole","Principal":`+principal+`}`)
	}
	return `{"Version":"2012-10-17","Statement":[` + strings.Join(statements, ",") + `]}`
}

func servicePrincipal(services ...string) string {
	return `{"Service":["` + strings.Join(services, `","`) + `"]}`
}

func (s *seeder) addPolicy(ctx context.Context, reference string) {
	policyPath, name, local := s.splitLocal(reference)
	if !local || s.leaveToMaker("policy", name) {
		return
	}
	_, err := s.iam.CreatePolicy(ctx, &iam.CreatePolicyInput{
		PolicyName:     &name,
		Path:           &policyPath,
		PolicyDocument: new(`{"Version":"2012-10-17","Statement":{"Effect":"Allow","Action":"*","Resource":"*"}}`),
	})
	s.noteStandIn("the policy "+name, err)
}

// splitLocal splits an ARN of this account, or a bare name, into path and name.
func (s *seeder) splitLocal(reference string) (entityPath, name string, local bool) {
	reference = strings.TrimSpace(reference)
	if parsed, err := arn.Parse(reference); err == nil {
		if parsed.AccountID != s.Options().AccountID || parsed.Service != "iam" {
			return "", "", false
		}
		_, reference, _ = strings.Cut(parsed.Resource, "/")
	}
	entityPath, name = path.Split("/" + reference)
	return entityPath, name, name != ""
}

// noteStandIn takes the outcome of making a stand-in. One that exists already, or
// whose name IAM refuses, is left for the resource to meet.
func (s *seeder) noteStandIn(what string, err error) {
	if err == nil {
		s.note("%s is taken to exist", what)
		return
	}
	if awserr.Ignore(err, "EntityAlreadyExists", "ValidationError") != nil {
		s.keepError(fmt.Errorf("make a stand-in for %s: %w", what, err))
	}
}
