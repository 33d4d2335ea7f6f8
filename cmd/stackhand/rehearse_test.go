package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// rehearsal runs a rehearsal that must succeed, and decodes its JSON.
func rehearsal(t *testing.T, args ...string) rehearse.Rehearsal {
	t.Helper()
	args = append([]string{"rehearse", "-o", "json"}, args...)
	return decoded[rehearse.Rehearsal](t, stackhand(t, exitOK, args...))
}

// statuses lists the stack's status after each phase.
func statuses(r rehearse.Rehearsal) []string {
	var all []string
	for _, phase := range r.Phases {
		all = append(all, phase.Statuses[rehearse.DefaultRegion])
	}
	return all
}

func TestRehearseRollsBack(t *testing.T) {
	failedUpdate := rehearsal(t, registerTypes, "--next-parameter", "Version=2.0.0", "--fail", "HelmType")
	assert.Equal(t, []string{"CREATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE", "DELETE_COMPLETE"}, statuses(failedUpdate))

	failedCreate := rehearsal(t, registerTypes, "--fail", "HelmType")
	assert.Equal(t, []string{"ROLLBACK_COMPLETE", "DELETE_COMPLETE"}, statuses(failedCreate))
}

func TestRehearseAStackSet(t *testing.T) {
	const shared = examplesDir + "shared-iam.yaml"
	created := rehearsal(t, shared, "--regions", "cn-north-1,cn-northwest-1").Phases[0]
	want := map[string]string{"cn-north-1": "CREATE_COMPLETE", "cn-northwest-1": "CREATE_COMPLETE"}
	assert.Equal(t, want, created.Statuses)

	regional := strings.Replace(contentOf(t, shared), "acme-artifacts-*", "acme-artifacts-${AWS::Region}", 1)
	output := stackhand(t, exitFailed, "rehearse", file(t, regional), "--regions", "us-east-1,eu-west-1")
	assert.Contains(t, output, "is declared differently by ArtifactsPolicy")
}

func TestRehearseFailsWhenTheStackWould(t *testing.T) {
	output := stackhand(t, exitFailed, "rehearse", file(t, module+"Outputs: {X: {Value: !GetAtt Module.Nope}}"))
	assert.Contains(t, output, "Module has no attribute Nope")
	assert.Contains(t, output, "ROLLBACK_COMPLETE")
	assert.Contains(t, output, "note: Bucket has a placeholder value")

	const oldFunction = "arn:aws:lambda:us-east-1:111122223333:function:old"
	quickStart := strings.Replace(module, "!ImportValue stackhand-registry", oldFunction, 1)
	output = stackhand(t, exitFailed, "rehearse", file(t, quickStart), file(t, module))
	assert.Contains(t, output, "cannot change a ServiceToken")

	misspelt := strings.Replace(module, "RegisterType", "RegisterTyp", 1)
	assert.Contains(t, stackhand(t, exitFailed, "rehearse", file(t, misspelt)), "did you mean RegisterType?")
}

func TestRehearseWithASavedAWSAuth(t *testing.T) {
	clashing := strings.NewReplacer("role/dev", "role/payments-pipeline", sandbox.AccountID, "999988887777")
	saved := file(t, clashing.Replace(contentOf(t, shapes+"mixed-quoting.yaml")))
	output := stackhand(t, exitFailed, "rehearse", teamAccess, "--aws-auth", saved)
	assert.Contains(t, output, "999988887777:role/payments-pipeline is declared as")

	output = stackhand(t, exitError, "rehearse", teamAccess, "--aws-auth", shapes+"broken.yaml")
	assert.Contains(t, output, "mapRoles does not parse")

	output = stackhand(t, exitError, "rehearse", teamAccess, "--aws-auth", teamAccess)
	assert.Contains(t, output, "kubectl get configmap")
}

func TestTheMappingExamplesServeEveryMode(t *testing.T) {
	things := map[string]string{
		"CONFIG_MAP":         "aws-auth row",
		"API_AND_CONFIG_MAP": "aws-auth row",
		"API":                "access entry",
	}
	for _, name := range []string{"team-access", "karpenter-nodes", "sso-permission-set"} {
		for mode, thing := range things {
			output := stackhand(t, exitOK, "rehearse", examplesDir+name+".yaml", "--authentication-mode", mode)
			assert.Contains(t, output, "+ "+thing)
			assert.Contains(t, output, "- "+thing)
		}
	}
}

func TestRehearseGivesAccessPoliciesAClusterThatCanHaveThem(t *testing.T) {
	const example = examplesDir + "access-policies.yaml"
	output := stackhand(t, exitOK, "rehearse", teamAccess, example)
	assert.Contains(t, output, "is taken to be in API_AND_CONFIG_MAP mode")
	assert.Contains(t, output, "AmazonEKSEditPolicy")
	assert.NotContains(t, output, "list-access-policies")

	output = stackhand(t, exitFailed, "rehearse", example, "--authentication-mode", "CONFIG_MAP")
	assert.Contains(t, output, "CREATE_FAILED")

	unknown := file(t, strings.Replace(contentOf(t, example), "AmazonEKSEditPolicy", "AmazonEKSNextPolicy", 1))
	assert.Contains(t, stackhand(t, exitOK, "rehearse", unknown), `"AmazonEKSNextPolicy" is taken to exist`)
}

func TestRehearseKnowsTheOwnersInASavedAWSAuth(t *testing.T) {
	var saved string
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		c := w.Cluster()
		team := c.Resource("Custom::AwsAuthMapping", "payments/Team")
		team.Create(c.With("Mappings: {Arn: A:role/payments-pipeline, Username: old}")).Succeeds()
		saved = saveAWSAuth(t, c)
	})
	output := stackhand(t, exitFailed, "rehearse", teamAccess, "--aws-auth", saved)
	assert.Contains(t, output, "Team of the stack payments declares")
	stackhand(t, exitOK, "rehearse", teamAccess, "--aws-auth", saved, "--stack-name", "payments")
}

func TestRehearseReachesNoSource(t *testing.T) {
	for _, kind := range []string{"git", "oci", "s3"} {
		assert.Contains(t, stackhand(t, exitOK, "rehearse", examplesDir+"sync-from-"+kind+".yaml"), "+ stack acme-")
	}
	synced := file(t, scenario.Versioned("1"))
	output := stackhand(t, exitFailed, "rehearse", examplesDir+"sync-from-s3.yaml", "--synced-template", synced)
	assert.Contains(t, output, "Parameters: [RetentionDays] do not exist in the template")
}

func TestRehearseShowsARollbackAfterWhatItReverses(t *testing.T) {
	roles := func(description string) string {
		properties := "ServiceToken: !ImportValue stackhand-iam, Description: " + description +
			", AssumeRolePolicyDocument: " + scenario.Trusting("ec2.amazonaws.com")
		return file(t, "Resources:\n"+
			"  Second: {Type: Custom::IamRole, DependsOn: First, Properties: {RoleName: b, "+properties+"}}\n"+
			"  First: {Type: Custom::IamRole, Properties: {RoleName: a, "+properties+"}}\n")
	}
	output := stackhand(t, exitOK, "rehearse", roles("old"), roles("new"), "--fail", "Second")
	var headings []string
	for line := range strings.Lines(output) {
		if heading, found := strings.CutSuffix(strings.TrimSpace(line), " (Custom::IamRole)"); found {
			headings = append(headings, heading)
		}
	}
	assert.Equal(t, []string{
		"Create First", "Create Second",
		"Update First", "Update Second", "Rollback: Update First", "Rollback: Update Second",
		"Delete Second", "Delete First",
	}, headings)
}
