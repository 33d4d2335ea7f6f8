package iamrole_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stackhand/stackhand/internal/plan"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const (
	kind     = "Custom::IamRole"
	readOnly = "arn:aws:iam::aws:policy/ReadOnlyAccess"
	audit    = "arn:aws:iam::aws:policy/SecurityAudit"
)

func run(t *testing.T, test func(*scenario.World)) {
	t.Helper()
	scenario.Run(t, sandbox.Options{PageSize: 2}, test)
}

func role(name, service string, more ...string) string {
	return fmt.Sprintf("RoleName: %s\nAssumeRolePolicyDocument: %s\n%s", name, scenario.Trusting(service+".amazonaws.com"), strings.Join(more, "\n"))
}

func allowing(action string) string {
	return "PolicyDocument: " + strings.Replace(scenario.AnyPolicy, "s3:ListAllMyBuckets", action, 1)
}

// first and second differ in everything that can change.
func first(name string, more ...string) string {
	return role(name, "ec2", append(more, allowing("s3:GetObject"), "ManagedPolicyArns: "+readOnly, "Tags: {Team: a, Old: x}", "Description: First")...)
}

func second(more ...string) string {
	return role("ci", "lambda", append(more, allowing("s3:PutObject"), "ManagedPolicyArns: ["+audit+"]",
		"Tags: [{Key: Team, Value: b}]", "MaxSessionDuration: 7200", "PermissionsBoundary: "+readOnly)...)
}

func owners(w *scenario.World) (n int) {
	for trait := range w.State()["role ci"] {
		if strings.HasPrefix(trait, "tag stackhand:owner:") {
			n++
		}
	}
	return n
}

func TestLifecycle(t *testing.T) {
	run(t, func(w *scenario.World) {
		r := w.Resource(kind, "app")
		reply := r.Create(first("ci", "Path: /team/")).Succeeds()
		assert.Equal(w.T, "ci", reply.PhysicalResourceID)
		assert.Equal(w.T, "arn:aws:iam::111122223333:role/team/ci", reply.Data["Arn"])
		assert.Equal(w.T, "arn:aws:iam::111122223333:policy/team/ci", reply.Data["PolicyArn"])
		assert.Contains(w.T, reply.Data["RoleId"], "AROA")
		scenario.Must(w.IAM.TagRole(w.T.Context(), &iam.TagRoleInput{RoleName: new("ci"), Tags: []types.Tag{{Key: new("Theirs"), Value: new("x")}}}))
		created := w.Visible()

		r.Update(second("Path: /team/")).Succeeds()
		updated := w.Visible()["role ci"]
		assert.Contains(w.T, updated["trust"], "lambda.amazonaws.com")
		delete(updated, "trust")
		assert.Equal(w.T, sandbox.Traits{
			"arn": reply.Data["Arn"], "attached": reply.Data["PolicyArn"] + " " + audit, "boundary": readOnly, "session": "7200", "tag Team": "b", "tag Theirs": "x",
		}, updated)
		assert.Contains(w.T, w.State()["policy ci"]["document"], "s3:PutObject")

		r.RollBack().Succeeds()
		assert.Equal(w.T, created, w.Visible())

		assert.Empty(w.T, r.Update(role("ci", "ec2", "Path: /team/")).Succeeds().Data["PolicyArn"])
		assert.NotContains(w.T, w.State(), "policy ci")
		r.Delete().Succeeds()
		assert.Empty(w.T, w.State())
	})
}

func TestUpdateThatMeansTheSameWritesNothingInThreeRoundTrips(t *testing.T) {
	scenario.Run(t, sandbox.Options{Latency: 1}, func(w *scenario.World) {
		trust := func(principal string) string {
			return `AssumeRolePolicyDocument: {Version: 2012-10-17, Statement: ` + principal + "}\n" + allowing("s3:GetObject")
		}
		r := w.Resource(kind, "app")
		r.Create("RoleName: ci\n" + trust(`[{Effect: Allow, Action: ["sts:AssumeRole"], Principal: {AWS: ["012345670123", "444455556666"]}}]`)).Succeeds()
		calls := w.Calls(func() {
			respelled := "RoleName: CI\n" + trust(`{Effect: Allow, Action: "sts:AssumeRole", Principal: {AWS: ["arn:aws:iam::444455556666:root", "012345670123"]}}`)
			assert.Equal(w.T, "ci", r.Update(respelled).Succeeds().PhysicalResourceID)
			r.RollBack().Succeeds()
		})
		for _, c := range calls {
			assert.False(w.T, c.Writes(), c.Action)
		}
		assert.Equal(w.T, 2*3, sandbox.RoundTrips(calls))
	})
}

func TestForeignRoleSurvivesAFailedCreateAndItsDelete(t *testing.T) {
	run(t, func(w *scenario.World) {
		w.PutRole("/", "CI", scenario.Trusting("ec2.amazonaws.com"))
		r := w.Resource(kind, "app")
		assert.Empty(w.T, w.Writes(func() {
			assert.Equal(w.T, provider.UntouchedID, r.Create(role("ci", "ec2")).Fails("Stackhand did not make it", "Adopt: true").PhysicalResourceID)
			for _, id := range []string{provider.UntouchedID, provider.UnknownID, "app-It-1A2B3C4D5E6F", "ci"} {
				r.PhysicalID = id
				r.Delete().Succeeds()
			}
		}))
	})
}

func TestUnrelatedStackCannotRewriteTrust(t *testing.T) {
	run(t, func(w *scenario.World) {
		w.Resource(kind, "app").Create(role("ci", "ec2")).Succeeds()
		other := w.Resource(kind, "other")
		other.Create(role("own", "lambda")).Succeeds()
		assert.Empty(w.T, w.Writes(func() {
			r := w.Resource(kind, "stranger@eu-west-1")
			r.Create(role("ci", "lambda")).Fails("It of the stack app in us-east-1", "AssumeRolePolicyDocument: declared", "lambda.amazonaws.com", "but in IAM", "${AWS::Region}")
			r.Delete().Succeeds()
			other.Update(role("ci", "lambda")).Fails("declared differently")
			other.RollBack().Succeeds()
		}))
	})
}

func TestEveryDifferenceKeepsANewcomerOut(t *testing.T) {
	for property, change := range map[string][2]string{
		"PolicyDocument": {"s3:GetObject", "s3:*"}, "ManagedPolicyArns": {readOnly, audit}, "Tags": {"Old: x", "Old: y"},
		"Description": {"First", "Other"}, "MaxSessionDuration": {"RoleName", "MaxSessionDuration: 4000\nRoleName"},
		"PermissionsBoundary": {"RoleName", "PermissionsBoundary: " + audit + "\nRoleName"}, "Path": {"RoleName", "Path: /x/\nRoleName"},
	} {
		run(t, func(w *scenario.World) {
			w.Resource(kind, "app").Create(first("ci")).Succeeds()
			assert.Empty(w.T, w.Writes(func() {
				w.Resource(kind, "other").Create(strings.Replace(first("ci"), change[0], change[1], 1)).Fails(property)
			}))
		})
	}
}

func TestAdoptedRoleIsChangedButNeverDeleted(t *testing.T) {
	run(t, func(w *scenario.World) {
		w.PutRole("/", "ci", scenario.Trusting("ec2.amazonaws.com"))
		theirs := w.PutPolicy("theirs", scenario.AnyPolicy, "ci")
		scenario.Must(w.IAM.PutRolePermissionsBoundary(w.T.Context(), &iam.PutRolePermissionsBoundaryInput{RoleName: new("ci"), PermissionsBoundary: &theirs}))
		r := w.Resource(kind, "app")
		r.Create(role("ci", "lambda", "Adopt: true", allowing("s3:GetObject"), "ManagedPolicyArns: ["+theirs+", "+audit+"]")).Succeeds()
		r.Delete().Succeeds()
		state := w.State()
		assert.Len(w.T, state, 2, "the role and their policy")
		assert.Equal(w.T, sandbox.Traits{
			"arn": "arn:aws:iam::111122223333:role/ci", "attached": theirs, "boundary": theirs, "session": "3600", "trust": state["role ci"]["trust"],
		}, state["role ci"])
		assert.Contains(w.T, state["role ci"]["trust"], "lambda")
	})
}

func TestFailedAdoptionIsPutBack(t *testing.T) {
	run(t, func(w *scenario.World) {
		w.PutRole("/", "ci", scenario.Trusting("ec2.amazonaws.com"))
		w.PutPolicy("ci", scenario.AnyPolicy, "ci")
		before := w.Visible()
		r := w.Resource(kind, "app")
		r.Create(strings.Replace(second("Adopt: true"), audit, w.ARN("iam", "", "policy/missing"), 1)).Fails("policy/missing")
		r.Delete().Succeeds()
		assert.Equal(w.T, before["role ci"], w.State()["role ci"])
		assert.Equal(w.T, before["policy ci"], w.Visible()["policy ci"])
		assert.Len(w.T, w.State(), 2)
	})
}

func TestAdoptEvictsOnlyThoseThatDisagree(t *testing.T) {
	run(t, func(w *scenario.World) {
		evicted, adopter := w.Resource(kind, "old"), w.Resource(kind, "new")
		evicted.Create(first("ci")).Succeeds()
		adopter.Create(second("Adopt: true")).Succeeds()
		w.Resource(kind, "same").Create(second("Adopt: true")).Succeeds()
		assert.Equal(w.T, 2, owners(w))
		assert.Empty(w.T, w.Writes(func() {
			evicted.Update(first("ci", "RandomStr: x")).Fails("declared differently")
			evicted.Delete().Succeeds()
		}))
	})
}

func TestNamesakePolicyIsNotOverwritten(t *testing.T) {
	run(t, func(w *scenario.World) {
		w.PutPolicy("ci", scenario.AnyPolicy)
		assert.Empty(w.T, w.Writes(func() { w.Resource(kind, "app").Create(first("ci")).Fails("would overwrite", "policy/ci") }))
		r := w.Resource(kind, "app")
		r.Create(role("ci", "ec2")).Succeeds()
		r.Delete().Succeeds()
		assert.Equal(w.T, scenario.AnyPolicy, w.State()["policy ci"]["document"])
	})
}

func TestRenameWithAChangeAndItsRollback(t *testing.T) {
	run(t, func(w *scenario.World) {
		old, renamed := w.Resource(kind, "app/Old"), w.Resource(kind, "app/New")
		id := old.Create(first("ci")).Succeeds().Data["RoleId"]
		before := w.Visible()

		renamed.Create(second()).Succeeds()
		after := w.Visible()
		assert.NotEqual(w.T, before, after)
		renamed.Delete().Succeeds()
		assert.Equal(w.T, before, w.Visible(), "the rollback")
		assert.Len(w.T, w.State(), 2)

		assert.Equal(w.T, id, renamed.Create(second()).Succeeds().Data["RoleId"])
		old.Delete().Succeeds()
		assert.Equal(w.T, after, w.Visible(), "the rename")
		assert.Len(w.T, w.State(), 2)
		renamed.Delete().Succeeds()
		assert.Empty(w.T, w.State())
	})
}

func TestReplacementAndItsRollbacks(t *testing.T) {
	run(t, func(w *scenario.World) {
		r := w.Resource(kind, "app")
		r.Create(first("ci")).Succeeds()
		before := w.State()

		r.Update(strings.Replace(first("next"), readOnly, w.ARN("iam", "", "policy/missing"), 1)).Fails("policy/missing")
		assert.Contains(w.T, w.State(), "role next")
		r.RollBack().Succeeds()
		assert.Equal(w.T, before, w.State(), "a replacement that failed")

		replacement := r.Copy()
		assert.Equal(w.T, "next", replacement.Update(first("next")).Succeeds().PhysicalResourceID)
		replacement.Delete().Succeeds()
		assert.Equal(w.T, before, w.State(), "a replacement whose sibling failed")

		r.Copy().Update(first("next")).Succeeds()
		r.Delete().Succeeds()
		assert.Len(w.T, w.State(), 2)
		assert.Contains(w.T, w.State(), "role next")
	})
}

func TestWhatIAMCannotDoFailsBeforeAnyWrite(t *testing.T) {
	run(t, func(w *scenario.World) {
		r := w.Resource(kind, "app")
		r.Create(first("ci")).Succeeds()
		var tags []string
		for i := range 48 {
			tags = append(tags, fmt.Sprintf("k%d: v", i))
		}
		assert.Empty(w.T, w.Writes(func() {
			for _, c := range [][2]string{
				{second("Path: /other/"), "its Path is /, and IAM cannot change that"},
				{role("ci", "ec2", allowing("s3:"+strings.Repeat("x", 6100))), "PolicyDocument: is 6187 characters without white space; IAM allows 6144"},
				{role("ci", "ec2", "Tags: {"+strings.Join(tags, ", ")+"}"), "IAM allows 50"},
				{role("ci", "ec2", "ManagedPolicies: "+audit), "did you mean ManagedPolicyArns?"},
			} {
				r.Update(c[0]).Fails(c[1])
				r.RollBack().Succeeds()
			}
		}))
		before := w.State()
		r.Update(role("ci", strings.Repeat("x", 2100), "Tags: {New: x}")).Fails("is 2224 characters", "quota")
		assert.Equal(w.T, before, w.State(), "a trust policy's limit is the account's, so IAM judges it first")
	})
}

func TestDeleteNamesWhatBlocksItAndStripsNothing(t *testing.T) {
	for obstacle, add := range map[string]func(*scenario.World){
		"others have attached arn:aws:iam::111122223333:policy/theirs": func(w *scenario.World) { w.PutPolicy("theirs", scenario.AnyPolicy, "ci") },
		"instance profiles nodes": func(w *scenario.World) {
			scenario.Must(w.IAM.AddRoleToInstanceProfile(w.T.Context(), &iam.AddRoleToInstanceProfileInput{RoleName: new("ci"), InstanceProfileName: new("nodes")}))
		},
		"inline policies extra": func(w *scenario.World) {
			scenario.Must(w.IAM.PutRolePolicy(w.T.Context(), &iam.PutRolePolicyInput{RoleName: new("ci"), PolicyName: new("extra"), PolicyDocument: new(scenario.AnyPolicy)}))
		},
		"also used by the role other": func(w *scenario.World) {
			w.PutRole("/", "other", scenario.Trusting("ec2.amazonaws.com"))
			scenario.Must(w.IAM.AttachRolePolicy(w.T.Context(), &iam.AttachRolePolicyInput{RoleName: new("other"), PolicyArn: new(w.ARN("iam", "", "policy/ci"))}))
		},
	} {
		run(t, func(w *scenario.World) {
			r := w.Resource(kind, "app")
			r.Create(first("ci")).Succeeds()
			add(w)
			r.Update(second()).Succeeds()
			before := w.State()
			r.Delete().Fails(obstacle, "DeletionPolicy: Retain")
			assert.Equal(w.T, before, w.State())
		})
	}
}

func TestBoundaryIsThereFromTheStartAndAnothersIsKept(t *testing.T) {
	run(t, func(w *scenario.World) {
		boundary := w.PutPolicy("Boundary", scenario.AnyPolicy)
		r := w.Resource(kind, "app")
		assert.Equal(w.T, []string{"iam:CreateRole"}, w.Writes(func() { r.Create(role("ci", "ec2", "PermissionsBoundary: Boundary")).Succeeds() }))
		assert.Equal(w.T, boundary, w.State()["role ci"]["boundary"])

		scenario.Must(w.IAM.PutRolePermissionsBoundary(w.T.Context(), &iam.PutRolePermissionsBoundaryInput{RoleName: new("ci"), PermissionsBoundary: new(audit)}))
		r.Update(role("ci", "ec2")).Succeeds()
		assert.Equal(w.T, audit, w.State()["role ci"]["boundary"])
	})
}

func TestMarkOfADeadOwnerExpires(t *testing.T) {
	run(t, func(w *scenario.World) {
		dead := w.Resource(kind, "dead")
		dead.Create(role("ci", "ec2")).Succeeds()
		w.On("iam:TagRole", func(int, sandbox.Call) sandbox.Fault { return sandbox.Fault{Stop: true} })
		e := dead.Event(plan.Delete, "")
		_, _ = w.Invoke(w.T.Context(), scenario.Region, e.ServiceToken, scenario.Payload(e))
		w.Intercept(nil)
		w.Resource(kind, "app").Create(role("ci", "ec2")).Succeeds()
		dead.Delete().Succeeds()
		assert.Equal(w.T, 1, owners(w))
	})
}

func TestRemovedPolicyIsRevokedAfterAnEviction(t *testing.T) {
	run(t, func(w *scenario.World) {
		w.Resource(kind, "old").Create(first("ci")).Succeeds()
		r := w.Resource(kind, "new")
		r.Create(second("Adopt: true")).Succeeds()
		r.Update(role("ci", "lambda")).Succeeds()
		assert.Empty(w.T, w.State()["role ci"]["attached"])
	})
}

func TestRefusedAttachmentDoesNotWedgeTheRollback(t *testing.T) {
	run(t, func(w *scenario.World) {
		w.Intercept(func(c sandbox.Call) (f sandbox.Fault) {
			if strings.HasSuffix(c.Action, "tachRolePolicy") {
				f.Refuse = sandbox.Denied(c)
			}
			return f
		})
		r := w.Resource(kind, "app")
		r.Create(first("ci")).Fails("iam:AttachRolePolicy")
		r.Delete().Succeeds()
		assert.Empty(w.T, w.State())
	})
}

func TestRenameThatFailsInTwoRegionsIsUndoneInEitherOrder(t *testing.T) {
	for order := range 2 {
		run(t, func(w *scenario.World) {
			renamed := []*scenario.Resource{w.Resource(kind, "app/New"), w.Resource(kind, "app/New@eu-west-1")}
			w.Resource(kind, "app/Old").Create(role("ci", "ec2")).Succeeds()
			w.Resource(kind, "app/Old@eu-west-1").Create(role("ci", "ec2")).Succeeds()
			before := w.Visible()
			for _, r := range renamed {
				r.Create(role("ci", "lambda", "PermissionsBoundary: typo")).Fails("typo")
			}
			renamed[order].Delete().Succeeds()
			renamed[1-order].Delete().Succeeds()
			assert.Equal(w.T, before, w.Visible())
		})
	}
}

func TestRollbacksLeaveWhatOthersDidAndRestoreOurs(t *testing.T) {
	run(t, func(w *scenario.World) {
		r, own := w.Resource(kind, "app"), w.ARN("iam", "", "policy/ci")
		r.Create(role("ci", "ec2", allowing("s3:*"), "PermissionsBoundary: "+readOnly)).Succeeds()
		w.PutRole("/", "other", scenario.Trusting("ec2.amazonaws.com"))
		scenario.Must(w.IAM.AttachRolePolicy(w.T.Context(), &iam.AttachRolePolicyInput{RoleName: new("other"), PolicyArn: &own}))
		scenario.Must(w.IAM.AttachRolePolicy(w.T.Context(), &iam.AttachRolePolicyInput{RoleName: new("ci"), PolicyArn: new(audit)}))
		before := w.Visible()
		for _, change := range []string{"", "ManagedPolicyArns: " + audit, "PermissionsBoundary: typo"} {
			r.Update(role("ci", "ec2", change))
			r.RollBack().Succeeds()
			assert.Equal(w.T, before, w.Visible(), change)
		}
		r.Update(role("ci", "ec2", allowing("s3:*"), "PermissionsBoundary: typo")).Fails()
		r.RollBack().Succeeds()
		r.Update(role("ci", "ec2")).Succeeds()
		assert.Empty(w.T, w.State()["role ci"]["boundary"])
	})
}

func TestDefaultBoundaryGivesWayToAnAdministrators(t *testing.T) {
	run(t, func(w *scenario.World) {
		w.Variables["PERMISSIONS_BOUNDARY"] = readOnly
		r := w.Resource(kind, "app")
		r.Create(role("ci", "ec2")).Succeeds()
		assert.Equal(w.T, readOnly, w.State()["role ci"]["boundary"])
		scenario.Must(w.IAM.PutRolePermissionsBoundary(w.T.Context(), &iam.PutRolePermissionsBoundaryInput{RoleName: new("ci"), PermissionsBoundary: new(audit)}))
		r.Update(role("ci", "ec2", "Description: New")).Succeeds()
		assert.Equal(w.T, audit, w.State()["role ci"]["boundary"])
	})
}

func TestARNsFollowThePartition(t *testing.T) {
	for _, region := range []string{"cn-north-1", "us-gov-west-1"} {
		partition := sandbox.PartitionOf(region)
		scenario.Run(t, sandbox.Options{Partition: partition}, func(w *scenario.World) {
			w.PutPolicy("Boundary", scenario.AnyPolicy)
			declared := `{RoleName: ci, PermissionsBoundary: Boundary, ` + allowing("s3:*") +
				`, AssumeRolePolicyDocument: {Statement: {Effect: Allow, Action: "sts:AssumeRole", Principal: {AWS: "444455556666"}}}}`
			r := w.Resource(kind, "app@"+region)
			data := r.Create(declared).Succeeds().Data
			assert.Equal(w.T, "arn:"+partition+":iam::111122223333:role/ci", data["Arn"])
			assert.Equal(w.T, "arn:"+partition+":iam::111122223333:policy/ci", data["PolicyArn"])
			assert.Empty(w.T, w.Writes(func() { r.Update(declared).Succeeds() }))
			r.Delete().Succeeds()
			assert.Len(w.T, w.State(), 1)
		})
	}
}
