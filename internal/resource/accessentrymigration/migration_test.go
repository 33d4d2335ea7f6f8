package accessentrymigration_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stackhand/stackhand/internal/plan"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const (
	kind     = "Custom::AccessEntryMigration"
	toMixed  = "Approve: true\n"
	toAPI    = "Approve: true\nTargetAuthenticationMode: API\n"
	nodeName = "system:node:{{EC2PrivateDNSName}}"
	sso      = "A:role/AWSReservedSSO_Admin_0123456789abcdef"
	foreign  = "arn:aws:iam::444455556666:role/dev"

	create     = "eks:CreateAccessEntry"
	switchMode = "eks:UpdateClusterConfig"
)

func run(t *testing.T, opts sandbox.Options, test func(*scenario.Cluster)) {
	t.Helper()
	opts.ClusterUpdate = max(opts.ClusterUpdate, time.Minute)
	scenario.Run(t, opts, func(w *scenario.World) { test(w.Cluster()) })
}

// add makes a role and maps it.
func add(c *scenario.Cluster, arn, username string, groups ...string) {
	c.Principals(arn)
	c.AddRole(awsauth.WithoutPath(arn), username, groups...)
}

// populate gives the cluster an administrator, a developer and a node group, and returns their ARNs.
func populate(c *scenario.Cluster) []string {
	add(c, sso, "admin:{{SessionName}}", "system:masters", "auditors")
	add(c, "A:role/teams/dev", "dev", "view")
	add(c, "A:role/node", nodeName, "system:bootstrappers", "system:nodes")
	c.Describe(func(k *sandbox.Cluster) {
		k.NodeGroups = map[string]sandbox.NodeGroup{"blue": {Role: c.Expand("A:role/node")}}
	})
	return []string{sso, "A:role/teams/dev", "A:role/node", c.Own()}
}

func access(c *scenario.Cluster, arns []string) map[string]string {
	all := map[string]string{}
	for _, arn := range arns {
		all[arn] = c.Access(arn)
	}
	return all
}

func migrate(c *scenario.Cluster, properties string) scenario.Reply {
	return c.Resource(kind, "migration").Create(c.With(properties))
}

// refused runs a migration that must fail before any change.
func refused(c *scenario.Cluster, properties string, reason ...string) {
	c.T.Helper()
	r := c.Resource(kind, "migration")
	assert.Empty(c.T, c.Writes(func() {
		r.Create(c.With(properties)).Fails(reason...)
		r.Delete().Succeeds()
	}))
}

// during does something just before the nth call of an action.
func during(c *scenario.Cluster, action string, nth int, do func()) {
	c.On(action, func(n int, _ sandbox.Call) sandbox.Fault {
		if n == nth {
			do()
		}
		return sandbox.Fault{}
	})
}

func TestOnACluster(t *testing.T) {
	scenario.OnClusters(t, map[string]func(*scenario.Cluster){
		"step by step, and back": func(c *scenario.Cluster) {
			arns := populate(c)
			before, data, r := access(c, arns), c.Data(), c.Resource(kind, "migration")
			var planned scenario.Reply
			assert.Empty(c.T, c.Writes(func() { planned = r.Create(c.With("")).Succeeds() }))
			assert.Equal(c.T, "CONFIG_MAP mode; 0 of 3 migrated, 0 blocked; not approved, so nothing was changed", planned.Data["Summary"])
			assert.Regexp(c.T, `"msg":"plan".*role/dev".*"verdict":"migrate"`, c.Logged())

			mixed := r.Update(c.With(toMixed + "ApprovedPlanHash: " + planned.Data["PlanHash"])).Succeeds()
			assert.Equal(c.T, "API_AND_CONFIG_MAP mode; 3 of 3 migrated, 0 blocked", mixed.Data["Summary"])
			assert.Equal(c.T, before, access(c, arns))
			assert.Equal(c.T, data, c.Data())

			assert.Equal(c.T, "API", r.Update(c.With(toAPI)).Succeeds().Data["AuthenticationMode"])
			assert.Equal(c.T, before, access(c, arns))
			assert.False(c.T, c.ConfigMap(awsauth.Name).Exists())
			assert.Equal(c.T, data, c.ConfigMap(awsauth.BackupName).Data)

			assert.Empty(c.T, c.Writes(func() {
				assert.Equal(c.T, "API", r.RollBack().Succeeds().Data["AuthenticationMode"])
				r.Update(c.With("")).Succeeds()
				r.Delete().Succeeds()
			}))
		},
		"rows that change while entries are made are followed": func(c *scenario.Cluster) {
			populate(c)
			add(c, "A:role/leaver", "leaver", "system:masters")
			during(c, create, 1, func() {
				c.Replace("role/leaver", "role/gone")
				c.Replace(`"view"`, `"edit"`)
				add(c, "A:role/late", "late")
			})
			migrate(c, toAPI).Succeeds()
			assert.Equal(c.T, map[string]string{"A:role/leaver": "none", "A:role/dev": "dev [edit]", "A:role/late": "late []"},
				access(c, []string{"A:role/leaver", "A:role/dev", "A:role/late"}))
		},
		"an aws-auth that changes during the switch is kept": func(c *scenario.Cluster) {
			populate(c)
			during(c, switchMode, 2, func() { add(c, "A:role/late", "late") })
			assert.Contains(c.T, migrate(c, toAPI).Succeeds().Data["Summary"], "aws-auth changed after it was backed up, and was kept")
			assert.Contains(c.T, c.Data()["mapRoles"], "late")
		},
		"the function's own row may be system:masters": func(c *scenario.Cluster) {
			arns := populate(c)
			c.Replace("- stackhand\n", "- system:masters\n")
			before := access(c, arns)
			calls := c.Calls(func() { migrate(c, toAPI).Succeeds() })
			assert.Equal(c.T, before, access(c, arns))
			calls = slices.DeleteFunc(calls, func(call sandbox.Call) bool { return call.Action != create })
			assert.Equal(c.T, c.Own(), *calls[len(calls)-1].Input.(*eks.CreateAccessEntryInput).PrincipalArn)
		},
	})
}

func TestSweep(t *testing.T) {
	scenario.Sweep(t, map[string]scenario.Scenario{
		"to API, as system:masters": func(w *scenario.World) provider.Event {
			c := w.Cluster()
			add(c, "A:role/dev", "dev", "view")
			c.Replace("- stackhand\n", "- system:masters\n")
			return c.Resource(kind, "migration").Event(plan.Create, c.With(toAPI))
		},
	})
}

func TestBlockedRowsKeepTheClusterFromAPIMode(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		populate(c)
		add(c, "A:role/monitor", "monitor", "system:monitoring", "view")
		add(c, "A:role/AWSServiceRoleForAmazonEMRContainers", "emr-containers")
		c.Edit(func(data map[string]string) {
			data["mapAccounts"], data["mapUsers"] = "- 444455556666", "- username: nobody"
		})
		refused(c, toAPI, "mapRoles item 5", "system:monitoring", "mapRoles item 6", "mapUsers item 1", "mapAccounts item 1 444455556666", "Overrides", "Abandon")
		refused(c, toAPI+"Abandon: "+c.Own(), "function's own role")
		refused(c, toMixed+"Overrides: {Groups: view, Arn: "+c.Own()+"}", "from the function's own role")
		assert.Equal(t, "4", migrate(c, "TargetAuthenticationMode: API").Succeeds().Data["BlockedCount"])

		assert.Equal(t, "API_AND_CONFIG_MAP mode; 3 of 3 migrated, 4 blocked", migrate(c, toMixed).Succeeds().Data["Summary"])
		assert.Equal(t, "monitor [system:monitoring view]", c.Access("A:role/monitor"))

		c.PutServiceEntry(c.Admin.Region, scenario.ClusterName, c.Expand("A:role/aws-service-role/service.amazonaws.com/AWSServiceRoleForAmazonEMRContainers"))
		c.Edit(func(data map[string]string) { delete(data, "mapUsers") })
		migrate(c, toAPI+"Abandon: ['444455556666']\nOverrides: {Arn: A:role/monitor, Groups: view}").Succeeds()
		assert.Equal(t, "monitor [view]", c.Access("A:role/monitor"))
		assert.Equal(t, "none", c.Access(foreign))
		assert.Nil(t, c.Entry("arn:aws:iam::444455556666:root"))
	})
}

func TestDeadRowsAndOtherAccountsLetNobodyIn(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		populate(c)
		add(c, "A:role/ci", "ci", "system:masters")
		c.AddRole("A:role/CI", "ci", "deployers")
		c.Principals("A:role/teams/data", "A:role/auditor")
		c.AddRole("A:role/teams/data", "data", "system:masters")
		c.AddRole("A:role/deleted", "deleted", "system:masters")
		c.AddRole("arn:aws:iam::444455556666:role/auditor", "auditor", "system:masters")
		arns := []string{"A:role/ci", "A:role/teams/data", "A:role/auditor", "arn:aws:iam::444455556666:role/auditor"}
		before := access(c, arns)
		migrate(c, toAPI).Succeeds()
		assert.Equal(t, before, access(c, arns))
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
		r.Create(c.With(approval())).Succeeds()
		add(c, "A:role/later", "later")
		r.Update(c.With(reviewed)).Fails("ApprovedPlanHash")
		assert.Contains(t, r.RollBack().Succeeds().Data["Summary"], "has been carried out")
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

func TestALaterRunRespectsWhatPeopleDidSince(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		populate(c)
		migrate(c, toMixed).Succeeds()
		c.Edit(func(data map[string]string) { clear(data) }) // as AWS's guide advises
		add(c, "A:role/new", "new")
		migrate(c, toAPI).Succeeds()
		assert.Equal(t, []string{"dev [view]", "new []"}, []string{c.Access("A:role/dev"), c.Access("A:role/new")})
		assert.Regexp(t, `teams/dev".*its row has gone, but its migrated entry stays`, c.Logged())
	})
}

func TestTheNextDeploymentCorrectsARunThatFailed(t *testing.T) {
	run(t, sandbox.Options{Latency: time.Millisecond}, func(c *scenario.Cluster) {
		arns := populate(c)
		before := access(c, arns)
		c.Deny("eks:AssociateAccessPolicy")
		migrate(c, toMixed).Fails("eks:AssociateAccessPolicy")
		assert.Equal(t, before, access(c, arns), "an entry that cannot be finished is removed")
		assert.NotNil(t, c.Entry("A:role/teams/dev"))

		c.Intercept(nil)
		c.Replace("role/dev", "role/gone")
		migrate(c, toMixed).Succeeds()
		assert.Equal(t, "none", c.Access("A:role/dev"))
	})
}

func TestAPrincipalThatEKSRefusesIsRetriedAndThenNamed(t *testing.T) {
	run(t, sandbox.Options{Lag: time.Second}, func(c *scenario.Cluster) {
		populate(c)
		c.AddRole(foreign, "dev")
		start := time.Now()
		c.On(create, func(_ int, call sandbox.Call) sandbox.Fault {
			if *call.Input.(*eks.CreateAccessEntryInput).PrincipalArn == foreign || time.Since(start) < time.Minute+8*time.Second {
				return sandbox.Fault{Refuse: &sandbox.Error{Status: 400, Code: "InvalidParameterException", Message: "The specified principalArn is invalid: invalid principal."}}
			}
			return sandbox.Fault{}
		})
		reason := migrate(c, toAPI).Fails(foreign + " (EKS refused its entry").Reason
		assert.Equal(t, 1, strings.Count(reason, "EKS refused"))
		migrate(c, toAPI+"Abandon: "+foreign).Succeeds()
	})
}

func TestLongRunsLogTheirProgress(t *testing.T) {
	run(t, sandbox.Options{Rates: map[string]float64{"eks": 5}}, func(c *scenario.Cluster) {
		c.Edit(func(data map[string]string) {
			for i := range 60 {
				data["mapRoles"] += fmt.Sprintf("- {rolearn: '%s%d', username: u}\n", foreign, i)
			}
		})
		assert.Equal(t, "61", migrate(c, toMixed).Succeeds().Data["MigratedCount"])
		assert.Regexp(t, regexp.MustCompile(`"creating access entries".*"done":\d+,"total":61`), c.Logged())
	})
}

func TestInvalidProperties(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		refused(c, "TargetAuthenticationMode: CONFIG_MAP\nAbandon: ops\nOverrides: [{Arn: A:role/a, Groups: system:nodes}, {Username: x}]",
			"TargetAuthenticationMode:", "Abandon:", "Overrides[0]: cannot be an access entry", "Overrides[1].Arn: is required")
	})
}
