package iamrole_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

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

func TestRenameWithAChangeAndItsRollback(t *testing.T) {
	run(t, func(w *scenario.World) {
		old := w.Resource(kind, "app/Old")
		renamed := w.Resource(kind, "app/New")
		id := old.Create(first("ci")).Succeeds().Data["RoleId"]
		before := w.Visible()

		renamed.Create(second()).Succeeds()
		after := w.Visible()
		assert.NotEqual(w.T, before, after)
		renamed.RollBack().Succeeds()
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
		r := w.Resource(kind, "app")
		own := w.ARN("iam", "", "policy/ci")
		r.Create(role("ci", "ec2", allowing("s3:*"), "PermissionsBoundary: "+readOnly)).Succeeds()
		w.PutRole("/", "other", scenario.Trusting("ec2.amazonaws.com"))
		scenario.Must(w.IAM.AttachRolePolicy(w.T.Context(), &iam.AttachRolePolicyInput{
			RoleName:  new("other"),
			PolicyArn: &own,
		}))
		scenario.Must(w.IAM.AttachRolePolicy(w.T.Context(), &iam.AttachRolePolicyInput{
			RoleName:  new("ci"),
			PolicyArn: new(audit),
		}))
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
