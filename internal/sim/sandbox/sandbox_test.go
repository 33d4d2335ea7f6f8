package sandbox_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func errorOf[T any](_ T, err error) error { return err }

func TestRefusesWhatAWSRefuses(t *testing.T) {
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		ctx, parameters, registry := w.T.Context(), ssm.NewFromConfig(w.Admin), cfn.NewFromConfig(w.Admin)
		w.PutRole("/", "Taken", scenario.Trusting("ec2.amazonaws.com"))
		policy := w.PutPolicy("P", scenario.AnyPolicy, "Taken")
		version := &iam.CreatePolicyVersionInput{PolicyArn: &policy, PolicyDocument: new(scenario.AnyPolicy)}
		w.PutPackage("s3://b/k", sandbox.Package{})
		register := cfn.RegisterTypeInput{TypeName: new("Acme::Db::User"), SchemaHandlerPackage: new("s3://b/k")}
		for range 4 {
			scenario.Must(w.IAM.CreatePolicyVersion(ctx, version))
			scenario.Must(registry.RegisterType(ctx, &register))
		}
		put := func(name, value string) error {
			return errorOf(parameters.PutParameter(ctx, &ssm.PutParameterInput{Name: &name, Value: &value, Type: "String"}))
		}
		assert.NoError(w.T, put("/a", "1"))
		large := strings.Replace(scenario.AnyPolicy, `"*"`, `"arn:`+strings.Repeat("x", 6144)+`"`, 1)
		dotted, unassumable := register, register
		dotted.ClientRequestToken, unassumable.ExecutionRoleArn = new("1.2.0"), new(w.ARN("iam", "", "role/Taken"))

		for fragment, err := range map[string]error{
			"EntityAlreadyExists":       errorOf(w.IAM.CreateRole(ctx, &iam.CreateRoleInput{RoleName: new("taken"), AssumeRolePolicyDocument: new(scenario.Trusting("x"))})),
			"MalformedPolicyDocument":   errorOf(w.IAM.CreateRole(ctx, &iam.CreateRoleInput{RoleName: new("r"), AssumeRolePolicyDocument: new(scenario.AnyPolicy)})),
			"PolicySize: 6144":          errorOf(w.IAM.CreatePolicy(ctx, &iam.CreatePolicyInput{PolicyName: new("big"), PolicyDocument: &large})),
			"delete an existing":        errorOf(w.IAM.CreatePolicyVersion(ctx, version)),
			"delete the default":        errorOf(w.IAM.DeletePolicyVersion(ctx, &iam.DeletePolicyVersionInput{PolicyArn: &policy, VersionId: new("v1")})),
			"detach all policies first": errorOf(w.IAM.DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: new("Taken")})),
			"ParameterAlreadyExists":    put("/a", "2"),
			"reserved parameter name":   put("/aws/x", "1"),
			"nest another parameter":    put("/b", "{{SessionName}}"),
			"1 to 4096":                 put("/b", strings.Repeat("x", 4097)),
			"clientRequestToken":        errorOf(registry.RegisterType(ctx, &dotted)),
			"cannot be assumed":         errorOf(registry.RegisterType(ctx, &unassumable)),
			"is the default version":    errorOf(registry.DeregisterType(ctx, &cfn.DeregisterTypeInput{Type: "RESOURCE", TypeName: register.TypeName, VersionId: new("00000001")})),
			"more than one active":      errorOf(registry.DeregisterType(ctx, &cfn.DeregisterTypeInput{Type: "RESOURCE", TypeName: register.TypeName})),
		} {
			assert.ErrorContains(w.T, err, fragment)
		}
	})
}

func TestReadsLagAndThenCatchUp(t *testing.T) {
	scenario.Run(t, sandbox.Options{Lag: time.Second}, func(w *scenario.World) {
		api, ctx, name := iam.NewFromConfig(w.Config("eu-west-1", "caller")), w.T.Context(), new("new")
		scenario.Must(api.CreateRole(ctx, &iam.CreateRoleInput{RoleName: name, AssumeRolePolicyDocument: new(scenario.Trusting("x"))}))
		assert.ErrorContains(w.T, errorOf(api.GetRole(ctx, &iam.GetRoleInput{RoleName: name})), "NoSuchEntity")
		w.Pass(time.Second)
		assert.NoError(w.T, errorOf(api.GetRole(ctx, &iam.GetRoleInput{RoleName: name})))
	})
}

func TestReplyURLIsAsParticularAsS3(t *testing.T) {
	w := scenario.New(t, sandbox.Options{})
	scenario.Must(w.Listen(t.Context(), "127.0.0.1:0"))
	address := w.ReplyURL("us-east-1", "arn:stack/a/1", "It", "1")
	put := func(address, contentType string, body io.Reader) int {
		request := scenario.Must(http.NewRequestWithContext(t.Context(), http.MethodPut, address, body))
		request.Header.Set("Content-Type", contentType)
		response, err := http.DefaultClient.Do(request)
		assert.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	body := func() io.Reader { return bytes.NewReader([]byte("{}")) }
	assert.Equal(t, http.StatusForbidden, put(address, "application/json", body()))
	assert.Equal(t, http.StatusForbidden, put(strings.Replace(address, "%3A", ":", 1), "", body()))
	assert.Equal(t, http.StatusNotImplemented, put(address, "", io.MultiReader(body())))
	assert.Equal(t, http.StatusOK, put(address, "", body()))
	assert.Len(t, w.Replies(address), 1)
}
