//go:build e2e

package e2e

import (
	"io/fs"
	"net/url"
	"path"
	"strings"
	"testing"
	"time"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/events"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// mirrorRoles copies the roles that a registration names from moto into the
// sandbox, whose registry checks that they exist and whom they trust.
func (w *world) mirrorRoles(moto *iam.Client) {
	w.On("cloudformation:RegisterType", func(_ int, c sandbox.Call) sandbox.Fault {
		in := c.Input.(*cfn.RegisterTypeInput)
		if in.ExecutionRoleArn == nil {
			return sandbox.Fault{}
		}
		for _, arn := range []string{*in.ExecutionRoleArn, *in.LoggingConfig.LogRoleArn} {
			role := scenario.Must(moto.GetRole(w.T.Context(), &iam.GetRoleInput{RoleName: new(path.Base(arn))})).Role
			trust := scenario.Must(url.PathUnescape(*role.AssumeRolePolicyDocument))
			mirror := &iam.CreateRoleInput{RoleName: role.RoleName, AssumeRolePolicyDocument: &trust}
			_, _ = w.IAM.CreateRole(w.T.Context(), mirror) // an earlier registration may have copied it
		}
		return sandbox.Fault{}
	})
}

func TestRegistryAgainstMoto(t *testing.T) {
	w := newWorld(t)
	cfg := w.withMoto("iam", "ssm", "sts")
	moto := iam.NewFromConfig(cfg)
	ctx := t.Context()
	w.mirrorRoles(moto)

	s := w.NewStack("types", scenario.Region)
	w.deploy(s, "register-types.yaml", "CREATE_COMPLETE", "", nil)
	for _, version := range []string{"1.1.0", "1.2.0", "1.3.0", "1.4.0", "1.5.0"} { // past the quota of policy versions
		w.deploy(s, "register-types.yaml", "UPDATE_COMPLETE", "", map[string]string{"Version": version})
	}
	sameVersion := map[string]string{"Version": "1.5.0", "RandomStr": "x"}
	w.deploy(s, "register-types.yaml", "UPDATE_ROLLBACK_COMPLETE", "HelmType", sameVersion)
	w.deploy(s, "register-types.yaml", "UPDATE_COMPLETE", "", map[string]string{"Version": "0.1.0"})
	assert.Equal(t, "DELETE_COMPLETE", scenario.Must(s.Delete(ctx)))

	recordName := "/cfn-registry/acme-eks-cluster/version"
	record := scenario.Must(ssm.NewFromConfig(cfg).GetParameter(ctx, &ssm.GetParameterInput{Name: &recordName}))
	assert.Equal(t, "1.5.0", *record.Parameter.Value)
	assert.Equal(t, "00000006", w.State()["type Acme::EKS::Cluster in us-east-1"]["default"])
	ofRole := &iam.ListAttachedRolePoliciesInput{RoleName: new("acme-eks-cluster")}
	attached := scenario.Must(moto.ListAttachedRolePolicies(ctx, ofRole)).AttachedPolicies
	require.Len(t, attached, 1)
	policy := scenario.Must(moto.GetPolicy(ctx, &iam.GetPolicyInput{PolicyArn: attached[0].PolicyArn})).Policy
	assert.Equal(t, "v6", *policy.DefaultVersionId, "one version for each upgrade, and none for the rest")

	result := scenario.Must(w.emulator("registry", scenario.Region).Invoke(ctx, w.fixture("registry/create.json")))
	assert.Contains(t, string(result), `"Status":"SUCCESS"`, "an event written by hand, whose account STS tells")
}

// fixture reads an event, and adds to the account what it refers to.
func (w *world) fixture(name string) []byte {
	in := scenario.Must(rehearse.ReadInvocation(scenario.Must(events.Files.ReadFile(name))))
	require.NoError(w.T, w.SeedForEvent(w.T.Context(), scenario.Region, in, func(string, ...any) {}))
	return in.Payload
}

// This is what sam local invoke does, less the container.
func TestEveryFixtureRunsAsItIs(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.SeedInstall(t.Context(), scenario.Region)) // as stackhand sandbox does
	for _, name := range scenario.Must(fs.Glob(events.Files, "*/*.json")) {
		result, err := w.emulator(path.Dir(name), scenario.Region).Invoke(t.Context(), w.fixture(name))
		require.NoError(t, err, name)
		if strings.Contains(name, "invalid") || path.Dir(name) == "responder" {
			assert.Contains(t, string(result), `"Status":"FAILED"`, name)
		} else {
			assert.NotContains(t, string(result), `"Status":"FAILED"`, name)
		}
	}
}

const module = `
Kind: MODULE
TypeName: Acme::S3::Bucket::MODULE
Version: 1.0.0
SchemaHandlerPackage: s3://packages/module.zip
`

func TestRegistrationOutlastsTheEmulatorsTimeout(t *testing.T) {
	w := newWorld(t)
	w.variables = []string{"AWS_LAMBDA_FUNCTION_TIMEOUT=2"}
	w.PutPackage("s3://packages/module.zip", sandbox.Package{Takes: 3 * time.Second})
	writes := w.Writes(func() { w.Resource("Custom::RegisterType", "app").Create(module).Succeeds() })
	assert.Contains(t, writes, "lambda:InvokeFunction")
	assert.Equal(t, "1", w.State()["type Acme::S3::Bucket::MODULE in us-east-1"]["versions"])
}

func TestResponderAnswersForAProcessThatKeepsDying(t *testing.T) {
	w := newWorld(t)
	w.On("cloudformation:DescribeType", func(int, sandbox.Call) sandbox.Fault {
		w.emulator("registry", scenario.Region).Kill()
		return sandbox.Fault{Lose: true}
	})
	r := w.Resource("Custom::RegisterType", "app")
	assert.Equal(t, provider.UnknownID, r.Create(module).Fails("stackhand-registry", "3 attempts").PhysicalResourceID)
	r.Delete().Succeeds()
	assert.Empty(t, w.State())
}

func TestFailedStartIsAnswered(t *testing.T) {
	w := newWorld(t)
	w.variables = []string{"AWS_REGION="}
	w.Resource("Custom::RegisterType", "app").Create(module).Fails("failed to start", "AWS_REGION")
}
