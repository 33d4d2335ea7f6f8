package compat

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	cfntypes "github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// readJSON decodes a file of testdata, all of which must have a place in T.
func readJSON[T any](t testing.TB, name string) (value T) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(scenario.Must(os.ReadFile(filepath.Join("testdata", name)))))
	decoder.DisallowUnknownFields()
	require.NoError(t, decoder.Decode(&value), name)
	return value
}

func readSample(t testing.TB, name string) sample {
	t.Helper()
	return readJSON[sample](t, "stored/"+name+".json")
}

// from runs a test in an account that holds the named sample.
func from(t *testing.T, name string, test func(*account)) {
	t.Helper()
	fromSample(t, readSample(t, name), test)
}

func fromSample(t *testing.T, s sample, test func(*account)) {
	t.Helper()
	t.Parallel()
	inNewAccount(t, func(a *account) {
		a.load(s)
		test(a)
	})
}

// load writes a sample into the account as its administrator. No function runs.
func (a *account) load(s sample) {
	a.Pass(time.Until(s.Clock))
	a.requests = s.Requests
	for _, name := range s.Users {
		scenario.Must(a.IAM.CreateUser(a.T.Context(), &iam.CreateUserInput{UserName: &name}))
	}
	for _, policy := range s.Policies {
		a.loadPolicy(policy)
	}
	for _, role := range s.Roles {
		a.loadRole(role)
	}
	a.loadParameters(s.Parameters)
	if s.Type != nil {
		a.loadType(*s.Type)
	}
	if s.Cluster != nil {
		a.loadCluster(*s.Cluster)
	}
	if len(s.Objects) > 0 {
		a.sync = a.Sync()
		a.PutStack(scenario.Region, "network", "CREATE_COMPLETE")
	}

	// CloudFormation chooses a stack's id, so the new one takes the place of the sample's.
	stackID := strings.NewReplacer()
	if s.Stack != nil {
		stackID = strings.NewReplacer(s.Stack.ID, a.loadStack(*s.Stack))
	}
	for path, body := range s.Objects {
		a.PutObject(path, []byte(stackID.Replace(body)))
	}
	for address, stored := range s.Resources {
		r := a.declare(stored.Type, address)
		r.PhysicalID = stored.PhysicalID
		r.Properties = compact(a.T, stored.Properties)
		r.previous = stored.Previous
		r.failed = stored.Failed
		r.Attributes = map[string]string{}
		for name, value := range stored.Attributes {
			r.Attributes[name] = stackID.Replace(value)
		}
	}
}

func compact(t testing.TB, raw []byte) []byte {
	var compacted bytes.Buffer
	require.NoError(t, json.Compact(&compacted, raw))
	return compacted.Bytes()
}

func tagList(tags map[string]string) (list []iamtypes.Tag) {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, iamtypes.Tag{Key: &key, Value: new(tags[key])})
	}
	return list
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func (a *account) loadPolicy(p samplePolicy) {
	created := scenario.Must(a.IAM.CreatePolicy(a.T.Context(), &iam.CreatePolicyInput{
		PolicyName:     &p.Name,
		Path:           &p.Path,
		Description:    optional(p.Description),
		PolicyDocument: &p.Versions[0],
		Tags:           tagList(p.Tags),
	}))
	for _, document := range p.Versions[1:] {
		in := &iam.CreatePolicyVersionInput{PolicyArn: created.Policy.Arn, PolicyDocument: &document, SetAsDefault: true}
		scenario.Must(a.IAM.CreatePolicyVersion(a.T.Context(), in))
	}
}

func (a *account) loadRole(r sampleRole) {
	scenario.Must(a.IAM.CreateRole(a.T.Context(), &iam.CreateRoleInput{
		RoleName:                 &r.Name,
		Path:                     &r.Path,
		Description:              optional(r.Description),
		AssumeRolePolicyDocument: &r.Trust,
		MaxSessionDuration:       &r.Session,
		PermissionsBoundary:      optional(r.Boundary),
		Tags:                     tagList(r.Tags),
	}))
	for _, arn := range r.Attached {
		scenario.Must(a.IAM.AttachRolePolicy(a.T.Context(), &iam.AttachRolePolicyInput{RoleName: &r.Name, PolicyArn: &arn}))
	}
}

func (a *account) loadParameters(parameters map[string][]string) {
	api := ssm.NewFromConfig(a.Admin)
	for name, values := range parameters {
		for _, value := range values {
			in := &ssm.PutParameterInput{Name: &name, Value: &value, Type: "String", Overwrite: new(true)}
			scenario.Must(api.PutParameter(a.T.Context(), in))
		}
	}
}

func (a *account) loadType(t sampleType) {
	api := cfn.NewFromConfig(a.Admin)
	for _, v := range t.Versions {
		a.PutPackage(v.Package, sandbox.Package{})
		scenario.Must(api.RegisterType(a.T.Context(), &cfn.RegisterTypeInput{
			TypeName:             &t.Name,
			SchemaHandlerPackage: &v.Package,
			ClientRequestToken:   &v.ClientToken,
			ExecutionRoleArn:     &v.ExecutionRole,
			LoggingConfig:        &cfntypes.LoggingConfig{LogRoleArn: &v.LogRole, LogGroupName: &v.LogGroup},
		}))
	}
	scenario.Must(api.SetTypeDefaultVersion(a.T.Context(), &cfn.SetTypeDefaultVersionInput{Arn: &t.DefaultARN}))
	scenario.Must(api.SetTypeConfiguration(a.T.Context(), &cfn.SetTypeConfigurationInput{
		Type:               "RESOURCE",
		TypeName:           &t.Name,
		ConfigurationAlias: new("default"),
		Configuration:      &t.Configuration,
	}))
}

// loadStack deploys the stack and returns its id.
func (a *account) loadStack(s sampleStack) string {
	in := &cfn.CreateChangeSetInput{
		StackName:     &s.Name,
		ChangeSetName: new("sample"),
		ChangeSetType: cfntypes.ChangeSetTypeCreate,
		TemplateBody:  &s.Template,
		RoleARN:       &s.Role,
	}
	for key, value := range s.Parameters {
		in.Parameters = append(in.Parameters, cfntypes.Parameter{ParameterKey: &key, ParameterValue: &value})
	}
	for key, value := range s.Tags {
		in.Tags = append(in.Tags, cfntypes.Tag{Key: &key, Value: &value})
	}
	api := cfn.NewFromConfig(a.Admin)
	changeSet := scenario.Must(api.CreateChangeSet(a.T.Context(), in))
	scenario.Must(api.ExecuteChangeSet(a.T.Context(), &cfn.ExecuteChangeSetInput{ChangeSetName: changeSet.Id}))
	return *changeSet.StackId
}

func (a *account) loadCluster(c sampleCluster) {
	a.cluster = a.Cluster()
	a.cluster.Describe(func(k *sandbox.Cluster) { k.Mode = ekstypes.AuthenticationMode(c.Mode) })
	for _, principal := range a.entryPrincipals() {
		a.cluster.DeleteEntry(principal)
	}
	for principal, entry := range c.Entries {
		a.loadEntry(principal, entry)
	}
	for _, name := range []string{awsAuth, lastHandled, backup} {
		if object := a.cluster.ConfigMap(name); object.Exists() {
			require.NoError(a.T, a.cluster.API.Delete(a.T.Context(), object))
		}
	}
	for name, m := range c.ConfigMaps {
		a.applyConfigMap(name, map[string]any{
			"metadata":   map[string]any{"name": name, "annotations": m.Metadata.Annotations, "labels": m.Metadata.Labels},
			"data":       m.Data,
			"binaryData": m.BinaryData,
		})
	}
}

// applyConfigMap sets members of a ConfigMap by server-side apply.
func (a *account) applyConfigMap(name string, members map[string]any) {
	members["apiVersion"] = "v1"
	members["kind"] = "ConfigMap"
	path := "/api/v1/namespaces/kube-system/configmaps/" + name
	require.NoError(a.T, a.cluster.API.Apply(a.T.Context(), path, members, nil))
}

func (a *account) loadEntry(principal string, e sampleEntry) {
	api := eks.NewFromConfig(a.Admin)
	scenario.Must(api.CreateAccessEntry(a.T.Context(), &eks.CreateAccessEntryInput{
		ClusterName:      aws.String(scenario.ClusterName),
		PrincipalArn:     &principal,
		Type:             &e.Type,
		Username:         &e.Username,
		KubernetesGroups: e.Groups,
		Tags:             e.Tags,
	}))
	for _, policy := range e.Policies {
		scenario.Must(api.AssociateAccessPolicy(a.T.Context(), &eks.AssociateAccessPolicyInput{
			ClusterName:  aws.String(scenario.ClusterName),
			PrincipalArn: &principal,
			PolicyArn:    &policy,
			AccessScope:  &ekstypes.AccessScope{Type: ekstypes.AccessScopeTypeCluster},
		}))
	}
}
