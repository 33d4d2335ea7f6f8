package sandbox_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func errorOf[T any](_ T, err error) error { return err }

func TestRefusesWhatIAMRefusesOfRoles(t *testing.T) {
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		ctx := w.T.Context()
		w.PutRole("/", "Taken", scenario.Trusting("ec2.amazonaws.com"))
		w.PutPolicy("P", scenario.AnyPolicy, "Taken")
		create := func(name, trust string) error {
			return errorOf(w.IAM.CreateRole(ctx, &iam.CreateRoleInput{RoleName: &name, AssumeRolePolicyDocument: &trust}))
		}

		assert.ErrorContains(w.T, create("taken", scenario.Trusting("x")), "EntityAlreadyExists")
		assert.ErrorContains(w.T, create("r", scenario.AnyPolicy), "MalformedPolicyDocument")

		_, err := w.IAM.DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: new("Taken")})
		assert.ErrorContains(w.T, err, "detach all policies first")
	})
}

func TestRefusesWhatIAMRefusesOfPolicies(t *testing.T) {
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		ctx := w.T.Context()
		large := strings.Replace(scenario.AnyPolicy, `"*"`, `"arn:`+strings.Repeat("x", 6144)+`"`, 1)
		_, err := w.IAM.CreatePolicy(ctx, &iam.CreatePolicyInput{PolicyName: new("big"), PolicyDocument: &large})
		assert.ErrorContains(w.T, err, "PolicySize: 6144")

		policy := w.PutPolicy("P", scenario.AnyPolicy)
		version := &iam.CreatePolicyVersionInput{PolicyArn: &policy, PolicyDocument: new(scenario.AnyPolicy)}
		for range 4 {
			scenario.Must(w.IAM.CreatePolicyVersion(ctx, version))
		}
		_, err = w.IAM.CreatePolicyVersion(ctx, version)
		assert.ErrorContains(w.T, err, "delete an existing")

		_, err = w.IAM.DeletePolicyVersion(ctx, &iam.DeletePolicyVersionInput{PolicyArn: &policy, VersionId: new("v1")})
		assert.ErrorContains(w.T, err, "delete the default")
	})
}

func TestRefusesWhatSSMRefuses(t *testing.T) {
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		parameters := ssm.NewFromConfig(w.Admin)
		put := func(name, value string) error {
			input := &ssm.PutParameterInput{Name: &name, Value: &value, Type: "String"}
			return errorOf(parameters.PutParameter(w.T.Context(), input))
		}

		assert.NoError(w.T, put("/a", "1"))
		assert.ErrorContains(w.T, put("/a", "2"), "ParameterAlreadyExists")
		assert.ErrorContains(w.T, put("/aws/x", "1"), "reserved parameter name")
		assert.ErrorContains(w.T, put("/b", "{{SessionName}}"), "nest another parameter")
		assert.ErrorContains(w.T, put("/b", strings.Repeat("x", 4097)), "1 to 4096")
	})
}

func TestRefusesWhatTheRegistryRefuses(t *testing.T) {
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		ctx := w.T.Context()
		registry := cfn.NewFromConfig(w.Admin)
		w.PutRole("/", "ForEC2", scenario.Trusting("ec2.amazonaws.com"))
		w.PutPackage("s3://b/k", sandbox.Package{})
		valid := cfn.RegisterTypeInput{TypeName: new("Acme::Db::User"), SchemaHandlerPackage: new("s3://b/k")}
		for range 4 {
			scenario.Must(registry.RegisterType(ctx, &valid))
		}

		dottedToken := valid
		dottedToken.ClientRequestToken = new("1.2.0")
		assert.ErrorContains(w.T, errorOf(registry.RegisterType(ctx, &dottedToken)), "clientRequestToken")

		wrongRole := valid
		wrongRole.ExecutionRoleArn = new(w.ARN("iam", "", "role/ForEC2"))
		started := scenario.Must(registry.RegisterType(ctx, &wrongRole))
		follow := cfn.DescribeTypeRegistrationInput{RegistrationToken: started.RegistrationToken}
		assert.Contains(w.T, *scenario.Must(registry.DescribeTypeRegistration(ctx, &follow)).Description, "Internal Failure")

		wholeType := cfn.DeregisterTypeInput{Type: "RESOURCE", TypeName: valid.TypeName}
		assert.ErrorContains(w.T, errorOf(registry.DeregisterType(ctx, &wholeType)), "more than one active")

		firstVersion := wholeType
		firstVersion.VersionId = new("00000001")
		assert.ErrorContains(w.T, errorOf(registry.DeregisterType(ctx, &firstVersion)), "is the default version")
	})
}

func TestReadsLagAndThenCatchUp(t *testing.T) {
	scenario.Run(t, sandbox.Options{Lag: time.Second}, func(w *scenario.World) {
		ctx := w.T.Context()
		client := iam.NewFromConfig(w.Config("eu-west-1", "caller"))
		create := &iam.CreateRoleInput{RoleName: new("new"), AssumeRolePolicyDocument: new(scenario.Trusting("x"))}
		get := &iam.GetRoleInput{RoleName: create.RoleName}

		scenario.Must(client.CreateRole(ctx, create))
		assert.ErrorContains(w.T, errorOf(client.GetRole(ctx, get)), "NoSuchEntity")
		w.Pass(time.Second)
		assert.NoError(w.T, errorOf(client.GetRole(ctx, get)))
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
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	reencoded := strings.Replace(address, "%3A", ":", 1)
	ofUnknownLength := io.MultiReader(strings.NewReader("{}")) // so it is sent in chunks

	assert.Equal(t, http.StatusForbidden, put(address, "application/json", strings.NewReader("{}")))
	assert.Equal(t, http.StatusForbidden, put(reencoded, "", strings.NewReader("{}")))
	assert.Equal(t, http.StatusNotImplemented, put(address, "", ofUnknownLength))
	assert.Equal(t, http.StatusOK, put(address, "", strings.NewReader("{}")))
	assert.Len(t, w.Replies(address), 1)
}
