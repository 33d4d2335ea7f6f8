package stacksync_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestLifecycle(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		r := synced(s, "Outputs: Version\nTags: {Team: a}")
		want := sandbox.Traits{"status": "CREATE_COMPLETE", "resources": "Queue", "outputs": "Version=1", "tag Team": "a"}
		assert.Equal(t, want, s.Stack("app"))
		assert.Equal(t, "1", r.Attributes["Outputs.Version"])
		assert.Contains(t, r.Attributes["StackId"], ":stack/app/")
		first := r.Attributes["Revision"]

		s.Publish("app", v2)
		assert.Empty(t, s.Tick(time.Hour), "there is no Interval")
		assert.Equal(t, "2", r.Update(s.FromS3("app", destroy+"Outputs: Version")).Succeeds().Data["Outputs.Version"])
		assert.NotEqual(t, first, r.Attributes["Revision"])
		assert.NotContains(t, s.Stack("app"), "tag Team")
		r.Update(s.FromS3("app", destroy+"Outputs: Nope")).Fails("Nope", `["Version"]`)
		r.RollBack().Succeeds()

		r.Delete().Succeeds()
		assert.Nil(t, s.Stack("app"))
		assert.False(t, s.HasObject(rehearse.SyncBucket(scenario.Region)+"/state/app.json"))
		assert.Equal(t, []string{"Succeeded", "Succeeded"}, s.Events())
	})
}

func TestDelete(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		s.Publish("app", fated(v1, "DeleteFails: Deletion protection is on"))
		r := synced(s, destroy+"Interval: 1m")
		r.Delete().Fails("Db (AWS::RDS::DBInstance) ended DELETE_FAILED: Deletion protection is on")
		assert.Empty(t, s.Tick(time.Hour))

		s.Publish("kept", v1)
		r = s.Resource(kind, "parent/Kept")
		r.Create(s.FromS3("kept", destroy)).Succeeds()
		protect := &cfn.UpdateTerminationProtectionInput{StackName: new("kept"), EnableTerminationProtection: new(true)}
		scenario.Must(cfn.NewFromConfig(s.Admin).UpdateTerminationProtection(s.T.Context(), protect))
		r.Delete().Fails("TerminationProtection")
		r.Update(s.FromS3("kept", "")).Succeeds()
		r.Delete().Succeeds()
		assert.Equal(t, "1", version(s, "kept"))
	})
}

func TestAStackThatOutlastsAnInvocationOrTheRequest(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		s.Timeout = 4 * time.Minute
		s.Publish("app", fated(v1, "Takes: 5m"))
		var r *scenario.Resource
		writes := s.Writes(func() { r = synced(s, "") })
		assert.Contains(t, writes, "lambda:InvokeFunction")
		assert.Len(t, slices.DeleteFunc(writes, func(action string) bool { return action != createChangeSet }), 1)

		s.Publish("app", fated(v2, "Takes: 3m"))
		r.Update(s.FromS3("app", "ServiceTimeout: 120\nTags: {Late: x}")).Fails("ServiceTimeout", "UPDATE_IN_PROGRESS")
		r.RollBack().Succeeds()
		assert.NotContains(t, s.Stack("app"), "tag Late", "the Update got through after all, and is taken back")
	})
}

func TestInvalidProperties(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		r := s.Resource(kind, "parent")
		assert.Empty(t, s.Writes(func() {
			r.Create(s.FromS3("app", "Interval: 5\nWaitForStacks: app\nCapabilities: IAM\nParameters: {a-b: x}")).
				Fails("Interval:", "WaitForStacks:", "Capabilities:", "Parameters.a-b:")
			r.Create(s.FromS3("app", "WaitForStacks: parent")).Fails("the stack that this resource is in")
			r.Delete().Succeeds()
		}))
	})
}

func TestWhatALaterReleaseStoredIsKept(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		synced(s, "Interval: 1m")
		key := rehearse.SyncBucket(scenario.Region) + "/state/app.json"
		body, _ := s.Object(key)
		laterRelease := strings.NewReplacer(`"format":1`, `"format":2,"top":1`, `"accepted":{`, `"accepted":{"deep":2,`)
		s.PutObject(key, []byte(laterRelease.Replace(string(body))))
		s.Publish("app", v2)
		s.Tick(time.Minute)
		body, _ = s.Object(key)
		assert.Equal(t, "2", version(s, "app"))
		for _, member := range []string{`"format":2`, `"top":1`, `"deep":2`} {
			assert.Contains(t, string(body), member)
		}
	})
}
