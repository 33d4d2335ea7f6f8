package accessentrymigration_test

import (
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/plan"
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

func preview(c *scenario.Cluster, properties string) plan.Summary {
	return c.Preview(c.Admin.Region, c.Resource(kind, "migration").Event(plan.Create, c.With(properties)))
}

// things names what visibly changes, in order.
func things(changes []plan.Change) []string {
	var names []string
	for _, group := range plan.Groups(plan.Visible(changes)) {
		names = append(names, group.Thing)
	}
	return names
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
		"step by step, and back":                               stepByStepAndBack,
		"rows that change while entries are made are followed": followsChangingRows,
		"an aws-auth that changes during the switch is kept":   keepsAChangedAWSAuth,
		"the function's own row may be system:masters":         migratesItsOwnAdministratorRow,
	})
}

func stepByStepAndBack(c *scenario.Cluster) {
	arns := populate(c)
	before := access(c, arns)
	data := c.Data()
	r := c.Resource(kind, "migration")
	var planned scenario.Reply
	assert.Empty(c.T, c.Writes(func() { planned = r.Create(c.With("")).Succeeds() }))
	assert.Equal(c.T, "CONFIG_MAP mode; 0 of 3 migrated, 0 blocked; not approved, so nothing was changed",
		planned.Data["Summary"])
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
}

func followsChangingRows(c *scenario.Cluster) {
	populate(c)
	add(c, "A:role/leaver", "leaver", "system:masters")
	during(c, create, 1, func() {
		c.Replace("role/leaver", "role/gone")
		c.Replace(`"view"`, `"edit"`)
		add(c, "A:role/late", "late")
	})
	migrate(c, toAPI).Succeeds()
	want := map[string]string{"A:role/leaver": "none", "A:role/dev": "dev [edit]", "A:role/late": "late []"}
	assert.Equal(c.T, want, access(c, []string{"A:role/leaver", "A:role/dev", "A:role/late"}))
}

func keepsAChangedAWSAuth(c *scenario.Cluster) {
	populate(c)
	during(c, switchMode, 2, func() { add(c, "A:role/late", "late") })
	summary := migrate(c, toAPI).Succeeds().Data["Summary"]
	assert.Contains(c.T, summary, "aws-auth changed after it was backed up, and was kept")
	assert.Contains(c.T, c.Data()["mapRoles"], "late")
}

func migratesItsOwnAdministratorRow(c *scenario.Cluster) {
	arns := populate(c)
	c.Replace("- stackhand\n", "- system:masters\n")
	before := access(c, arns)
	calls := c.Calls(func() { migrate(c, toAPI).Succeeds() })
	assert.Equal(c.T, before, access(c, arns))
	calls = slices.DeleteFunc(calls, func(call sandbox.Call) bool { return call.Action != create })
	assert.Equal(c.T, c.Own(), *calls[len(calls)-1].Input.(*eks.CreateAccessEntryInput).PrincipalArn)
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

func TestOnePreviewCoversTheWholeMove(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		populate(c)
		forecast := preview(c, toAPI)
		assert.NoError(t, forecast.Err)
		want := []string{"cluster prod", "cluster prod"} // a switch before the entries, and one after
		const ssoWithPath = "A:role/aws-reserved/sso.amazonaws.com/AWSReservedSSO_Admin_0123456789abcdef"
		for _, arn := range []string{ssoWithPath, "A:role/teams/dev", "A:role/node", c.Own()} {
			want = append(want, "access entry "+c.Expand(arn)+" of prod")
		}
		assert.ElementsMatch(t, want, things(forecast.Changes))
		assert.Equal(t, []plan.Risk{plan.Irreversible}, plan.RisksOf(forecast.Changes...))
	})
}
