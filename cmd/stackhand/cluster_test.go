package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/migration"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const (
	teamAccess = "../../templates/examples/team-access.yaml"
	shapes     = "../../internal/eks/awsauth/testdata/shapes/"
)

// servedCluster is a cluster that the user's own settings reach, as its creator.
func servedCluster(t *testing.T) *scenario.Cluster {
	w := scenario.New(t, sandbox.Options{})
	useAccount(t, scenario.Must(w.Listen(t.Context(), "127.0.0.1:0")))
	return w.Cluster()
}

func TestGrant(t *testing.T) {
	c := servedCluster(t)
	c.AddRole("A:role/blue-eks-us-east-1", "blue", "kept")
	assert.Contains(t, live(t, exitError, "grant", "--cluster", "prod", "--prefix", "blue"), "blue-eks-us-east-1 does not exist")
	c.Principals("A:role/blue-eks-us-east-1")
	assert.Contains(t, live(t, exitOK, "grant", "--cluster", "prod", "--prefix", "blue"), "through a row of aws-auth")
	assert.Equal(t, "blue [kept stackhand]", c.Access("A:role/blue-eks-us-east-1"))
	assert.Empty(t, c.Calls(func() {
		assert.Contains(t, live(t, exitOK, "grant", "--cluster", "prod", "--dry-run"), "kind: RoleBinding")
	}))

	assert.Contains(t, live(t, exitError, "grant", "--cluster", "nope"), "does not exist")
	c.AddRole("A:user/admin", "demoted")
	assert.Contains(t, live(t, exitError, "grant", "--cluster", "prod"), "credentials of an administrator")
}

func TestRehearseWithASavedAWSAuth(t *testing.T) {
	saved := strings.NewReplacer("role/dev", "role/payments-pipeline", sandbox.AccountID, "999988887777").Replace(string(scenario.Must(os.ReadFile(shapes + "mixed-quoting.yaml"))))
	assert.Contains(t, stackhand(t, exitFailed, "rehearse", teamAccess, "--aws-auth", file(t, saved)), "999988887777:role/payments-pipeline is declared as")
	assert.Contains(t, stackhand(t, exitError, "rehearse", teamAccess, "--aws-auth", shapes+"broken.yaml"), "mapRoles does not parse")
	assert.Contains(t, stackhand(t, exitError, "rehearse", teamAccess, "--aws-auth", teamAccess), "kubectl get configmap")
}

func TestTheMappingExamplesServeEveryMode(t *testing.T) {
	for _, name := range []string{"team-access", "karpenter-nodes", "sso-permission-set"} {
		for mode, thing := range map[string]string{"CONFIG_MAP": "aws-auth row", "API_AND_CONFIG_MAP": "aws-auth row", "API": "access entry"} {
			output := stackhand(t, exitOK, "rehearse", "../../templates/examples/"+name+".yaml", "--authentication-mode", mode)
			assert.Contains(t, output, "+ "+thing)
			assert.Contains(t, output, "- "+thing)
		}
	}
}

func TestRehearseKnowsTheOwnersInASavedAWSAuth(t *testing.T) {
	var saved string
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		c := w.Cluster()
		c.Resource("Custom::AwsAuthMapping", "payments/Team").Create(c.With("Mappings: {Arn: A:role/payments-pipeline, Username: old}")).Succeeds()
		saved = file(t, string(scenario.Payload(c.ConfigMap("aws-auth"))))
	})
	assert.Contains(t, stackhand(t, exitFailed, "rehearse", teamAccess, "--aws-auth", saved), "Team of the stack payments declares")
	stackhand(t, exitOK, "rehearse", teamAccess, "--aws-auth", saved, "--stack-name", "payments")
}

func TestPlanFromAFile(t *testing.T) {
	output := stackhand(t, exitOK, "plan", "--aws-auth", shapes+"sso-paths.yaml")
	assert.Regexp(t, `role/AWSReservedSSO_Dev_\w+ +dev:\{\{SessionName\}\} \[devs\] +the same +migrate \* +to an entry of type STANDARD`, output)
	assert.Contains(t, output, "* needs IAM")

	karpenter := shapes + "karpenter-node.yaml"
	plan := decoded[migration.Report](t, stackhand(t, exitFailed, "plan", "--aws-auth", karpenter, "--target", "api", "-o", "json"))
	assert.Equal(t, migration.Blocked, plan.Lines[0].Verdict)
	assert.Len(t, plan.Obstacles, 1)
	stackhand(t, exitOK, "plan", "--aws-auth", karpenter, "--abandon", sandbox.AccountID)
	overrides := file(t, "Overrides: [{Arn: 'arn:aws:iam::111122223333:role/KarpenterNode', Type: EC2_LINUX}]")
	assert.Contains(t, stackhand(t, exitOK, "plan", "--aws-auth", karpenter, "--overrides", overrides), "as Overrides says")
	assert.Contains(t, stackhand(t, exitError, "plan"), "either --aws-auth FILE or --cluster NAME")
}

func TestPlanOfAClusterHasTheHashOfItsFileAndOfTheResource(t *testing.T) {
	c := servedCluster(t)
	c.AddRole("A:role/deleted", "gone")
	fromCluster := decoded[migration.Report](t, live(t, exitOK, "plan", "--cluster", "prod", "-o", "json"))
	assert.Equal(t, migration.Dead, fromCluster.Lines[1].Verdict)
	fromFile := decoded[migration.Report](t, live(t, exitOK, "plan", "--aws-auth", file(t, string(scenario.Payload(c.ConfigMap("aws-auth")))), "-o", "json"))
	assert.True(t, fromFile.Lines[1].NeedsIAM)
	assert.Equal(t, fromCluster.Hash, fromFile.Hash)
	assert.Equal(t, fromCluster.Hash, c.Resource("Custom::AccessEntryMigration", "m").Create(c.With("")).Succeeds().Data["PlanHash"])
}
