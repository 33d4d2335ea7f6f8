package iamrole_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestForeignRoleSurvivesAFailedCreateAndItsDelete(t *testing.T) {
	run(t, func(w *scenario.World) {
		w.PutRole("/", "CI", scenario.Trusting("ec2.amazonaws.com"))
		r := w.Resource(kind, "app")
		assert.Empty(w.T, w.Writes(func() {
			reply := r.Create(role("ci", "ec2")).Fails("Stackhand did not make it", "Adopt: true")
			assert.Equal(w.T, provider.UntouchedID, reply.PhysicalResourceID)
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
			r.Create(role("ci", "lambda")).Fails("It of the stack app in us-east-1",
				"AssumeRolePolicyDocument: declared", "lambda.amazonaws.com", "but in IAM", "${AWS::Region}")
			r.Delete().Succeeds()
			other.Update(role("ci", "lambda")).Fails("declared differently")
			other.RollBack().Succeeds()
		}))
	})
}

func TestEveryDifferenceKeepsANewcomerOut(t *testing.T) {
	for property, change := range map[string][2]string{
		"PolicyDocument":      {"s3:GetObject", "s3:*"},
		"ManagedPolicyArns":   {readOnly, audit},
		"Tags":                {"Old: x", "Old: y"},
		"Description":         {"First", "Other"},
		"MaxSessionDuration":  {"RoleName", "MaxSessionDuration: 4000\nRoleName"},
		"PermissionsBoundary": {"RoleName", "PermissionsBoundary: " + audit + "\nRoleName"},
		"Path":                {"RoleName", "Path: /x/\nRoleName"},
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
		scenario.Must(w.IAM.PutRolePermissionsBoundary(w.T.Context(), &iam.PutRolePermissionsBoundaryInput{
			RoleName:            new("ci"),
			PermissionsBoundary: &theirs,
		}))
		r := w.Resource(kind, "app")
		policies := "ManagedPolicyArns: [" + theirs + ", " + audit + "]"
		r.Create(role("ci", "lambda", "Adopt: true", allowing("s3:GetObject"), policies)).Succeeds()
		r.Delete().Succeeds()
		state := w.State()
		assert.Len(w.T, state, 2, "the role and their policy")
		assert.Equal(w.T, sandbox.Traits{
			"arn":      "arn:aws:iam::111122223333:role/ci",
			"attached": theirs,
			"boundary": theirs,
			"session":  "3600",
			"trust":    state["role ci"]["trust"],
		}, state["role ci"])
		assert.Contains(w.T, state["role ci"]["trust"], "lambda")
	})
}

func TestAdoptEvictsOnlyThoseThatDisagree(t *testing.T) {
	run(t, func(w *scenario.World) {
		evicted := w.Resource(kind, "old")
		adopter := w.Resource(kind, "new")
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
		assert.Empty(w.T, w.Writes(func() {
			w.Resource(kind, "app").Create(first("ci")).Fails("would overwrite", "policy/ci")
		}))
		r := w.Resource(kind, "app")
		r.Create(role("ci", "ec2")).Succeeds()
		r.Delete().Succeeds()
		assert.Equal(w.T, scenario.AnyPolicy, w.State()["policy ci"]["document"])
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
