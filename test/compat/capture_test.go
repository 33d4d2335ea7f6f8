package compat

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const (
	awsAuth     = "aws-auth"
	lastHandled = "stackhand-aws-auth-last-handled"
	backup      = "stackhand-aws-auth-backup"
	syncBucket  = "stackhand-sync-" + scenario.Region
)

// capture reads the account as its administrator. The registry and CloudFormation
// do not give back all that they were sent, so that is taken from the functions' calls.
func (a *account) capture() sample {
	calls := a.TakeCalls()
	s := sample{
		Clock:      time.Now().UTC(),
		Requests:   a.requests,
		Resources:  map[string]sampleResource{},
		Policies:   a.capturePolicies(),
		Roles:      a.captureRoles(),
		Parameters: a.captureParameters(),
		Objects:    a.captureObjects(),
		Type:       a.captureType(calls),
		Cluster:    a.captureCluster(),
		Stack:      a.captureStack(calls),
	}
	for _, user := range scenario.Must(a.IAM.ListUsers(a.T.Context(), &iam.ListUsersInput{})).Users {
		s.Users = append(s.Users, *user.UserName)
	}
	for address, r := range a.resources {
		s.Resources[address] = sampleResource{
			Type:       r.Type,
			PhysicalID: r.PhysicalID,
			Attributes: r.Attributes,
			Properties: r.Properties,
			Previous:   r.previous,
			Failed:     r.failed,
		}
	}
	return s
}

func tagMap(tags []iamtypes.Tag) map[string]string {
	byKey := map[string]string{}
	for _, tag := range tags {
		byKey[*tag.Key] = aws.ToString(tag.Value)
	}
	return byKey
}

func (a *account) capturePolicies() (policies []samplePolicy) {
	ctx := a.T.Context()
	for _, listed := range scenario.Must(a.IAM.ListPolicies(ctx, &iam.ListPoliciesInput{Scope: "Local"})).Policies {
		p := scenario.Must(a.IAM.GetPolicy(ctx, &iam.GetPolicyInput{PolicyArn: listed.Arn})).Policy
		policy := samplePolicy{
			Name:        *p.PolicyName,
			Path:        *p.Path,
			Description: aws.ToString(p.Description),
			Tags:        tagMap(p.Tags),
		}
		documents := map[string]string{}
		versions := scenario.Must(a.IAM.ListPolicyVersions(ctx, &iam.ListPolicyVersionsInput{PolicyArn: p.Arn}))
		for _, version := range versions.Versions {
			in := &iam.GetPolicyVersionInput{PolicyArn: p.Arn, VersionId: version.VersionId}
			document := scenario.Must(a.IAM.GetPolicyVersion(ctx, in)).PolicyVersion.Document
			documents[*version.VersionId] = scenario.Must(url.PathUnescape(*document))
		}
		for _, id := range slices.Sorted(maps.Keys(documents)) {
			policy.Versions = append(policy.Versions, documents[id])
		}
		policies = append(policies, policy)
	}
	return policies
}

func (a *account) captureRoles() (roles []sampleRole) {
	ctx := a.T.Context()
	for _, listed := range scenario.Must(a.IAM.ListRoles(ctx, &iam.ListRolesInput{})).Roles {
		r := scenario.Must(a.IAM.GetRole(ctx, &iam.GetRoleInput{RoleName: listed.RoleName})).Role
		role := sampleRole{
			Name:        *r.RoleName,
			Path:        *r.Path,
			Description: aws.ToString(r.Description),
			Trust:       scenario.Must(url.PathUnescape(*r.AssumeRolePolicyDocument)),
			Session:     *r.MaxSessionDuration,
			Tags:        tagMap(r.Tags),
		}
		if r.PermissionsBoundary != nil {
			role.Boundary = *r.PermissionsBoundary.PermissionsBoundaryArn
		}
		in := &iam.ListAttachedRolePoliciesInput{RoleName: r.RoleName}
		for _, policy := range scenario.Must(a.IAM.ListAttachedRolePolicies(ctx, in)).AttachedPolicies {
			role.Attached = append(role.Attached, *policy.PolicyArn)
		}
		slices.Sort(role.Attached)
		roles = append(roles, role)
	}
	return roles
}

func (a *account) captureParameters() map[string][]string {
	api := ssm.NewFromConfig(a.Admin)
	parameters := map[string][]string{}
	for _, path := range []string{"/stackhand/undo", "/cfn-registry"} {
		in := &ssm.GetParametersByPathInput{Path: &path, Recursive: new(true)}
		for _, p := range scenario.Must(api.GetParametersByPath(a.T.Context(), in)).Parameters {
			in := &ssm.GetParameterHistoryInput{Name: p.Name, MaxResults: aws.Int32(50)}
			for _, version := range scenario.Must(api.GetParameterHistory(a.T.Context(), in)).Parameters {
				parameters[*p.Name] = append(parameters[*p.Name], *version.Value)
			}
		}
	}
	return parameters
}

func (a *account) captureObjects() map[string]string {
	api := s3.NewFromConfig(a.Admin, func(o *s3.Options) { o.UsePathStyle = true })
	objects := map[string]string{}
	for _, bucket := range []string{syncBucket, "sources"} {
		if !a.HasObject(bucket + "/") {
			continue
		}
		for _, o := range scenario.Must(api.ListObjectsV2(a.T.Context(), &s3.ListObjectsV2Input{Bucket: &bucket})).Contents {
			body, _ := a.Object(bucket + "/" + *o.Key)
			objects[bucket+"/"+*o.Key] = string(body)
		}
	}
	return objects
}

func (a *account) captureType(calls []sandbox.Call) *sampleType {
	var t sampleType
	for _, call := range calls {
		switch in := call.Input.(type) {
		case *cfn.RegisterTypeInput:
			t.Name = *in.TypeName
			t.Versions = append(t.Versions, sampleVersion{
				Package:       *in.SchemaHandlerPackage,
				ClientToken:   *in.ClientRequestToken,
				ExecutionRole: *in.ExecutionRoleArn,
				LogRole:       *in.LoggingConfig.LogRoleArn,
				LogGroup:      *in.LoggingConfig.LogGroupName,
			})
		case *cfn.SetTypeConfigurationInput:
			t.Configuration = *in.Configuration
		}
	}
	if t.Name == "" {
		return nil
	}
	in := &cfn.DescribeTypeInput{Type: "RESOURCE", TypeName: &t.Name}
	t.DefaultARN = *scenario.Must(cfn.NewFromConfig(a.Admin).DescribeType(a.T.Context(), in)).Arn
	return &t
}

func (a *account) captureStack(calls []sandbox.Call) *sampleStack {
	var planned, executed *cfn.CreateChangeSetInput
	for _, call := range calls {
		switch in := call.Input.(type) {
		case *cfn.CreateChangeSetInput:
			planned = in
		case *cfn.ExecuteChangeSetInput:
			if call.Code == "" {
				executed = planned
			}
		}
	}
	if executed == nil {
		return nil
	}
	in := &cfn.DescribeStacksInput{StackName: executed.StackName}
	described := scenario.Must(cfn.NewFromConfig(a.Admin).DescribeStacks(a.T.Context(), in)).Stacks[0]
	stack := &sampleStack{
		Name:       *described.StackName,
		ID:         *described.StackId,
		Template:   *executed.TemplateBody,
		Role:       *executed.RoleARN,
		Parameters: map[string]string{},
		Tags:       map[string]string{},
	}
	for _, p := range executed.Parameters {
		stack.Parameters[*p.ParameterKey] = *p.ParameterValue
	}
	for _, tag := range executed.Tags {
		stack.Tags[*tag.Key] = *tag.Value
	}
	return stack
}

func (a *account) captureCluster() *sampleCluster {
	if a.cluster == nil {
		return nil
	}
	c := &sampleCluster{
		Mode:       string(a.cluster.Mode()),
		ConfigMaps: map[string]sampleConfigMap{},
		Entries:    map[string]sampleEntry{},
	}
	for _, name := range []string{awsAuth, lastHandled, backup} {
		if object := a.cluster.ConfigMap(name); object.Exists() {
			var m sampleConfigMap
			require.NoError(a.T, json.Unmarshal(scenario.Payload(object), &m))
			c.ConfigMaps[name] = m
		}
	}
	for _, principal := range a.entryPrincipals() {
		c.Entries[principal] = a.captureEntry(principal)
	}
	return c
}

func (a *account) entryPrincipals() []string {
	if !strings.HasPrefix(string(a.cluster.Mode()), "API") {
		return nil
	}
	in := &eks.ListAccessEntriesInput{ClusterName: new(scenario.ClusterName)}
	principals := scenario.Must(eks.NewFromConfig(a.Admin).ListAccessEntries(a.T.Context(), in)).AccessEntries
	return slices.DeleteFunc(principals, func(principal string) bool {
		return strings.HasSuffix(principal, "/AWSServiceRoleForAmazonEKS") // EKS's own, and no part of a sample
	})
}

func (a *account) captureEntry(principal string) sampleEntry {
	api := eks.NewFromConfig(a.Admin)
	describe := &eks.DescribeAccessEntryInput{ClusterName: new(scenario.ClusterName), PrincipalArn: &principal}
	e := scenario.Must(api.DescribeAccessEntry(a.T.Context(), describe)).AccessEntry
	entry := sampleEntry{Type: *e.Type, Username: *e.Username, Groups: e.KubernetesGroups, Tags: e.Tags}
	list := &eks.ListAssociatedAccessPoliciesInput{ClusterName: new(scenario.ClusterName), PrincipalArn: &principal}
	for _, policy := range scenario.Must(api.ListAssociatedAccessPolicies(a.T.Context(), list)).AssociatedAccessPolicies {
		entry.Policies = append(entry.Policies, *policy.PolicyArn)
	}
	return entry
}
