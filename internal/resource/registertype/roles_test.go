package registertype_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestLongTypeNamesGetDistinctRoles(t *testing.T) {
	run(t, func(w world) {
		roles := map[string]bool{}
		for _, last := range []string{"One", "Two"} {
			name := strings.Repeat("A", 40) + "::" + strings.Repeat("B", 40) + "::" + last
			reply := w.Resource(kind, last).Create(strings.Replace(w.at("1.0.0"), "Acme::Db::User", name, 1)).Succeeds()
			roles[reply.Data["ExecutionRoleArn"]] = true
		}
		assert.Len(w.T, roles, 2)
	})
}

func TestSessionsAreLongOnNewAndOldRoles(t *testing.T) {
	run(t, func(w world) {
		w.PutRole("/", logRole, scenario.Trusting("resources.cloudformation.amazonaws.com"))
		w.create("app", "1.0.0").Succeeds()
		assert.Equal(w.T, "43200", w.State()["role "+logRole]["session"])
		assert.Equal(w.T, "43200", w.State()["role acme-db-user"]["session"])
	})
}

func TestRecreatedStackRepairsWhatIsMissing(t *testing.T) {
	run(t, func(w world) {
		r := w.Resource(kind, "app")
		r.Create(w.at("1.0.0")).Succeeds()
		r.Delete().Succeeds()
		whole := w.State()
		for _, name := range []string{"acme-db-user", logRole} {
			policy := w.ARN("iam", "", "policy/"+name)
			scenario.Must(w.IAM.DetachRolePolicy(w.T.Context(), &iam.DetachRolePolicyInput{RoleName: &name, PolicyArn: &policy}))
			scenario.Must(w.IAM.DeleteRole(w.T.Context(), &iam.DeleteRoleInput{RoleName: &name}))
		}
		r.Create(w.at("1.0.0")).Succeeds()
		assert.Equal(w.T, whole, w.State())

		w.deregister(typeARN)
		assert.Equal(w.T, typeARN+"/00000002", r.Create(w.at("1.0.0")).Succeeds().PhysicalResourceID)
		w.assertAllAt("1.0.0")
	})
}

func TestBoundaryIsOnEveryRoleFromItsCreation(t *testing.T) {
	for name, declare := range map[string]func(world) string{
		"by name": func(world) string { return "PermissionsBoundary: Boundary" },
		"by ARN":  func(world) string { return "PermissionsBoundary: ' arn:aws:iam::111122223333:policy/Boundary '" },
		"function's default": func(w world) string {
			w.Variables["PERMISSIONS_BOUNDARY"] = "Boundary"
			return ""
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w world) {
				boundary := w.PutPolicy("Boundary", scenario.AnyPolicy)
				w.On("iam:CreateRole", func(_ int, c sandbox.Call) (f sandbox.Fault) {
					given := c.Input.(*iam.CreateRoleInput).PermissionsBoundary
					if given == nil || *given != boundary {
						f.Refuse = sandbox.Denied(c)
					}
					return f
				})
				w.create("app", "1.0.0", declare(w)).Succeeds()
				assert.Equal(w.T, boundary, w.State()["role "+logRole]["boundary"])
			})
		})
	}
}

func TestOwnRolesLeaveIAMAlone(t *testing.T) {
	run(t, func(w world) {
		role := w.PutRole("/team/", "mine", scenario.Trusting("resources.cloudformation.amazonaws.com"))
		properties, _, _ := strings.Cut(w.at("1.0.0"), "IamPolicy")
		properties += "ExecutionRoleArn: " + role + "\nLogRoleArn: " + role
		calls := w.Calls(func() {
			reply := w.Resource(kind, "app").Create(properties).Succeeds()
			assert.Equal(w.T, role, reply.Data["ExecutionRoleArn"])
		})
		for _, c := range calls {
			assert.NotContains(w.T, c.Action, "iam:")
		}
	})
}

func TestNamesakeRoleIsNotTakenOver(t *testing.T) {
	run(t, func(w world) {
		w.PutRole("/", "acme-db-user", scenario.Trusting("ec2.amazonaws.com"))
		before := w.State()["role acme-db-user"]
		reply := w.create("app", "1.0.0").Fails("acme-db-user", "does not trust resources.cloudformation.amazonaws.com")
		assert.Equal(w.T, provider.UntouchedID, reply.PhysicalResourceID)
		assert.Equal(w.T, before, w.State()["role acme-db-user"])
	})
}

func TestExistingRoleKeepsItsConditions(t *testing.T) {
	run(t, func(w world) {
		w.PutRole("/", "acme-db-user", `{"Version":"2012-10-17","Statement":{"Effect":"Allow","Action":"sts:AssumeRole",`+
			`"Principal":{"Service":"resources.cloudformation.amazonaws.com"},`+
			`"Condition":{"StringEquals":{"aws:SourceAccount":"111122223333"}}}}`)
		w.create("app", "1.0.0").Succeeds()
		assert.JSONEq(w.T, `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"sts:AssumeRole",
			"Principal":{"Service":["resources.cloudformation.amazonaws.com","lambda.amazonaws.com"]},
			"Condition":{"StringEquals":{"aws:SourceAccount":"111122223333"}}}]}`, w.State()["role acme-db-user"]["trust"])
	})
}

func TestPolicyQuotaIsMetAgainWhenARivalTakesTheSlot(t *testing.T) {
	run(t, func(w world) {
		w.quickStart(1)
		w.On("iam:CreatePolicyVersion", func(n int, c sandbox.Call) sandbox.Fault {
			if n == 1 {
				rival := *c.Input.(*iam.CreatePolicyVersionInput)
				rival.PolicyDocument = new(scenario.AnyPolicy)
				rival.SetAsDefault = false
				scenario.Must(w.IAM.CreatePolicyVersion(w.T.Context(), &rival))
			}
			return sandbox.Fault{}
		})
		w.create("app", "1.1.0").Succeeds()
		w.assertAllAt("1.1.0")
		assert.ElementsMatch(w.T, []string{"v3", "v4", "v5", "v6", "v7"}, w.policyVersions())
	})
}

func TestARNsFollowThePartition(t *testing.T) {
	for _, region := range []string{"cn-north-1", "us-gov-west-1"} {
		partition := sandbox.PartitionOf(region)
		runWith(t, sandbox.Options{Partition: partition}, func(w world) {
			reply := w.create("app@"+region, "1.0.0").Succeeds()
			assert.Equal(w.T, "arn:"+partition+":iam::111122223333:role/acme-db-user", reply.Data["ExecutionRoleArn"])
			assert.Contains(w.T, w.State()["role acme-db-user"]["trust"], "arn:"+partition+":cloudformation:*:")
			w.assertPolicyOf("1.0.0")
		})
	}
}

func TestNamesakePolicyIsNotOverwritten(t *testing.T) {
	for _, path := range []string{"/", "/team/"} {
		run(t, func(w world) {
			w.PutRole("/", "server", scenario.Trusting("ec2.amazonaws.com"))
			policy := scenario.Must(w.IAM.CreatePolicy(w.T.Context(), &iam.CreatePolicyInput{
				Path:           &path,
				PolicyName:     new("acme-db-user"),
				PolicyDocument: new(scenario.AnyPolicy),
			})).Policy
			attachment := &iam.AttachRolePolicyInput{RoleName: new("server"), PolicyArn: policy.Arn}
			scenario.Must(w.IAM.AttachRolePolicy(w.T.Context(), attachment))
			w.create("app", "1.0.0").Fails(*policy.Arn, "made for something else")
			assert.Equal(w.T, scenario.AnyPolicy, w.State()["policy acme-db-user"]["document"])
			assert.Empty(w.T, w.versions())
		})
	}
}

func TestRefusedTrustRepairStopsOnlyWhatNeedsIt(t *testing.T) {
	run(t, func(w world) {
		w.quickStart(1)
		w.Deny("iam:UpdateAssumeRolePolicy")
		w.create("app", "1.1.0").Succeeds()
		hook := strings.Replace(w.at("1.0.0", "Kind: HOOK"), "Acme::Db::User", "Acme::Db::Hook", 1)
		w.Resource(kind, "hook").Create(hook).Fails(logRole, "trust hooks.cloudformation.amazonaws.com", "boundary")
	})
}
