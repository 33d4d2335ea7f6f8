package drift_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/live"
	"github.com/stackhand/stackhand/internal/live/drift"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func editedRole(w *scenario.World, stack, name string) *scenario.Resource {
	r := w.Resource("Custom::IamRole", stack+"/"+name)
	r.Create("RoleName: " + name + "\nAssumeRolePolicyDocument: " + scenario.Trusting("ec2.amazonaws.com")).Succeeds()
	r.AtRest()
	scenario.Must(w.IAM.UpdateRole(w.T.Context(), &iam.UpdateRoleInput{RoleName: &name, Description: new("by hand")}))
	return r
}

func asAdmin(w *scenario.World) awsenv.Env {
	require.NoError(w.T, w.SeedInstall(w.T.Context(), scenario.Region))
	env := scenario.Must(w.ReadOnlyEnv(scenario.Region))
	env.AWS.Credentials = w.Admin.Credentials
	return env
}

func TestTheReadOnlyRoleFindsDriftAndResourcesWithNoRecord(t *testing.T) {
	scenario.Run(t, sandbox.Options{PageSize: 2}, func(w *scenario.World) {
		require.NoError(w.T, w.SeedInstall(w.T.Context(), scenario.Region))
		editedRole(w, "other", "b")
		r := editedRole(w, "app", "a")
		for logicalID, kind := range map[string]string{"Old": r.Type, "Queue": "AWS::SQS::Queue"} {
			w.PlayResource(r.Stack.ID, sandbox.PlayedResource{LogicalID: logicalID, Type: kind, Status: "CREATE_COMPLETE"})
		}
		old := provider.Resource{StackID: r.Stack.ID, LogicalID: "Old", Type: r.Type}

		env := scenario.Must(w.ReadOnlyEnv(scenario.Region))
		for stackName, drifted := range map[string]int{"": 2, "app": 1} {
			report := drift.CheckIn(w.T.Context(), env, drift.Options{StackName: stackName})
			place := report.Places[0]
			assert.False(t, report.InOrder())
			assert.Empty(t, place.Error)
			assert.Len(t, place.Changes, drifted)
			assert.Equal(t, []provider.Notice{{Resource: old, Reason: provider.NoRecord}}, place.NotChecked)
		}
		misspelt := drift.CheckIn(w.T.Context(), env, drift.Options{StackName: "ap"})
		assert.Equal(t, `there is no stack named "ap"`, misspelt.Places[0].Error)
	})
}

func TestARepairThatOutlastsAnInvocationIsReportedWhole(t *testing.T) {
	scenario.Run(t, sandbox.Options{Latency: time.Second}, func(w *scenario.World) {
		const roles = 30
		w.Timeout = time.Minute
		env := asAdmin(w)
		for i := range roles {
			editedRole(w, "app", fmt.Sprint("r", i))
		}
		w.On("iam:UpdateRole", func(int, sandbox.Call) sandbox.Fault { return sandbox.Fault{Delay: 8 * time.Second} })
		report := drift.CheckIn(w.T.Context(), env, drift.Options{Repair: true})
		assert.Greater(t, strings.Count(w.Logged(), "checked for drift"), 1, "invocations")
		assert.True(t, report.InOrder(), report.Places[0].Failed)
		assert.Equal(t, roles, report.Places[0].Repaired)
		assert.False(t, drift.CheckIn(w.T.Context(), env, drift.Options{}).Drifted)
	})
}

func TestAPlaceThatCannotBeReadLeavesTheOthers(t *testing.T) {
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		require.NoError(w.T, w.SeedInstall(w.T.Context(), scenario.Region))
		install := live.Install{Env: scenario.Must(w.ReadOnlyEnv(scenario.Region)), Prefix: "stackhand"}
		editedRole(w, "app", "a")
		w.On("ssm:GetParameter", func(_ int, c sandbox.Call) sandbox.Fault {
			if c.Region == "eu-west-1" {
				return sandbox.Fault{Refuse: sandbox.Denied(c)}
			}
			return sandbox.Fault{}
		})
		places := install.Places([]string{"eu-west-1", "us-west-2", scenario.Region}, nil)
		report := drift.Check(w.T.Context(), places, drift.Options{})
		assert.Contains(t, report.Places[0].Error, "Use credentials that allow it")
		assert.Contains(t, report.Places[1].Error, "check --region and --prefix")
		assert.Len(t, report.Places[2].Changes, 1)
	})
}
