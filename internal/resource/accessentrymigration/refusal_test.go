package accessentrymigration_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestBlockedRowsKeepTheClusterFromAPIMode(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		populate(c)
		add(c, "A:role/monitor", "monitor", "system:monitoring", "view")
		add(c, "A:role/AWSServiceRoleForAmazonEMRContainers", "emr-containers")
		c.Edit(func(data map[string]string) {
			data["mapAccounts"] = "- 444455556666"
			data["mapUsers"] = "- username: nobody"
		})
		refused(c, toAPI, "mapRoles item 5", "system:monitoring", "mapRoles item 6", "mapUsers item 1",
			"mapAccounts item 1 444455556666", "Overrides", "Abandon")
		refused(c, toAPI+"Abandon: "+c.Own(), "function's own role")
		refused(c, toMixed+"Overrides: {Groups: view, Arn: "+c.Own()+"}", "from the function's own role")
		assert.Equal(t, "4", migrate(c, "TargetAuthenticationMode: API").Succeeds().Data["BlockedCount"])

		mixed := migrate(c, toMixed).Succeeds()
		assert.Equal(t, "API_AND_CONFIG_MAP mode; 3 of 3 migrated, 4 blocked", mixed.Data["Summary"])
		assert.Equal(t, "monitor [system:monitoring view]", c.Access("A:role/monitor"))

		serviceRole := c.Expand("A:role/aws-service-role/service.amazonaws.com/AWSServiceRoleForAmazonEMRContainers")
		c.PutServiceEntry(c.Admin.Region, scenario.ClusterName, serviceRole)
		c.Edit(func(data map[string]string) { delete(data, "mapUsers") })
		migrate(c, toAPI+"Abandon: ['444455556666']\nOverrides: {Arn: A:role/monitor, Groups: view}").Succeeds()
		assert.Equal(t, "monitor [view]", c.Access("A:role/monitor"))
		assert.Equal(t, "none", c.Access(foreign))
		assert.Nil(t, c.Entry("arn:aws:iam::444455556666:root"))
	})
}

func TestTheApprovedPlanIsTheOnlyOne(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		populate(c)
		approval := func() string { return toMixed + "ApprovedPlanHash: " + migrate(c, "").Succeeds().Data["PlanHash"] }
		reviewed := approval()
		refused(c, reviewed+"\nAbandon: ['444455556666']", "ApprovedPlanHash")
		add(c, "A:role/late", "late", "system:masters")
		refused(c, reviewed, "ApprovedPlanHash")

		r := c.Resource(kind, "migration")
		carriedOut := approval()
		r.Create(c.With(carriedOut)).Succeeds()
		add(c, "A:role/later", "later")
		r.Update(c.With(reviewed)).Fails("ApprovedPlanHash")
		r.RollBack().Succeeds()
		assert.Contains(t, r.Update(c.With(carriedOut)).Succeeds().Data["Summary"], "has been carried out")
		assert.Nil(t, c.Entry("A:role/later"))
		r.Update(c.With(approval())).Succeeds()
		r.RollBack().Succeeds()
	})
}

func TestNodesKeepTheirAccess(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		populate(c)
		c.Replace(`"system:nodes"`, `"system:nodes","eks:kube-proxy-windows"`) // on a custom AMI
		refused(c, toMixed, "would take access from nodes", "the node group blue")
		c.Replace(`,"eks:kube-proxy-windows"`, "")

		add(c, "A:role/pods", "system:node:{{SessionName}}", "system:bootstrappers", "system:nodes", "system:node-proxier")
		c.Describe(func(k *sandbox.Cluster) { k.FargateProfiles = map[string]string{"default": c.Expand("A:role/pods")} })
		migrate(c, toMixed).Succeeds()
		c.DeleteEntry("A:role/pods")
		c.Replace("role/pods", "role/gone")
		refused(c, toAPI, "the Fargate profile default needs an access entry of type FARGATE_LINUX")
		c.Replace("role/gone", "role/pods")
		migrate(c, toAPI).Succeeds()
		assert.Equal(t, "FARGATE_LINUX", c.Entry("A:role/pods")["access"])
	})
}

func TestAnAdministratorMustBeLeft(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		c.Describe(func(k *sandbox.Cluster) { k.NoCreatorEntry = true })
		c.Replace("- stackhand\n", "- system:masters\n")
		migrate(c, toAPI).Fails("no administrator would be left")
		assert.Equal(t, cluster.MixedMode, c.Mode())
		refused(c, toAPI, "no administrator would be left")
	})
}

func TestEntriesThatExist(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		populate(c)
		for _, name := range []string{"same", "differs", "remade", "racer"} {
			add(c, "A:role/"+name, name, "view")
		}
		c.Describe(func(k *sandbox.Cluster) { k.Mode = cluster.MixedMode })
		c.PutEntry("A:role/same", "same", "view")
		c.PutEntry("A:role/differs", "differs", "edit")
		c.PutEntry("A:role/remade", "remade", "view")
		c.Pass(time.Hour)
		scenario.Must(c.IAM.DeleteRole(c.T.Context(), &iam.DeleteRoleInput{RoleName: new("remade")}))
		c.Principals("A:role/remade")
		refused(c, toAPI, "role/differs (an entry exists that overrides", "role/remade (its entry is older")

		var once sync.Once
		c.On(create, func(int, sandbox.Call) sandbox.Fault {
			once.Do(func() { c.PutEntry("A:role/racer", "racer", "edit") })
			return sandbox.Fault{}
		})
		assert.Equal(t, "3", migrate(c, toMixed).Succeeds().Data["BlockedCount"])
		assert.Equal(t, sandbox.Traits{"access": "same [view]"}, c.Entry("A:role/same"))
		assert.Equal(t, "racer [edit]", c.Access("A:role/racer"))
	})
}

func TestAPrincipalThatEKSRefusesIsRetriedAndThenNamed(t *testing.T) {
	run(t, sandbox.Options{Lag: time.Second}, func(c *scenario.Cluster) {
		populate(c)
		c.AddRole(foreign, "dev")
		start := time.Now()
		c.On(create, func(_ int, call sandbox.Call) sandbox.Fault {
			principal := *call.Input.(*eks.CreateAccessEntryInput).PrincipalArn
			if principal == foreign || time.Since(start) < time.Minute+8*time.Second {
				return sandbox.Fault{Refuse: &sandbox.Error{
					Status: 400, Code: "InvalidParameterException",
					Message: "The specified principalArn is invalid: invalid principal.",
				}}
			}
			return sandbox.Fault{}
		})
		reason := migrate(c, toAPI).Fails(foreign + " (EKS refused its entry").Reason
		assert.Equal(t, 1, strings.Count(reason, "EKS refused"))
		migrate(c, toAPI+"Abandon: "+foreign).Succeeds()
	})
}

func TestInvalidProperties(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		refused(c, "TargetAuthenticationMode: CONFIG_MAP\nAbandon: ops\n"+
			"Overrides: [{Arn: A:role/a, Groups: system:nodes}, {Username: x}]",
			"TargetAuthenticationMode:", "Abandon:", "Overrides[0]: cannot be an access entry",
			"Overrides[1].Arn: is required")
	})
}
