package stacksync_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stackhand/stackhand/internal/plan"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const (
	kind            = "Custom::StackSync"
	createChangeSet = "cloudformation:CreateChangeSet"
	execute         = "cloudformation:ExecuteChangeSet"
	destroy         = "DestroyStackOnDeletion: true\n"
)

var v1, v2 = scenario.Versioned("1"), scenario.Versioned("2")

// with adds a resource to a template.
func with(template, resource string) string {
	return strings.Replace(template, "Resources:\n", "Resources:\n  "+resource+"\n", 1)
}

// fated adds a resource that the sandbox treats as its fate says.
func fated(template, fate string) string {
	return with(template, "Db: {Type: AWS::RDS::DBInstance, Metadata: {Sandbox: {"+fate+"}}}")
}

var bad = fated(v2, "FailsWith: Storage is too small")

// run has reads lag and operations take time. The stack app has version 1 in its source.
func run(t *testing.T, test func(*scenario.Sync)) {
	t.Helper()
	scenario.Run(t, sandbox.Options{Lag: 2 * time.Second, StackOperation: 10 * time.Second, RetryPause: time.Minute, PageSize: 3}, func(w *scenario.World) {
		s := w.Sync()
		s.Publish("app", v1)
		test(s)
	})
}

// synced creates the resource for the stack app.
func synced(s *scenario.Sync, more string) *scenario.Resource {
	r := s.Resource(kind, "parent/App")
	r.Create(s.FromS3("app", more)).Succeeds()
	s.Settle()
	return r
}

func version(s *scenario.Sync, stack string) string {
	return strings.TrimPrefix(s.Stack(stack)["outputs"], "Version=")
}

// touching lists the writes to CloudFormation, and the downloads of sources.
func touching(s *scenario.Sync, do func()) (actions []string) {
	for _, c := range s.Calls(do) {
		download := c.Action == "s3:GetObject" && strings.Contains(string(scenario.Payload(c.Input)), `"Bucket":"sources"`)
		if download || c.Writes() && strings.HasPrefix(c.Action, "cloudformation:") {
			actions = append(actions, c.Action)
		}
	}
	return actions
}

func TestLifecycle(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		r := synced(s, "Outputs: Version\nTags: {Team: a}")
		assert.Equal(t, sandbox.Traits{"status": "CREATE_COMPLETE", "resources": "Queue", "outputs": "Version=1", "tag Team": "a"}, s.Stack("app"))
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

func TestAnEmptyChangeSetIsASuccessAndAnOutputsOnlyOneIsExecuted(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		r := synced(s, "Outputs: Version")
		assert.Equal(t, []string{"s3:GetObject", createChangeSet, "cloudformation:DeleteChangeSet"}, touching(s, func() {
			assert.Equal(t, "1", r.Update(s.FromS3("app", "Outputs: Version\nRandomStr: x")).Succeeds().Data["Outputs.Version"])
		}))
		s.Publish("app", strings.Replace(v1, "Outputs: {", "Outputs: {More: {Value: m}, ", 1))
		assert.Equal(t, "m", r.Update(s.FromS3("app", "Outputs: More")).Succeeds().Data["Outputs.More"])

		s.Publish("app", with(v1, "X: {Type: AWS::Nonesuch::Thing}"))
		r.Update(s.FromS3("app", "")).Fails("rejected the change set", "Unrecognized resource types")
		s.Publish("app", fated(v1, "Invalid: The name is taken"))
		r.Update(s.FromS3("app", "")).Fails("Db (AWS::RDS::DBInstance): The name is taken")
		assert.NotContains(t, s.Stack("app"), "open change sets")
	})
}

func TestATemplateOverTheLimitOfARequestGoesThroughTheBucket(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		s.Publish("app", "\ufeff"+v1+strings.Repeat("# padding\n", 6000))
		synced(s, "")
		assert.Equal(t, "1", version(s, "app"))
	})
}

func TestWhatCannotBeDeployedIsNamed(t *testing.T) {
	for template, reason := range map[string]string{
		with(v1, "F: {Type: AWS::Serverless::Function, Properties: {CodeUri: src}}"): "F.CodeUri at line 2",
		with(v1, "R: {Type: AWS::IAM::Role}"):                                        "Add it to Capabilities",

		" ": "is empty", "Resources: [": "Template format error", bad: "Db (AWS::RDS::DBInstance) ended CREATE_FAILED: Storage is too small",
	} {
		run(t, func(s *scenario.Sync) {
			s.Publish("app", template)
			before, r := s.Visible(), s.Resource(kind, "parent")
			r.Create(s.FromS3("app", "Interval: 1m")).Fails("stack app", reason)
			assert.Empty(t, s.Tick(time.Hour), "the schedule does not follow a Create that failed")
			r.Delete().Succeeds()
			assert.Len(t, before.Changes(s.Visible()), 1, "only the notification is left")
		})
	}
}

func TestABadCommitDoesNotWedgeTheParentsRollback(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		r := synced(s, "Outputs: Version")
		s.Publish("app", bad)
		r.Update(s.FromS3("app", "Outputs: Version\nRandomStr: x")).Fails("Db (AWS::RDS::DBInstance) ended UPDATE_FAILED: Storage is too small", "UPDATE_ROLLBACK_COMPLETE")
		for _, call := range s.Calls(func() { assert.Equal(t, "1", r.RollBack().Succeeds().Data["Outputs.Version"]) }) {
			assert.NotContains(t, string(scenario.Payload(call.Input)), `"Bucket":"sources"`)
		}

		// The Update succeeds, a sibling fails, and by then the source has gone bad.
		s.Publish("app", v2)
		r.Update(s.FromS3("app", "Tags: {New: x}")).Succeeds()
		s.Publish("app", bad)
		r.RollBack().Succeeds()
		assert.Equal(t, "Failed", s.Now("app").State)
		s.Pass(2 * time.Hour)
		r.RollBack().Fails("Storage is too small")
	})
}

func TestRecovery(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		r := s.Resource(kind, "parent")
		s.Deny(execute)
		r.Create(s.FromS3("app", "")).Fails(execute)
		assert.Equal(t, "REVIEW_IN_PROGRESS", s.Stack("app")["status"])
		s.Intercept(nil)
		s.Publish("app", bad)
		r.Create(s.FromS3("app", "RandomStr: other")).Fails("ROLLBACK_COMPLETE")
		s.Publish("app", v1)
		r.Create(s.FromS3("app", "")).Succeeds()
		id := r.Attributes["StackId"]

		s.Publish("app", fated(v2, "FailsWith: Storage is too small, RollbackFails: 2"))
		assert.Contains(t, s.Now("app").Reason, "Storage is too small. The stack is UPDATE_ROLLBACK_FAILED")
		s.Publish("app", v2)
		assert.Equal(t, []string{"s3:GetObject", "cloudformation:ContinueUpdateRollback"}, touching(s, func() {
			assert.Contains(t, s.Now("app").Reason, "Db (AWS::RDS::DBInstance) ended UPDATE_FAILED: It could not be put back")
		}))
		assert.Equal(t, "Ready", s.Now("app").State)
		assert.Equal(t, id, r.Update(s.FromS3("app", "")).Succeeds().Data["StackId"], "the live stack was never deleted")

		s.PutStack(scenario.Region, "app", types.StackStatusUpdateFailed)
		assert.Contains(t, s.Now("app").Reason, "Roll it back or delete it yourself")
		s.PutStack(scenario.Region, "app", types.StackStatusDeleteComplete)
		assert.Equal(t, "Ready", s.Now("app").State)
		assert.Equal(t, "2", version(s, "app"))
	})
}

func TestAStackThatIsNotOursIsNeverTouched(t *testing.T) {
	for _, status := range []types.StackStatus{"CREATE_COMPLETE", "ROLLBACK_COMPLETE", "REVIEW_IN_PROGRESS", "UPDATE_ROLLBACK_FAILED"} {
		run(t, func(s *scenario.Sync) {
			s.PutStack(scenario.Region, "app", status)
			r := s.Resource(kind, "parent")
			assert.Subset(t, []string{"s3:GetObject"}, touching(s, func() {
				r.Create(s.FromS3("app", destroy)).Fails("Stackhand did not make it", "Adopt")
				r.Delete().Succeeds()
			}))
		})
	}
	run(t, func(s *scenario.Sync) {
		s.PutStack(scenario.Region, "app", types.StackStatusCreateComplete)
		synced(s, destroy+"Adopt: true").Delete().Succeeds()
		assert.Equal(t, "1", version(s, "app"), "an adopted stack is kept")

		// Ours is deleted, and someone makes another of the same name.
		s.PutStack(scenario.Region, "app", types.StackStatusDeleteComplete)
		r := synced(s, destroy+"Adopt: true")
		s.PutStack(scenario.Region, "app", types.StackStatusDeleteComplete)
		s.PutStack(scenario.Region, "app", types.StackStatusCreateComplete)
		assert.Contains(t, s.Now("app").Reason, "did not make it")
		r.Delete().Succeeds()
		assert.Equal(t, sandbox.Traits{"status": "CREATE_COMPLETE"}, s.Stack("app"))
	})
}

func TestADestructiveChangeIsRefusedByName(t *testing.T) {
	named := func(name string, fillers int, more string) string {
		template := with(with(v1, "Meta: {Type: AWS::CDK::Metadata, Properties: {Analytics: "+name+more+"}}"), "Db: {Type: AWS::RDS::DBInstance, Properties: {DBInstanceIdentifier: "+name+"}}")
		for i := range fillers { // they push the rest to a later page
			template = with(template, fmt.Sprintf("F%d: {Type: AWS::SNS::Topic}", i))
		}
		return template
	}
	run(t, func(s *scenario.Sync) {
		s.Publish("app", with(named("a", 0, ""), "Old: {Type: AWS::S3::Bucket}"))
		r, before := synced(s, ""), s.Stack("app")
		s.Publish("app", named("b", 7, ""))
		r.Update(s.FromS3("app", "RandomStr: x")).Fails("replace Db (AWS::RDS::DBInstance), remove Old (AWS::S3::Bucket)", "AllowDestructiveChanges")
		assert.Equal(t, before, s.Stack("app"))
		r.Update(s.FromS3("app", "AllowDestructiveChanges: true")).Succeeds()
		s.Publish("app", named("b", 7, "changed"))
		r.Update(s.FromS3("app", "Tags: {A: b}")).Succeeds()
		assert.Contains(t, s.Logged(), "cannot tell whether these will be replaced")
	})
}

func TestParameters(t *testing.T) {
	const secret = "hunter2-hunter2"
	run(t, func(s *scenario.Sync) {
		declared := "Parameters: {Token: {Type: String, NoEcho: true, Default: none}, Size: {Type: String, Default: small}}\n"
		template := declared + strings.Replace(v1, "Value: 1", `Value: !Sub "${Token} ${Size}"`, 1)
		s.Publish("app", template)
		r := synced(s, "LogLevel: DEBUG\nParameters: [{ParameterKey: Token, ParameterValue: "+secret+"}, {ParameterKey: Size, ParameterValue: [a, b]}]")
		assert.Equal(t, secret+" a,b", version(s, "app"))

		s.Publish("app", fated(template, `FailsWith: !Sub "${Token} is wrong"`))
		status := s.Now("app")
		reply := r.Update(s.FromS3("app", "LogLevel: DEBUG\nParameters: {Token: "+secret+"}")).Fails("**** is wrong")
		assert.NotContains(t, fmt.Sprint(status, reply.Reason, s.Logged(), s.Messages(s.Topic)), secret)

		s.Publish("app", template)
		r.Update(s.FromS3("app", "")).Succeeds()
		assert.Equal(t, "none small", version(s, "app"), "an omitted parameter takes its default")
	})
}

func TestOwners(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		old := synced(s, destroy+"Tags: {By: old}")
		rival, twin, renamed := s.Resource(kind, "rival"), s.Resource(kind, "twin"), s.Resource(kind, "parent/Renamed")
		assert.Empty(t, s.Writes(func() {
			rival.Create(s.FromS3("app", destroy)).Fails("synced differently by App of the stack parent")
			rival.Delete().Succeeds()
		}))
		twin.Create(s.FromS3("app", destroy+"Tags: {By: old}")).Succeeds()
		twin.Delete().Succeeds()

		renamed.Create(s.FromS3("app", destroy+"Tags: {By: new}")).Succeeds()
		renamed.Delete().Succeeds()
		assert.Equal(t, "old", s.Stack("app")["tag By"], "the rename was rolled back")
		renamed.Create(s.FromS3("app", destroy+"Tags: {By: new}")).Succeeds()
		old.Delete().Succeeds()
		assert.Equal(t, "new", s.Stack("app")["tag By"])
		renamed.Delete().Succeeds()
		assert.Nil(t, s.Stack("app"))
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
		scenario.Must(cfn.NewFromConfig(s.Admin).UpdateTerminationProtection(s.T.Context(), &cfn.UpdateTerminationProtectionInput{StackName: new("kept"), EnableTerminationProtection: new(true)}))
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
			r.Create(s.FromS3("app", "Interval: 5\nWaitForStacks: app\nCapabilities: IAM\nParameters: {a-b: x}")).Fails("Interval:", "WaitForStacks:", "Capabilities:", "Parameters.a-b:")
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
		s.PutObject(key, []byte(strings.NewReplacer(`"format":1`, `"format":2,"top":1`, `"accepted":{`, `"accepted":{"deep":2,`).Replace(string(body))))
		s.Publish("app", v2)
		s.Tick(time.Minute)
		body, _ = s.Object(key)
		assert.Equal(t, "2", version(s, "app"))
		for _, member := range []string{`"format":2`, `"top":1`, `"deep":2`} {
			assert.Contains(t, string(body), member)
		}
	})
}

func TestSweep(t *testing.T) {
	published := func(w *scenario.World) *scenario.Sync {
		s := w.Sync()
		s.Publish("app", v1)
		return s
	}
	// A refused call is a failure that the topic is told of, so these have none.
	quiet := func(s *scenario.Sync, more string) string {
		return strings.Replace(s.FromS3("app", more), s.Topic, "''", 1)
	}
	created := func(w *scenario.World) (*scenario.Sync, *scenario.Resource) {
		s := published(w)
		r := s.Resource(kind, "parent")
		r.Create(quiet(s, destroy)).Succeeds()
		return s, r
	}
	scenario.Sweep(t, map[string]scenario.Scenario{
		"create": func(w *scenario.World) provider.Event {
			s := published(w)
			return s.Resource(kind, "parent").Event(plan.Create, quiet(s, "Outputs: Version"))
		},
		"update, with a large template": func(w *scenario.World) provider.Event {
			s, r := created(w)
			s.Publish("app", v2+"#"+strings.Repeat("x", 52000))
			return r.Event(plan.Update, quiet(s, "Interval: 5m"))
		},
		"create over a failed one": func(w *scenario.World) provider.Event {
			s := published(w)
			s.Publish("app", bad)
			r := s.Resource(kind, "parent")
			r.Create(quiet(s, "")).Fails()
			s.Publish("app", v1)
			return r.Event(plan.Create, quiet(s, ""))
		},
		"delete": func(w *scenario.World) provider.Event {
			_, r := created(w)
			return r.Event(plan.Delete, "")
		},
	})
}
