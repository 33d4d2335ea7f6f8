package diff_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/live"
	"github.com/stackhand/stackhand/internal/live/diff"
	"github.com/stackhand/stackhand/internal/live/drift"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const withSecret = `
Parameters:
  ExternalId: {Type: String, NoEcho: true}
  Session: {Type: Number, Default: 3600}
Resources:
  Role:
    Type: Custom::IamRole
    Properties:
      <iam>
      RoleName: vendor
      MaxSessionDuration: !Ref Session
      AssumeRolePolicyDocument:
        Version: 2012-10-17
        Statement:
          Effect: Allow
          Principal: {AWS: "arn:aws:iam::444455556666:root"}
          Action: sts:AssumeRole
          Condition: {StringEquals: {"sts:ExternalId": !Sub "id-${ExternalId}"}}
`

func TestANoEchoParameterKeepsItsValueAndIsNeverShown(t *testing.T) {
	inAccount(t, nil, func(a *account) {
		a.stack.Parameters = map[string]string{"ExternalId": `first"secret`, "Session": "7200"}
		created := a.diffText(withSecret, a.stack.Parameters)
		assert.Contains(t, created, "id-****")
		a.mustDeploy(withSecret)

		assert.Empty(t, a.diff(withSecret, nil).Reports(), "the stack's values come before the defaults")
		assert.Empty(t, a.diff(withSecret, a.stack.Parameters).Reports())
		longer := a.diff(withSecret, map[string]string{"Session": "9000"}).Reports()
		assert.Equal(t, []string{"MaxSessionDuration"}, fields(longer[0]))
		assert.Empty(t, longer[0].Warnings)

		rotation := map[string]string{"ExternalId": "second-secret"}
		rotated := a.diffText(withSecret, rotation)
		assert.Contains(t, rotated, "id-**** -> id-****")
		deleted := a.diffText("Resources: {Queue: {Type: AWS::SQS::Queue}}", nil)
		assert.NotRegexp(t, "first|second|secret", created+rotated+deleted)
	})
}

func TestWithoutARecordTheEarlierSecretIsHiddenToo(t *testing.T) {
	withoutRecords := func(w *scenario.World) { w.Variables["RECORD_BUCKET"] = "" }
	inAccount(t, withoutRecords, func(a *account) {
		a.stack.Parameters = map[string]string{"ExternalId": "first-secret"}
		a.mustDeploy(withSecret)
		assert.Empty(t, a.diff(withSecret, nil).Reports())
		rotated := a.diffText(withSecret, map[string]string{"ExternalId": "second-secret"})
		assert.Contains(t, rotated, "(hidden) -> id-****")
		assert.NotRegexp(t, "first|second", rotated)
	})
}

func TestACreateShowsNoSecretOfTheRoleThatItMeets(t *testing.T) {
	inAccount(t, nil, func(a *account) {
		other := a.NewStack("other", scenario.Region)
		other.Parameters = map[string]string{"ExternalId": "first-secret"}
		scenario.Must(other.Deploy(a.T.Context(), a.parse(withSecret), ""))
		a.Settle()

		mine := map[string]string{"ExternalId": "second-secret"}
		refused := a.diffText(withSecret, mine)
		assert.Contains(t, refused, "AssumeRolePolicyDocument: (hidden)")
		adopted := a.diffText(withSecret+"      Adopt: true\n", mine)
		assert.Contains(t, adopted, "(hidden) -> id-****")
		assert.NotRegexp(t, "first|second", refused+adopted)
	})
}

func TestDriftShowsNoValueOfAStackWithANoEchoParameter(t *testing.T) {
	inAccount(t, nil, func(a *account) {
		a.stack.Parameters = map[string]string{"ExternalId": "first-secret"}
		a.mustDeploy(withSecret)
		scenario.Must(a.IAM.UpdateAssumeRolePolicy(a.T.Context(), &iam.UpdateAssumeRolePolicyInput{
			RoleName:       new("vendor"),
			PolicyDocument: new(scenario.Trusting("ec2.amazonaws.com")),
		}))

		report := drift.CheckIn(a.T.Context(), scenario.Must(a.ReadOnlyEnv(scenario.Region)), drift.Options{})
		shown := string(scenario.Must(json.Marshal(report)))
		assert.Contains(t, shown, `sts:ExternalId","Change":"removed","Before":"(hidden)"`)
		assert.NotContains(t, shown, "first")
	})
}

func TestWiderTrustInAnAdministratorMakesAnAdministrator(t *testing.T) {
	const admin = `
Resources:
  Role: {Type: Custom::IamRole, Properties: {<iam>, <trust>, RoleName: admin,
    ManagedPolicyArns: ["arn:aws:iam::aws:policy/AdministratorAccess"]}}`
	inAccount(t, nil, func(a *account) {
		a.mustDeploy(admin)
		otherTrust := "AssumeRolePolicyDocument: " + scenario.Trusting("lambda.amazonaws.com")
		assert.Contains(t, a.diff(strings.Replace(admin, "<trust>", otherTrust, 1), nil).Risks(), plan.Admin)
	})
}

func fields(report plan.Report) (names []string) {
	for _, c := range report.Changes {
		names = append(names, c.Field)
	}
	return names
}

const withUnknowns = `
Resources:
  Queue: {Type: AWS::SQS::Queue}
  Node: {Type: AWS::IAM::Role}
  Cluster: {Type: AWS::EKS::Cluster}
  Policy:
    Type: Custom::IamManagedPolicy
    Properties:
      <iam>
      ManagedPolicyName: reader
      PolicyDocument: {Version: 2012-10-17, Statement: {Effect: Allow, Action: "sqs:Get*", Resource: !GetAtt Queue.Arn}}
  Attachments:
    Type: Custom::IamPolicyAttachments
    Properties: {<iam>, RoleName: !Ref Node, ManagedPolicyArns: [!Ref Policy]}
  Admin:
    Type: Custom::AwsAuthMapping
    Properties: {<eks>, ClusterName: prod, Mappings: [{Arn: !GetAtt Node.Arn, Username: a, Groups: ["system:masters"]}]}
  Later:
    Type: Custom::AwsAuthMapping
    Properties: {<eks>, ClusterName: !Ref Cluster, Mappings: [{Arn: "A:role/dev", Username: dev, Groups: [dev]}]}
`

func TestValuesThatAreKnownOnlyAfterDeploymentAreShownAsThat(t *testing.T) {
	inAccount(t, nil, func(a *account) {
		text := a.diffText(withUnknowns, nil)
		assert.Contains(t, text, "~ role (known after deployment)")
		assert.Contains(t, text, "aws-auth row arn:aws:iam::111122223333:role/(known after deployment) of prod")
		assert.Contains(t, text, "system:masters  [admin, widens]")
		assert.Contains(t, text, "ClusterName: (none) -> (known after deployment)  [widens]")
		assert.Contains(t, text, `role/dev","Username":"dev","Groups":["dev"]}]  [widens]`)
		masters := a.diffText(strings.Replace(withUnknowns, "[dev]", `["system:masters"]`, 1), nil)
		assert.Contains(t, masters, `"Groups":["system:masters"]}]  [admin, widens]`)
		assert.NotRegexp(t, "shunknown|shaped|error:", text)

		a.mustDeploy(withUnknowns)
		assert.Empty(t, a.diff(withUnknowns, nil).Reports())
		wider := a.diff(strings.Replace(withUnknowns, "sqs:Get*", "sqs:*", 1), nil).Reports()
		require.Len(t, wider, 1)
		assert.Empty(t, wider[0].Warnings, "the record has the queue's ARN")
	})
}

func TestARetainedResourceGetsNoDelete(t *testing.T) {
	const retained = `
Resources:
  Role: {Type: Custom::IamRole, DeletionPolicy: Retain, UpdateReplacePolicy: Retain,
    Properties: {<iam>, <trust>, RoleName: kept}}`
	inAccount(t, nil, func(a *account) {
		a.mustDeploy(retained)
		removed := a.diff("Resources: {Queue: {Type: AWS::SQS::Queue}}", nil)
		assert.Empty(t, removed.Reports())
		assert.Contains(t, removed[0].Notes[0], "Role (kept) is retained")
		assert.True(t, a.assertTrue(strings.Replace(retained, "kept", "other", 1)))
	})
}

const oneRole = `
Resources:
  Role: {Type: Custom::IamRole, Properties: {<iam>, <trust>, RoleName: !Sub "ci-${AWS::Region}"}}`

func TestAStackSetIsFoundByItsName(t *testing.T) {
	inAccount(t, nil, func(a *account) {
		a.stack = a.NewStack("StackSet-app-01234567-89ab-cdef-0123-456789abcdef", scenario.Region)
		a.mustDeploy(oneRole)
		assert.Empty(t, a.diff(oneRole, nil).Reports())
	})
}

func TestEqualPlansAreShownOnceAndAPlaceThatFailsStopsNoOther(t *testing.T) {
	inAccount(t, nil, func(a *account) {
		regions := []string{"us-east-1", "eu-west-1", "eu-north-1"}
		for _, region := range regions {
			require.NoError(t, a.SeedInstall(a.T.Context(), region))
		}
		a.Intercept(func(c sandbox.Call) sandbox.Fault {
			if c.Region == "eu-north-1" && c.Action == "cloudformation:ListExports" {
				return sandbox.Fault{Refuse: sandbox.Denied(c)}
			}
			return sandbox.Fault{}
		})
		install := live.Install{Env: scenario.Must(a.ReadOnlyEnv(scenario.Region)), Prefix: "stackhand"}
		request := diff.Request{Template: a.parse(oneRole), StackName: "app"}
		result := diff.Run(a.T.Context(), install.Places(regions, nil), request, func(string, int, int) {})

		text := strings.Join(result.Lines(plan.Renderer{}), "\n")
		assert.Contains(t, text, "111122223333 in us-east-1, eu-west-1\n  Create Role (Custom::IamRole)\n"+
			"    + role ci-${AWS::Region}")
		assert.Contains(t, text, "111122223333 in eu-north-1\n  error: list the exports: cloudformation:ListExports")
		assert.NotContains(t, text, "function's role")
		assert.False(t, result.Complete())
		assert.Len(t, result.Document().Resources, 2)
		assert.NotContains(t, string(scenario.Must(json.Marshal(result.Document()))), "null")
	})
}

func TestAClusterThatCannotBeReadSaysHowToGrantThat(t *testing.T) {
	inAccount(t, nil, func(a *account) {
		require.NoError(t, a.SeedCluster(a.T.Context(), scenario.Region, "other"))
		source := oneRole + "\n  Team: {Type: Custom::AwsAuthMapping, Properties: {<eks>, ClusterName: other," +
			` Mappings: [{Arn: "A:role/dev", Username: dev, Groups: [dev]}]}}`
		reports := a.diff(source, nil).Reports()
		assert.Empty(t, reports[0].Error)
		assert.Contains(t, reports[1].Error, "stackhand grant --read-only --cluster other")
	})
}

func TestTheReadOnlyRoleCanOnlyRead(t *testing.T) {
	inAccount(t, nil, func(a *account) {
		for _, grant := range scenario.Must(a.ReadOnlyPolicy()).Grants() {
			assert.Regexp(t, `:(Get|List|Describe|BatchDescribe)`, grant)
		}
		env := scenario.Must(a.ReadOnlyEnv(scenario.Region))
		for _, need := range []sandbox.Need{
			{Action: "s3:GetObject", Resource: "arn:aws:s3:::payroll/2026.csv"},
			{Action: "s3:PutObject", Resource: "arn:aws:s3:::" + rehearse.RecordBucket(scenario.Region) + "/iam/a"},
			{Action: "ssm:GetParameter", Resource: a.ARN("ssm", scenario.Region, "parameter/db/password")},
			{Action: "sts:AssumeRole", Resource: a.Own()},
		} {
			assert.False(t, a.Permits(rehearse.ReadOnlyRole, need), need)
		}
		c := scenario.Must(live.Install{Env: env}.OpenCluster(a.T.Context(), scenario.ClusterName))
		defer c.Close()
		_, err := c.Save(a.T.Context(), scenario.Must(c.Get(a.T.Context(), "aws-auth")))
		assert.ErrorContains(t, err, "HTTP 403")
	})
}

func TestMarkdownKeepsValuesInsideItsCodeBlock(t *testing.T) {
	report := plan.NewReport(plan.Subject{LogicalID: "Role", Type: "Custom::IamRole", Action: "Create"})
	report.Changes = []plan.Change{plan.Created("role a"), {Thing: "role a", Field: "Description", After: "x\n```\n@all"}}
	result := diff.Result{{Account: "111122223333", Region: "us-east-1", Resources: []plan.Report{report}}}
	assert.Contains(t, result.Markdown("app"),
		"````diff\nCreate Role (Custom::IamRole)\n+   role a\n      Description: x\\n```\\n@all\n````\n")
}

func TestParseParameters(t *testing.T) {
	for _, source := range []string{
		`[{"ParameterKey": "A", "ParameterValue": "1,2"}, {"ParameterKey": "B", "UsePreviousValue": true}]`,
		`{"A": "1,2"}`,
		"A: [1, 2]",
		"- ParameterKey: A\n  ParameterValue: 1,2",
	} {
		assert.Equal(t, map[string]string{"A": "1,2"}, scenario.Must(diff.ParseParameters([]byte(source))))
	}
	for _, source := range []string{"", "hunter2", "[hunter2]", "A: {B: hunter2}", "A: *hunter2"} {
		_, err := diff.ParseParameters([]byte(source))
		require.Error(t, err, source)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
