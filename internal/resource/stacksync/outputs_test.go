package stacksync_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const (
	// echoing gives its parameters back as its version.
	echoing = "Parameters: {Base: {Type: String, Default: none}, Size: {Type: String, Default: none}}\n" +
		"Resources:\n" +
		"  Queue: {Type: AWS::SQS::Queue, Metadata: {Uses: !Sub '${Base} ${Size}'}}\n" +
		"Outputs: {Version: {Value: !Sub '${Base} ${Size}'}}\n"
	fromBase       = "Interval: 5m\nParametersFrom: {Base: {Stack: base, Output: Version}}\n"
	fromSizingFile = "ParametersPath: sizing.yaml\n"
)

// syncedBase creates the stack base, and gives app a template that can use its output.
func syncedBase(s *scenario.Sync, template string) *scenario.Resource {
	s.Publish("app", echoing)
	s.Publish("base", template)
	base := s.Resource(kind, "parent/Base")
	base.Create(s.FromS3("base", "")).Succeeds()
	s.Settle()
	return base
}

func TestAChangedOutputIsDeployedAtTheNextTick(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		base := syncedBase(s, v1)
		s.PutObject("sources/app/sizing.yaml", []byte("{Base: overruled, Size: small}"))
		synced(s, fromBase+fromSizingFile)
		assert.Equal(t, "1 small", version(s, "app"))
		assert.Empty(t, touching(s, func() { s.Tick(5 * time.Minute) }))

		s.Publish("base", v2)
		s.Now("base")
		assert.Equal(t, "Ready", s.Tick(5 * time.Minute)[0].State)
		assert.Equal(t, "2 small", version(s, "app"))

		s.PutObject("sources/app/sizing.yaml", []byte("{Size: large}"))
		s.Tick(5 * time.Minute)
		assert.Equal(t, "2 large", version(s, "app"))

		base.Update(s.FromS3("base", "ParametersFrom: {Up: {Stack: app, Output: Version}}")).
			Fails("ParametersFrom makes a cycle: base waits for app waits for base")
	})
}

func TestACreateWaitsALittleForAMissingStackOrOutput(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		s.Publish("app", echoing)
		app := s.Resource(kind, "parent/App")
		app.Create(s.FromS3("app", fromBase)).Fails("ParametersFrom.Base names the stack base, which does not exist")
		app.RollBack().Succeeds()

		scenario.Together(2, func(i int) {
			if i == 0 {
				app.Create(s.FromS3("app", fromBase)).Succeeds()
				return
			}
			s.Pass(time.Minute)
			s.Publish("base", v1)
			s.Resource(kind, "parent/Base").Create(s.FromS3("base", "")).Succeeds()
		})
		assert.Equal(t, "1 none", version(s, "app"))

		app.Update(s.FromS3("app", strings.Replace(fromBase, "Version", "Nothing", 1))).
			Fails("names the output Nothing of the stack base")
		assert.Empty(t, touching(s, func() { app.RollBack().Succeeds() }))
	})
}

func TestARollbackBringsBackTheEarlierFileAndOutputs(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		syncedBase(s, v1)
		s.PutObject("sources/app/sizing.yaml", []byte("{Size: small}"))
		r := synced(s, fromBase+fromSizingFile)
		r.Update(s.FromS3("app", fromSizingFile+"Parameters: {Size: own}")).Succeeds()
		assert.Equal(t, "none own", version(s, "app"))
		r.RollBack().Succeeds()
		assert.Equal(t, "1 small", version(s, "app"))

		r.Update(s.FromS3("app", "")).Succeeds()
		s.Publish("base", strings.Replace(v2, "Version:", "Renamed:", 1))
		s.Now("base")
		s.Settle()
		warnings := s.Warnings(func() { r.RollBack().Succeeds() })
		assert.Contains(t, fmt.Sprint(warnings), "names the output Version of the stack base")
		assert.Equal(t, "none none", version(s, "app"))
	})
}

func TestValuesOfFilesAndOutputsAreMaskedByTheSyncThatResumes(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		syncedBase(s, strings.Replace(v1, "Value: 1", "Value: output-hunter2", 1))
		s.PutObject("sources/app/sizing.yaml", []byte("{Size: file-hunter2}"))
		synced(s, fromBase+fromSizingFile+"LogLevel: DEBUG")

		s.Publish("app", fated(echoing, `Takes: 12m, FailsWith: !Sub "${Base} and ${Size} are wrong"`))
		assert.Equal(t, "Syncing", s.Now("app").State)
		status := s.Tick(30 * time.Minute)[0]
		assert.Contains(t, status.Reason, "**** and **** are wrong")
		assert.NotContains(t, fmt.Sprint(s.Logged(), s.Messages(s.Topic), storedStateText(s, "app")), "hunter2")
	})
}

func TestARevisionThatChangesNothingIsRecordedWithoutAChangeSet(t *testing.T) {
	run(t, func(s *scenario.Sync) {
		s.Publish("app", echoing)
		comment := func(text string) { s.PutObject("sources/app/sizing.yaml", []byte("Size: small # "+text)) }
		comment("first")
		r := synced(s, "Interval: 5m\n"+fromSizingFile)

		comment("second")
		assert.NotContains(t, touching(s, func() {
			status := s.Tick(5 * time.Minute)[0]
			assert.Equal(t, "Ready", status.State)
			assert.NotEqual(t, r.Attributes["Revision"], status.LastAppliedRevision)
		}), createChangeSet)
		assert.Empty(t, touching(s, func() { s.Tick(5 * time.Minute) }))
		assert.Equal(t, []string{"Succeeded"}, s.Events())

		comment("third")
		assert.Contains(t, touching(s, func() { s.Now("app") }), createChangeSet)

		updateByHand(s, "app", v2)
		require.Equal(t, "2", version(s, "app"))
		comment("fourth")
		s.Tick(5 * time.Minute)
		assert.Equal(t, "none small", version(s, "app"))
	})
}

func updateByHand(s *scenario.Sync, stack, template string) {
	client := cloudformation.NewFromConfig(s.Admin)
	s.Pass(time.Minute)
	made := scenario.Must(client.CreateChangeSet(s.T.Context(), &cloudformation.CreateChangeSetInput{
		StackName: &stack, ChangeSetName: new("by-hand"), TemplateBody: &template,
	}))
	s.Pass(time.Minute)
	scenario.Must(client.ExecuteChangeSet(s.T.Context(), &cloudformation.ExecuteChangeSetInput{ChangeSetName: made.Id}))
	s.Pass(time.Minute)
}
