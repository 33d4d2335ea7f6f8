package provider_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const (
	adminPolicy  = "arn:aws:iam::aws:policy/AdministratorAccess"
	readerPolicy = "arn:aws:iam::aws:policy/ReadOnlyAccess"
)

func roleWith(name, policy string) string {
	trust := scenario.Trusting("ec2.amazonaws.com")
	return fmt.Sprintf("RoleName: %s\nAssumeRolePolicyDocument: %s\nManagedPolicyArns: [%s]", name, trust, policy)
}

func administrator(w *scenario.World, name string) *scenario.Resource {
	r := w.Resource("Custom::IamRole", "app/"+name)
	r.Create(roleWith(name, adminPolicy)).Succeeds()
	r.AtRest()
	return r
}

func detachByHand(w *scenario.World, role string) {
	input := &iam.DetachRolePolicyInput{RoleName: &role, PolicyArn: new(adminPolicy)}
	scenario.Must(w.IAM.DetachRolePolicy(w.T.Context(), input))
}

func attachedTo(w *scenario.World, role string) string { return w.State()["role "+role]["attached"] }

func TestAnAccountInStepGivesNoFindingAndNoWrite(t *testing.T) {
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		administrator(w, "gone").Delete().Succeeds()
		r := administrator(w, "ci")
		want := provider.NewDriftReport()
		want.Checked = 1
		for _, c := range w.AllCalls(func() { assert.Equal(t, want, r.RepairDrift()) }) {
			assert.False(t, c.Writes() && c.Action != "lambda:InvokeFunction", c.Action)
		}
		assert.Contains(t, w.Logged(), `"Drifted":0,"_aws"`)
	})
}

func TestRepairLeavesTheRecordAsItWas(t *testing.T) {
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		r := administrator(w, "ci")
		before := r.RecordText()
		detachByHand(w, "ci")
		report := r.RepairDrift()
		assert.Equal(t, []provider.Finding{{
			Where: "role", Principal: "ci", Field: "ManagedPolicyArns", Change: provider.Removed, Before: adminPolicy,
			Ours: true, Risks: []plan.Risk{plan.Revokes}, Repaired: true,
			Resource: provider.Resource{StackID: r.Stack.ID, LogicalID: "ci", Type: r.Type},
		}}, report.Changes)
		assert.Equal(t, adminPolicy, attachedTo(w, "ci"))
		assert.JSONEq(t, before, r.RecordText())
	})
}

func TestRepairGivesNobodyAccessForARecordThatIsNotCurrent(t *testing.T) {
	for reason, outdate := range map[string]func(*scenario.World, *scenario.Resource){
		"no longer has it":       func(_ *scenario.World, r *scenario.Resource) { r.ForceDeleteStack() },
		"stack no longer has it": func(_ *scenario.World, r *scenario.Resource) { r.Retain() },
		"UPDATE_IN_PROGRESS":     func(_ *scenario.World, r *scenario.Resource) { r.StackIs("UPDATE_IN_PROGRESS") },
		"did not succeed": func(_ *scenario.World, r *scenario.Resource) {
			r.Update("{}").Fails()
			r.AtRest()
		},
		"updated after its record": func(w *scenario.World, r *scenario.Resource) {
			w.Pass(time.Minute) // and then the first release serves an Update
			w.PlayResource(r.Stack.ID, sandbox.PlayedResource{
				LogicalID: r.LogicalID, Type: r.Type, PhysicalID: r.PhysicalID, Status: "UPDATE_COMPLETE",
			})
		},
	} {
		scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
			r := administrator(w, "ci")
			detachByHand(w, "ci")
			outdate(w, r)
			report := r.RepairDrift()
			require.Len(w.T, report.NotChecked, 1, reason)
			assert.Contains(t, report.NotChecked[0].Reason, reason)
			assert.Zero(t, report.Checked)
			assert.Empty(t, attachedTo(w, "ci"), reason)
		})
	}
}

func TestRepairAsksAboutTheStackAgainUnderTheLease(t *testing.T) {
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		r := administrator(w, "ci")
		detachByHand(w, "ci")
		w.OnRecord("s3:PutObject", func(int, sandbox.Call) sandbox.Fault {
			r.StackIs("DELETE_COMPLETE")
			return sandbox.Fault{}
		})
		assert.Len(t, r.RepairDrift().Failed, 1)
		assert.Empty(t, attachedTo(w, "ci"))
		assert.Nil(t, r.Record().Lease)
	})
}

// The request arrives at each moment of the repair in turn.
func TestRepairGivesWayToARequest(t *testing.T) {
	const latency = 50 * time.Millisecond
	gaveWay := 0
	for calls := range 16 {
		scenario.Run(t, sandbox.Options{Latency: latency}, func(w *scenario.World) {
			r := administrator(w, "ci")
			detachByHand(w, "ci")
			w.Intercept(func(sandbox.Call) sandbox.Fault { return sandbox.Fault{} }) // no preview can foresee the race
			reported := make(chan provider.DriftReport)
			go func() { reported <- r.RepairDrift() }()
			w.Pass(time.Duration(calls) * latency)
			start := time.Now()
			r.Update(roleWith("ci", readerPolicy)).Succeeds()
			assert.Less(t, time.Since(start), 10*time.Second, "it waited for the lease to run out")

			for _, failure := range (<-reported).Failed {
				gaveWay += strings.Count(failure.Reason, "gave way")
			}
			assert.Equal(t, readerPolicy, attachedTo(w, "ci"))
			assert.Len(t, r.Record().Requests, 2)
		})
	}
	assert.Positive(t, gaveWay)
}

func TestARepairThatFailsStillReports(t *testing.T) {
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		r := administrator(w, "ci")
		detachByHand(w, "ci")
		w.Deny("iam:AttachRolePolicy")
		report := r.RepairDrift()
		assert.True(t, report.Drifted)
		assert.False(t, report.Changes[0].Repaired)
		assert.Contains(t, report.Failed[0].Reason, "iam:AttachRolePolicy")
		for _, logged := range []string{`"Drifted":1,"_aws"`, `"DriftCheckFailed":1,"_aws"`, "changed outside Stackhand"} {
			assert.Contains(t, w.Logged(), logged)
		}
	})
}

func TestADamagedRecordDoesNotHideTheOthers(t *testing.T) {
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		w.PutObject(administrator(w, "a").RecordPath(), []byte("{"))
		report := administrator(w, "b").RepairDrift()
		assert.Equal(t, 1, report.Checked)
		assert.Contains(t, report.Failed[0].Reason, "is damaged")
	})
}

func TestACheckGoesOnInTheNextInvocation(t *testing.T) {
	scenario.Run(t, sandbox.Options{Latency: time.Second}, func(w *scenario.World) {
		const roles = 30
		w.Timeout = time.Minute
		var r *scenario.Resource
		for i := range roles {
			r = administrator(w, fmt.Sprint("r", i))
			detachByHand(w, fmt.Sprint("r", i))
		}
		w.On("iam:AttachRolePolicy", func(int, sandbox.Call) sandbox.Fault { return sandbox.Fault{Delay: 8 * time.Second} })
		assert.NotEmpty(t, r.RepairDrift().Next)
		w.Idle()
		for i := range roles {
			assert.Equal(t, adminPolicy, attachedTo(w, fmt.Sprint("r", i)))
		}
		assert.Equal(t, roles, strings.Count(w.Logged(), "changed outside Stackhand"))
	})
}
