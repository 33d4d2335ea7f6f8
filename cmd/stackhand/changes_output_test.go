package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

const mastersMapping = `Resources:
  Team:
    Type: Custom::AwsAuthMapping
    Properties:
      ServiceToken: !ImportValue stackhand-eks
      ClusterName: prod
      Mappings:
        - Arn: !Sub arn:aws:iam::${AWS::AccountId}:role/payments-pipeline
          Groups: [payments-edit, system:masters]
`

// roleTrusting is a template whose role trusts the GitHub repositories that match a pattern.
func roleTrusting(t *testing.T, sid, repositories string) string {
	return file(t, fmt.Sprintf(`Resources:
  Deployer:
    Type: Custom::IamRole
    Properties:
      ServiceToken: !ImportValue stackhand-iam
      RoleName: deployer
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: %s
            Effect: Allow
            Action: sts:AssumeRoleWithWebIdentity
            Principal:
              Federated: !Sub arn:aws:iam::${AWS::AccountId}:oidc-provider/token.actions.githubusercontent.com
            Condition:
              StringLike: {"token.actions.githubusercontent.com:sub": "%s"}
`, sid, repositories))
}

// lineWith is the first line of output that has a fragment.
func lineWith(t *testing.T, output, fragment string) string {
	t.Helper()
	for line := range strings.Lines(output) {
		if strings.Contains(line, fragment) {
			return line
		}
	}
	require.Failf(t, "no such line", "no line has %q in:\n%s", fragment, output)
	return ""
}

func TestRehearseShowsThatAMappingMakesAnAdministrator(t *testing.T) {
	output := stackhand(t, exitOK, "rehearse", file(t, mastersMapping))
	groups := lineWith(t, output, "system:masters")
	assert.Contains(t, groups, "payments-edit")
	assert.Contains(t, groups, "[admin, widens]")
}

func TestRehearseShowsAWiderConditionBehindARenamedSid(t *testing.T) {
	narrow := roleTrusting(t, "Payments", "repo:acme/payments:*")
	wide := roleTrusting(t, "PaymentsPipeline", "repo:*")
	condition := lineWith(t, stackhand(t, exitOK, "rehearse", narrow, wide), "repo:*")
	assert.Regexp(t, `repo:acme/payments:\*.* -> .*repo:\*.*\[widens`, condition)
}

func TestOnlyVerboseShowsBookkeepingAndTheAccount(t *testing.T) {
	path := roleTrusting(t, "Payments", "repo:acme/payments:*")
	brief := stackhand(t, exitOK, "rehearse", path)
	assert.Contains(t, brief, "+ role deployer")
	assert.NotContains(t, brief, "tag stackhand:")
	assert.NotContains(t, brief, "In the account:")

	plans, account, found := strings.Cut(stackhand(t, exitOK, "rehearse", path, "-v"), "In the account:")
	require.True(t, found)
	assert.Contains(t, plans, "tag stackhand:")
	assert.Contains(t, account, "+ role deployer")
}

func TestPlansAreGroupedByResourceAndRegion(t *testing.T) {
	narrow := roleTrusting(t, "Payments", "repo:acme/payments:*")
	wide := roleTrusting(t, "Payments", "repo:*")
	rolledBack := rehearsal(t, narrow, wide, "--fail", "Deployer").Phases[1].Plans
	require.Len(t, rolledBack, 2, "the update and its rollback")
	assert.Equal(t, plan.Subject{
		LogicalID: "Deployer",
		Type:      "Custom::IamRole",
		Account:   sandbox.AccountID,
		Region:    rehearse.DefaultRegion,
		Action:    "Update",
	}, rolledBack[0].Subject)
	assert.Contains(t, rolledBack[0].Changes[0].After, "repo:*")
	assert.Contains(t, rolledBack[1].Changes[0].Before, "repo:*")

	output := stackhand(t, exitOK, "rehearse", narrow, "--regions", "us-west-2,eu-west-1")
	const heading = `Create Deployer \(Custom::IamRole\) in `
	assert.Regexp(t, `(?s)`+heading+`us-west-2\n.*`+heading+`eu-west-1\n`, output)
}

func TestAFailedRequestHasItsReasonInItsPlan(t *testing.T) {
	synced := file(t, "Resources: {Queue: {Type: AWS::SQS::Queue}}")
	output := stackhand(t, exitFailed,
		"rehearse", examplesDir+"sync-from-s3.yaml", "--synced-template", synced, "-o", "json")
	plans := decoded[rehearse.Rehearsal](t, output).Phases[0].Plans
	require.NotEmpty(t, plans)
	assert.Contains(t, plans[0].Error, "do not exist in the template")
}
