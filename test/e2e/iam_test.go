//go:build e2e

package e2e

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestSharedIAMAgainstMoto(t *testing.T) {
	w := newWorld(t)
	moto, ctx := iam.NewFromConfig(w.withMoto("iam", "ssm", "sts")), t.Context()
	scenario.Must(moto.CreateRole(ctx, &iam.CreateRoleInput{RoleName: new("eks-nodes"), AssumeRolePolicyDocument: new(scenario.Trusting("ec2.amazonaws.com"))}))
	attached := func(role string) (names []string) {
		for _, p := range scenario.Must(moto.ListAttachedRolePolicies(ctx, &iam.ListAttachedRolePoliciesInput{RoleName: &role})).AttachedPolicies {
			names = append(names, *p.PolicyName)
		}
		return names
	}

	east, west := w.NewStack("iam", "us-east-1"), w.NewStack("iam", "eu-west-1")
	w.deploy(east, "shared-iam.yaml", "CREATE_COMPLETE", "", nil)
	w.deploy(west, "shared-iam.yaml", "CREATE_COMPLETE", "", nil)
	w.deploy(east, "shared-iam.yaml", "UPDATE_ROLLBACK_COMPLETE", "Deployer", map[string]string{"DeployerAccess": "SupportUser"})
	assert.ElementsMatch(t, []string{"acme-deployer", "acme-read-artifacts", "ViewOnlyAccess"}, attached("acme-deployer"))
	w.deploy(east, "shared-iam.yaml", "UPDATE_COMPLETE", "", map[string]string{"DeployerAccess": "SupportUser"})

	scenario.Must(east.Delete(ctx))
	assert.ElementsMatch(t, []string{"acme-deployer", "acme-read-artifacts", "SupportUser"}, attached("acme-deployer"))
	assert.ElementsMatch(t, []string{"acme-read-artifacts", "AmazonSSMManagedInstanceCore"}, attached("eks-nodes"))

	old, renamed := w.Resource("Custom::IamManagedPolicy", "p/Old"), w.Resource("Custom::IamManagedPolicy", "p/New")
	old.Create("ManagedPolicyName: p\nPolicyDocument: " + scenario.AnyPolicy).Succeeds()
	changed := renamed.Create(`{ManagedPolicyName: p, PolicyDocument: {Version: 2012-10-17, Statement: {Effect: Deny, Action: "*", Resource: "*"}}}`).Succeeds()
	assert.Equal(t, "v2", changed.Data["DefaultVersionId"])
	renamed.Delete().Succeeds()
	assert.Equal(t, "v3", old.Update(string(old.Properties)).Succeeds().Data["DefaultVersionId"], "the rename was rolled back")
	old.Delete().Succeeds()

	scenario.Must(west.Delete(ctx))
	assert.Len(t, scenario.Must(moto.ListRoles(ctx, &iam.ListRolesInput{})).Roles, 1)
	assert.Empty(t, scenario.Must(moto.ListPolicies(ctx, &iam.ListPoliciesInput{Scope: "Local"})).Policies)
	assert.Empty(t, attached("eks-nodes"))
	assert.Empty(t, scenario.Must(moto.GetRole(ctx, &iam.GetRoleInput{RoleName: new("eks-nodes")})).Role.Tags)
}
