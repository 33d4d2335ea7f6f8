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
	ctx := t.Context()
	moto := iam.NewFromConfig(w.withMoto("iam", "ssm", "sts"))
	trust := scenario.Trusting("ec2.amazonaws.com")
	scenario.Must(moto.CreateRole(ctx, &iam.CreateRoleInput{RoleName: new("eks-nodes"), AssumeRolePolicyDocument: &trust}))
	attached := func(role string) (names []string) {
		listed := scenario.Must(moto.ListAttachedRolePolicies(ctx, &iam.ListAttachedRolePoliciesInput{RoleName: &role}))
		for _, p := range listed.AttachedPolicies {
			names = append(names, *p.PolicyName)
		}
		return names
	}

	east := w.NewStack("iam", "us-east-1")
	west := w.NewStack("iam", "eu-west-1")
	support := map[string]string{"DeployerAccess": "SupportUser"}
	w.deploy(east, "shared-iam.yaml", "CREATE_COMPLETE", "", nil)
	w.deploy(west, "shared-iam.yaml", "CREATE_COMPLETE", "", nil)
	w.deploy(east, "shared-iam.yaml", "UPDATE_ROLLBACK_COMPLETE", "Deployer", support)
	assert.ElementsMatch(t, []string{"acme-deployer", "acme-read-artifacts", "ViewOnlyAccess"}, attached("acme-deployer"))
	w.deploy(east, "shared-iam.yaml", "UPDATE_COMPLETE", "", support)

	scenario.Must(east.Delete(ctx))
	assert.ElementsMatch(t, []string{"acme-deployer", "acme-read-artifacts", "SupportUser"}, attached("acme-deployer"))
	assert.ElementsMatch(t, []string{"acme-read-artifacts", "AmazonSSMManagedInstanceCore"}, attached("eks-nodes"))

	old := w.Resource("Custom::IamManagedPolicy", "p/Old")
	renamed := w.Resource("Custom::IamManagedPolicy", "p/New")
	old.Create("ManagedPolicyName: p\nPolicyDocument: " + scenario.AnyPolicy).Succeeds()
	const denyAll = `{Version: 2012-10-17, Statement: {Effect: Deny, Action: "*", Resource: "*"}}`
	changed := renamed.Create("ManagedPolicyName: p\nPolicyDocument: " + denyAll).Succeeds()
	assert.Equal(t, "v2", changed.Data["DefaultVersionId"])
	renamed.RollBack().Succeeds()
	restored := old.Update(string(old.Properties)).Succeeds()
	assert.Equal(t, "v3", restored.Data["DefaultVersionId"], "the rename was rolled back")
	old.Delete().Succeeds()

	scenario.Must(west.Delete(ctx))
	assert.Len(t, scenario.Must(moto.ListRoles(ctx, &iam.ListRolesInput{})).Roles, 1)
	assert.Empty(t, scenario.Must(moto.ListPolicies(ctx, &iam.ListPoliciesInput{Scope: "Local"})).Policies)
	assert.Empty(t, attached("eks-nodes"))
	assert.Empty(t, scenario.Must(moto.GetRole(ctx, &iam.GetRoleInput{RoleName: new("eks-nodes")})).Role.Tags)
}
