package registertype_test

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const (
	kind    = "Custom::RegisterType"
	logRole = "CloudFormationRegistryResourceLogRole"
	typeARN = "arn:aws:cloudformation:us-east-1:111122223333:type/resource/Acme-Db-User"
	record  = "/cfn-registry/acme-db-user/version"
)

type world struct{ *scenario.World }

// run has pages short and registrations asynchronous.
func run(t *testing.T, test func(world)) {
	t.Helper()
	runWith(t, sandbox.Options{PageSize: 3, Registration: time.Second}, test)
}

func runWith(t *testing.T, opts sandbox.Options, test func(world)) {
	t.Helper()
	scenario.Run(t, opts, func(w *scenario.World) { test(world{w}) })
}

func address(version string) string { return "s3://packages/user-" + version + ".zip" }

// at declares a version whose package and policy both name it.
func (w world) at(version string, more ...string) string {
	if !w.HasObject(sandbox.ObjectPath(address(version))) {
		w.PutPackage(address(version), sandbox.Package{})
	}
	text := fmt.Sprintf("TypeName: Acme::Db::User\nVersion: %q\nSchemaHandlerPackage: %s\nIamPolicy: %s\n",
		version, address(version), policyFor(version))
	for _, line := range more {
		text += line + "\n"
	}
	return text
}

func policyFor(version string) string {
	return `{"Version":"2012-10-17","Statement":[` +
		`{"Effect":"Allow","Action":"s3:GetObject","Resource":"arn:aws:s3:::for-` + version + `/*"}]}`
}

func (w world) create(stack, version string, more ...string) scenario.Reply {
	return w.Resource(kind, stack).Create(w.at(version, more...))
}

// assertAt checks the default version and the record in a Region.
func (w world) assertAt(region, version string) {
	w.T.Helper()
	state := w.State()
	assert.Equal(w.T, address(version), state["type Acme::Db::User in "+region]["package"], "the default version")
	assert.Equal(w.T, version, state["parameter "+record+" in "+region]["value"], "the record")
}

func (w world) assertPolicyOf(version string) {
	w.T.Helper()
	state := w.State()
	assert.Contains(w.T, state["policy acme-db-user"]["document"], "for-"+version+"/")
	assert.Equal(w.T, state["policy acme-db-user"]["arn"], state["role acme-db-user"]["attached"])
}

func (w world) assertAllAt(version string) {
	w.T.Helper()
	w.assertAt(scenario.Region, version)
	w.assertPolicyOf(version)
}

func (w world) versions() string { return w.State()["type Acme::Db::User in us-east-1"]["versions"] }

func (w world) putRecord(value string) {
	input := &ssm.PutParameterInput{Name: new(record), Value: &value, Type: "String", Overwrite: new(true)}
	scenario.Must(ssm.NewFromConfig(w.Admin).PutParameter(w.T.Context(), input))
}

// registerByHand registers a version as another tool would.
func (w world) registerByHand(version string, asDefault bool) {
	w.PutPackage(address(version), sandbox.Package{})
	api := cfn.NewFromConfig(w.Admin)
	started := scenario.Must(api.RegisterType(w.T.Context(), &cfn.RegisterTypeInput{
		TypeName:             new("Acme::Db::User"),
		SchemaHandlerPackage: new(address(version)),
	}))
	if !asDefault {
		return
	}
	done := scenario.Must(api.DescribeTypeRegistration(w.T.Context(), &cfn.DescribeTypeRegistrationInput{
		RegistrationToken: started.RegistrationToken,
	}))
	w.setDefault(*done.TypeVersionArn)
}

func (w world) setDefault(arn string) {
	input := &cfn.SetTypeDefaultVersionInput{Arn: &arn}
	scenario.Must(cfn.NewFromConfig(w.Admin).SetTypeDefaultVersion(w.T.Context(), input))
}

func (w world) deregister(arns ...string) {
	for _, arn := range arns {
		scenario.Must(cfn.NewFromConfig(w.Admin).DeregisterType(w.T.Context(), &cfn.DeregisterTypeInput{Arn: &arn}))
	}
}

// quickStart leaves the account as the EKS Quick Start does after many upgrades
// that ended at 1.0.0: one-hour roles, policies at five versions, no journal.
func (w world) quickStart(versions int) {
	trust := func(other string) string {
		return `{"Version":"2012-10-17","Statement":[{"Effect":"Allow",` +
			`"Principal":{"Service":["resources.cloudformation.amazonaws.com","` + other + `"]},"Action":"sts:AssumeRole"}]}`
	}
	w.PutRole("/", "acme-db-user", trust("lambda.amazonaws.com"))
	w.PutRole("/", logRole, trust("cloudformation.amazonaws.com"))
	logs := `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Resource":"*","Action":[` +
		`"logs:CreateLogGroup","logs:CreateLogStream","logs:DescribeLogGroups","logs:DescribeLogStreams",` +
		`"logs:PutLogEvents","cloudwatch:ListMetrics","cloudwatch:PutMetricData"]}]}`
	for name, document := range map[string]string{"acme-db-user": policyFor("1.0.0"), logRole: logs} {
		arn := w.PutPolicy(name, document, name)
		for range 4 {
			input := &iam.CreatePolicyVersionInput{PolicyArn: &arn, PolicyDocument: &document, SetAsDefault: true}
			scenario.Must(w.IAM.CreatePolicyVersion(w.T.Context(), input))
		}
	}
	for i := range versions {
		w.registerByHand("1.0.0", i == versions-1)
	}
	w.putRecord("1.0.0")
}

func (w world) policyVersions() (ids []string) {
	arn := w.ARN("iam", "", "policy/acme-db-user")
	listed := scenario.Must(w.IAM.ListPolicyVersions(w.T.Context(), &iam.ListPolicyVersionsInput{PolicyArn: &arn}))
	for _, v := range listed.Versions {
		ids = append(ids, *v.VersionId)
	}
	return ids
}

func signature(responseURL string) string {
	return scenario.Must(url.Parse(responseURL)).Query().Get("X-Amz-Signature")
}
