package registertype_test

import (
	"strings"
	"testing"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestUpgradeSurvivesItsRollbackAndDeleteKeepsTheType(t *testing.T) {
	run(t, func(w world) {
		r := w.Resource(kind, "app")
		created := r.Create(w.at("1.0.0")).Succeeds()
		assert.Equal(w.T, typeARN+"/00000001", created.PhysicalResourceID)
		assert.Equal(w.T, map[string]string{
			"TypeArn": typeARN, "VersionArn": typeARN + "/00000001", "Version": "1.0.0",
			"ExecutionRoleArn": "arn:aws:iam::111122223333:role/acme-db-user",
		}, created.Data)

		replaced := r.Copy()
		writes := w.Writes(func() { r.Update(w.at("1.1.0")).Succeeds() })
		assert.Equal(w.T, []string{
			"cloudformation:RegisterType", "iam:CreatePolicyVersion", "ssm:PutParameter",
			"cloudformation:SetTypeDefaultVersion", "ssm:PutParameter", "ssm:PutParameter",
		}, writes, "register, policy, claim, default, record, claim")

		assert.Empty(w.T, w.Writes(func() {
			replaced.Delete().Succeeds()
			assert.Equal(w.T, "1.1.0", r.RollBack().Succeeds().Data["Version"])
			r.Delete().Succeeds()
		}))
		w.assertAllAt("1.1.0")
		assert.Equal(w.T, "2", w.versions())
	})
}

func TestVersionsCompareAsSemver(t *testing.T) {
	run(t, func(w world) {
		for _, step := range []struct{ asked, recorded string }{
			{"v1.9", "1.9.0"}, {"1.10.0-rc.1", "1.10.0-rc.1"}, {"1.10.0", "1.10.0"}, {"1.10.0-rc.2", "1.10.0"}, {"1.9.9", "1.10.0"},
		} {
			assert.Equal(w.T, step.recorded, w.create("app", step.asked).Succeeds().Data["Version"])
		}
		w.assertAllAt("1.10.0")
	})
}

func TestSameVersionAppliesAChangedPolicyOnly(t *testing.T) {
	run(t, func(w world) {
		r := w.Resource(kind, "app")
		r.Create(w.at("1.0.0")).Succeeds()
		assert.Empty(w.T, w.Writes(func() { r.Update(w.at("1.0.0", "RandomStr: again")).Succeeds() }))
		changed := strings.Replace(w.at("1.0.0"), "for-1.0.0", "for-changed", 1)
		assert.Equal(w.T, []string{"iam:CreatePolicyVersion"}, w.Writes(func() { r.Update(changed).Succeeds() }))
		w.assertPolicyOf("changed")
		r.RollBack().Succeeds()
		w.assertAllAt("1.0.0")
	})
}

func TestUnversionedRequestMovesTheDefaultAndLeavesTheRecord(t *testing.T) {
	run(t, func(w world) {
		assert.Equal(w.T, "0.0.0", w.create("dev", "0.0.0").Succeeds().Data["Version"])
		assert.NotContains(w.T, w.State(), "parameter "+record+" in us-east-1")
		w.create("app", "2.0.0").Succeeds()

		r := w.Resource(kind, "dev")
		assert.Equal(w.T, typeARN+"/00000003", r.Create(w.at("")).Succeeds().PhysicalResourceID)
		reply := r.Update(w.at("", "RandomStr: x")).Succeeds()
		assert.Equal(w.T, typeARN+"/00000004", reply.PhysicalResourceID)
		assert.Equal(w.T, "2.0.0", reply.Data["Version"])
		assert.Empty(w.T, w.Writes(func() { w.create("old", "1.0.0").Succeeds() }))
		w.assertPolicyOf("")
	})
}

func TestAllowDowngradeActsOnlyWhenTheVersionChanges(t *testing.T) {
	run(t, func(w world) {
		w.create("new", "2.0.0").Succeeds()
		r := w.Resource(kind, "pinned")
		r.Create(w.at("1.0.0", "AllowDowngrade: true")).Succeeds()
		w.assertAllAt("1.0.0")

		w.create("next", "1.5.0").Succeeds()
		w.assertAllAt("1.5.0")
		assert.Empty(w.T, w.Writes(func() { r.Update(w.at("1.0.0", "AllowDowngrade: true", "RandomStr: x")).Succeeds() }))
		w.create("again", "2.0.0").Succeeds()
		w.assertAllAt("2.0.0")
	})
}

func TestHookIsConfiguredOnceAndItsConfigurationStaysSecret(t *testing.T) {
	run(t, func(w world) {
		hook := func(configuration string) string {
			return w.at("1.0.0", "Kind: hook", "LogLevel: debug", "Configuration: '"+configuration+"'")
		}
		r := w.Resource(kind, "app")
		good := `{"CloudFormationConfiguration":{"HookConfiguration":{"FailureMode":"FAIL","Properties":{"Key":"hunter2-hunter2"}}}}`
		assert.Contains(w.T, r.Create(hook(good)).Succeeds().PhysicalResourceID, ":type/hook/Acme-Db-User/")
		assert.Contains(w.T, w.State()["role acme-db-user"]["trust"], "hooks.cloudformation.amazonaws.com")

		assert.Empty(w.T, w.Writes(func() { r.Update(hook(strings.ReplaceAll(good, ":", " : "))).Succeeds() }))
		assert.Equal(w.T, []string{"cloudformation:SetTypeConfiguration"},
			w.Writes(func() { r.Update(hook(strings.Replace(good, "FAIL", "WARN", 1))).Succeeds() }))

		refused := r.Update(hook(`{"Key":"hunter2-hunter2"}`)).Fails("Configuration of Acme::Db::User", "validation failed")
		assert.NotContains(w.T, refused.Reason+w.Logged(), "hunter2")
	})
}

func TestModuleNeedsNoRoles(t *testing.T) {
	run(t, func(w world) {
		w.PutPackage("s3://packages/module.zip", sandbox.Package{})
		reply := w.Resource(kind, "app").Create(`{TypeName: "Acme::S3::Bucket::MODULE", Kind: MODULE, Version: 1.0.0, SchemaHandlerPackage: "s3://packages/module.zip"}`).Succeeds()
		assert.Contains(w.T, reply.PhysicalResourceID, ":type/module/Acme-S3-Bucket-MODULE/00000001")
		assert.Len(w.T, w.State(), 3, "the type, its record and its journal")
	})
}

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

func TestQuickStartAccountUpgradesCleanly(t *testing.T) {
	run(t, func(w world) {
		w.quickStart(50)
		assert.Empty(w.T, w.Writes(func() { w.create("older", "0.9.0").Succeeds() }))
		assert.ElementsMatch(w.T, []string{"iam:UpdateRole", "iam:UpdateRole", "iam:UpdateAssumeRolePolicy"},
			w.Writes(func() { w.create("same", "1.0.0").Succeeds() }), "long sessions for both, and hooks for the log role")

		assert.Equal(w.T, typeARN+"/00000051", w.create("app", "1.1.0").Succeeds().PhysicalResourceID)
		w.assertAllAt("1.1.0")
		assert.Equal(w.T, "50", w.versions())
		assert.ElementsMatch(w.T, []string{"v2", "v3", "v4", "v5", "v6"}, w.policyVersions())
		assert.Contains(w.T, w.State()["role "+logRole]["trust"], "hooks.cloudformation.amazonaws.com")
	})
}

func TestAnotherToolsLaterUpgradeIsRespected(t *testing.T) {
	run(t, func(w world) {
		w.create("app", "1.0.0").Succeeds()
		w.registerByHand("3.0.0", true)
		w.putRecord("3.0.0")
		assert.Empty(w.T, w.Writes(func() { w.create("app", "2.0.0").Succeeds() }))
		w.assertAt(scenario.Region, "3.0.0")
		w.create("app", "4.0.0").Succeeds()
		w.assertAllAt("4.0.0")
	})
}

func TestUnreadableRecordIsAnErrorNotAnInvitation(t *testing.T) {
	run(t, func(w world) {
		w.putRecord("latest")
		assert.Empty(w.T, w.Writes(func() { w.create("app", "1.0.0").Fails(record, `"latest"`) }))
	})
}

func TestLowerVersionRepairsWhatACrashLeftApart(t *testing.T) {
	run(t, func(w world) {
		w.create("app", "1.0.0").Succeeds()
		w.Deny("cloudformation:SetTypeDefaultVersion")
		w.create("app", "2.0.0").Fails("cloudformation:SetTypeDefaultVersion")
		w.Intercept(nil)
		assert.Equal(w.T, "2.0.0", w.create("old", "0.5.0").Succeeds().Data["Version"])
		w.assertAllAt("2.0.0")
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
			scenario.Must(w.IAM.DetachRolePolicy(w.T.Context(), &iam.DetachRolePolicyInput{RoleName: &name, PolicyArn: new(w.ARN("iam", "", "policy/"+name))}))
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
		"by name":            func(world) string { return "PermissionsBoundary: Boundary" },
		"by ARN":             func(world) string { return "PermissionsBoundary: ' arn:aws:iam::111122223333:policy/Boundary '" },
		"function's default": func(w world) string { w.Variables["PERMISSIONS_BOUNDARY"] = "Boundary"; return "" },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w world) {
				boundary := w.PutPolicy("Boundary", scenario.AnyPolicy)
				w.On("iam:CreateRole", func(_ int, c sandbox.Call) (f sandbox.Fault) {
					if given := c.Input.(*iam.CreateRoleInput).PermissionsBoundary; given == nil || *given != boundary {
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
		for _, c := range w.Calls(func() {
			reply := w.Resource(kind, "app").Create(properties + "ExecutionRoleArn: " + role + "\nLogRoleArn: " + role).Succeeds()
			assert.Equal(w.T, role, reply.Data["ExecutionRoleArn"])
		}) {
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
			`"Principal":{"Service":"resources.cloudformation.amazonaws.com"},"Condition":{"StringEquals":{"aws:SourceAccount":"111122223333"}}}}`)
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
				rival.PolicyDocument, rival.SetAsDefault = new(scenario.AnyPolicy), false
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
			policy := scenario.Must(w.IAM.CreatePolicy(w.T.Context(), &iam.CreatePolicyInput{Path: &path, PolicyName: new("acme-db-user"), PolicyDocument: new(scenario.AnyPolicy)})).Policy
			scenario.Must(w.IAM.AttachRolePolicy(w.T.Context(), &iam.AttachRolePolicyInput{RoleName: new("server"), PolicyArn: policy.Arn}))
			w.create("app", "1.0.0").Fails(*policy.Arn, "made for something else")
			assert.Equal(w.T, scenario.AnyPolicy, w.State()["policy acme-db-user"]["document"])
			assert.Empty(w.T, w.versions())
		})
	}
}

func TestNamesakeOfAnotherKindIsRefused(t *testing.T) {
	run(t, func(w world) {
		w.create("app", "2.0.0").Succeeds()
		assert.Empty(w.T, w.Writes(func() { w.create("hook", "1.0.0", "Kind: HOOK").Fails("would share its record", typeARN) }))
	})
}

func TestRollbackOfAFailedUpgradeIsNoDowngrade(t *testing.T) {
	run(t, func(w world) {
		r := w.Resource(kind, "pinned")
		r.Create(w.at("1.0.0", "AllowDowngrade: true")).Succeeds()
		w.create("other", "2.0.0").Succeeds()
		w.PutPackage(address("3.0.0"), sandbox.Package{FailsWith: "bad"})
		r.Update(w.at("3.0.0", "AllowDowngrade: true")).Fails("bad")
		r.RollBack().Succeeds()
		w.assertAllAt("2.0.0")
	})
}

func TestVersionRestoredByHandStillOutranksLowerOnes(t *testing.T) {
	run(t, func(w world) {
		w.create("app", "1.0.0").Succeeds()
		w.create("app", "2.0.0").Succeeds()
		scenario.Must(cfn.NewFromConfig(w.Admin).SetTypeDefaultVersion(w.T.Context(), &cfn.SetTypeDefaultVersionInput{Arn: new(typeARN + "/00000001")}))
		w.deregister(typeARN + "/00000002")
		w.create("old", "0.5.0").Succeeds()
		w.assertAt(scenario.Region, "1.0.0")
	})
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
