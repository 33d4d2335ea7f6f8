package accessentrymigration_test

import (
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const creator = "A:user/admin"

func mapCreator(c *scenario.Cluster, groups string) {
	c.Edit(func(data map[string]string) {
		data["mapUsers"] = c.Expand("- {userarn: '" + creator + "', username: founder, groups: " + groups + "}\n")
	})
}

func TestTheCreatorsRowDoesNotStopTheMigration(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		mapCreator(c, "[system:masters]")
		assert.Contains(t, fmt.Sprint(preview(c, "").Warnings), "the cluster's creator")

		// No preview can know who the creator is, so this request departs from its own: EKS makes that entry.
		c.On(create, func(_ int, call sandbox.Call) sandbox.Fault {
			assert.NotEqual(t, c.Expand(creator), *call.Input.(*eks.CreateAccessEntryInput).PrincipalArn)
			return sandbox.Fault{}
		})
		migrate(c, toAPI).Succeeds()
		assert.Equal(t, cluster.APIMode, c.Mode())
		assert.Equal(t, c.Expand(creator+" [] admin"), c.Access(creator))
		assert.Regexp(t, `user/admin.*"verdict":"present".*its username becomes`, c.Logged())
	})
}

func TestTheCreatorsRowIsBlockedIfItWouldLoseGroups(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		mapCreator(c, "[system:masters, auditors]")
		migrate(c, toAPI).Fails("user/admin (an entry exists that overrides", "auditors")
		assert.Equal(t, cluster.MixedMode, c.Mode())
		migrate(c, toAPI+"Overrides: {Arn: "+creator+", Groups: system:masters}").Succeeds()
		assert.Equal(t, cluster.APIMode, c.Mode())
	})
}

// addSessionNodes maps a role that the given services can assume, for nodes that are named by their session.
func addSessionNodes(c *scenario.Cluster, name string, services ...string) {
	trust := fmt.Sprintf(`{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "sts:AssumeRole", `+
		`"Principal": {"Service": %s}}]}`, scenario.Payload(services))
	scenario.Must(c.IAM.CreateRole(c.T.Context(), &iam.CreateRoleInput{RoleName: &name, AssumeRolePolicyDocument: &trust}))
	c.AddRole("A:role/"+name, "system:node:{{SessionName}}", "system:bootstrappers", "system:nodes")
}

func TestWithoutRemoteNetworksNodesNamedByInstanceIDAreEC2(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		addSessionNodes(c, "workers", "ec2.amazonaws.com", "ssm.amazonaws.com")
		migrate(c, toAPI).Succeeds()
		assert.Equal(t, cluster.EC2, c.Entry("A:role/workers")["access"])
	})
}

func TestWithRemoteNetworksTheRoleOrAnOverrideTellsTheType(t *testing.T) {
	for _, chosen := range []string{cluster.EC2, cluster.Hybrid} {
		run(t, sandbox.Options{}, func(c *scenario.Cluster) {
			c.Describe(func(k *sandbox.Cluster) { k.RemoteNetworks = true })
			addSessionNodes(c, "cloud", "ec2.amazonaws.com")
			addSessionNodes(c, "factory", "ssm.amazonaws.com")
			addSessionNodes(c, "either", "ec2.amazonaws.com", "rolesanywhere.amazonaws.com")
			refused(c, toAPI, "role/either (the cluster has remote networks", "HYBRID_LINUX or EC2 in Overrides")

			migrate(c, toAPI+"Overrides: {Arn: A:role/either, Type: "+chosen+"}").Succeeds()
			assert.Equal(t, cluster.EC2, c.Entry("A:role/cloud")["access"])
			assert.Equal(t, cluster.Hybrid, c.Entry("A:role/factory")["access"])
			assert.Equal(t, chosen, c.Entry("A:role/either")["access"])
		})
	}
}
