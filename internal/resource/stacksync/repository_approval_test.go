package stacksync_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/resource/stacksync"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const (
	platformApp     = "staging-app"
	platformService = "stacks/app/service.yaml"
	sessionsTable   = "  Sessions: {Type: AWS::DynamoDB::Table}\n"
	cartsTable      = "  Carts: {Type: AWS::DynamoDB::Table}\n"
)

// serviceResources lists the resources of the stack that staging-app nests.
func (p *platform) serviceResources() string {
	for thing, traits := range p.State() {
		if strings.HasPrefix(traits["resources"], "Jobs ") && strings.HasPrefix(thing, "stack "+platformApp) {
			return traits["resources"]
		}
	}
	return ""
}

// refuseRemovalOfSessions commits the removal of a nested table, and returns the revision.
func (p *platform) refuseRemovalOfSessions() string {
	p.T.Helper()
	p.edit(platformService, sessionsTable, "")
	p.assertRefused(p.push().statuses[platformApp], "Sessions")
	return p.revision
}

func (p *platform) assertRefused(status stacksync.Status, resources ...string) {
	p.T.Helper()
	assert.Equal(p.T, "Failed", status.State)
	for _, resource := range resources {
		assert.Contains(p.T, status.Reason, resource)
		assert.Contains(p.T, p.serviceResources(), resource)
	}
}

// assertApprovalDoesNothing accepts an error as well as a failed sync.
func (p *platform) assertApprovalDoesNothing(revision string) {
	p.T.Helper()
	assert.NotContains(p.T, p.Writes(func() { _, _ = p.Approve(platformApp, revision) }), execute)
}

func (p *platform) assertApprovalDeploys(revision string) {
	p.T.Helper()
	status, err := p.Approve(platformApp, revision)
	assert.NoError(p.T, err)
	assert.Equal(p.T, "Ready", status.State, status.Reason)
	assert.Equal(p.T, revision, status.LastAppliedRevision)
}

func withPlatformApp(t *testing.T, test func(*platform)) {
	t.Helper()
	onPlatform(t, func(p *platform) {
		p.create("staging-network", "staging-database", platformApp)
		test(p)
	})
}

func TestAnApprovalIsGoneOnceItsRevisionIsDeployed(t *testing.T) {
	withPlatformApp(t, func(p *platform) {
		approved := p.refuseRemovalOfSessions()
		p.assertApprovalDeploys(approved)
		assert.Equal(p.T, "Jobs Carts DatabaseSetting Alarms", p.serviceResources())
		p.assertApprovalDoesNothing(approved)

		// The table comes back, and the very same files remove it again.
		p.files = platformFiles(p.T)
		p.assertAllReady(p.push())
		p.refuseRemovalOfSessions()
		p.assertApprovalDoesNothing(approved)
		p.assertRefused(p.Now(platformApp), "Sessions")
	})
}

func TestAnApprovalDoesNotPassToALaterRevision(t *testing.T) {
	withPlatformApp(t, func(p *platform) {
		refused := p.refuseRemovalOfSessions()
		p.edit(platformService, cartsTable, "")
		p.commit()

		p.assertApprovalDoesNothing(refused)
		p.assertRefused(p.followSchedule().statuses[platformApp], "Sessions", "Carts")
		p.assertApprovalDeploys(p.revision)
		assert.Equal(p.T, "Jobs DatabaseSetting Alarms", p.serviceResources())
	})
}

func TestAnApprovalCannotComeBeforeTheChangesAreListed(t *testing.T) {
	withPlatformApp(t, func(p *platform) {
		p.edit(platformService, sessionsTable, "")
		p.commit()
		p.assertApprovalDoesNothing(p.revision)
		p.assertRefused(p.followSchedule().statuses[platformApp], "Sessions")
	})
}

func TestAnApprovalCoversOnlyTheChangesThatWereListed(t *testing.T) {
	onPlatform(t, func(p *platform) {
		p.edit(platformService, cartsTable,
			"  Carts: {Type: AWS::DynamoDB::Table, Properties: {TableName: !Sub 'carts.${DatabaseHost}'}}\n")
		p.commit()
		p.create("staging-network", "staging-database", platformApp)
		refused := p.refuseRemovalOfSessions()

		// With a new output, the same revision would replace the other table as well.
		overridden := p.properties("staging-network") + "Parameters: {Domain: other.internal}"
		p.resource("staging-network").Update(overridden).Succeeds()
		assert.Equal(p.T, "Ready", p.Now("staging-database").State)
		p.assertApprovalDoesNothing(refused)
		p.assertRefused(p.Now(platformApp), "Sessions", "Carts")
	})
}

func TestAnApprovalIsForOneStack(t *testing.T) {
	withPlatformApp(t, func(p *platform) {
		p.create("production-network", "production-database", "production-app")
		p.assertApprovalDeploys(p.refuseRemovalOfSessions())
		status := p.followSchedule().statuses["production-app"]
		assert.Equal(p.T, "Failed", status.State)
		assert.Contains(p.T, status.Reason, "Sessions")
	})
}

func TestAnApprovalIsGoneOnceItsDeploymentHasFailed(t *testing.T) {
	withPlatformApp(t, func(p *platform) {
		p.files["stacks/app.yaml"] = fated(p.files["stacks/app.yaml"], "FailsWith: Storage is too small")
		status, err := p.Approve(platformApp, p.refuseRemovalOfSessions())
		assert.NoError(p.T, err)
		assert.Contains(p.T, status.Reason, "Storage is too small")

		assert.NotContains(p.T, p.Writes(func() { p.assertRefused(p.Now(platformApp), "Sessions") }), execute)
	})
}

func TestTheFixtureOfAnApprovalApprovesOnceItNamesTheRevision(t *testing.T) {
	withPlatformApp(t, func(p *platform) {
		fixture := string(scenario.Must(os.ReadFile("../../../events/stacksync/deployed/sync-approve.json")))
		event := regexp.MustCompile(`main@sha1:\w+`).ReplaceAllString(fixture, p.refuseRemovalOfSessions())
		report, err := scenario.Act[stacksync.Report](p.World, "stacksync", event)
		require.NoError(p.T, err)
		assert.Equal(p.T, "Ready", report.Stacks[0].State)
		assert.NotContains(p.T, p.serviceResources(), "Sessions")
	})
}

func TestSweepOfAnApproval(t *testing.T) {
	sweepAction(t, sandbox.Call.Writes, func(s *scenario.Sync, disturb func(func())) {
		synced(s, layeredProperties)
		s.PublishFile("app", "child.yaml", layeredChild)
		revision := s.Now("app").LastAttemptedRevision
		disturb(func() { _, _ = s.Approve("app", revision) }) // it may be killed

		// Either the schedule finishes the deployment, or the same approval can be given again.
		status := s.Tick(5 * time.Minute)[0]
		if status.State != "Ready" {
			assert.Contains(s.T, status.Reason, "Table")
			var err error
			status, err = s.Approve("app", revision)
			require.NoError(s.T, err)
		}
		assert.Equal(s.T, "Ready", status.State, status.Reason)
		assert.Equal(s.T, revision, status.LastAppliedRevision)

		// Nothing is left of the approval when the same revision comes round again.
		s.PublishFile("app", "child.yaml", with(layeredChild, "Table: {Type: AWS::DynamoDB::Table}"))
		assert.Equal(s.T, "Ready", s.Now("app").State)
		s.PublishFile("app", "child.yaml", layeredChild)
		again := s.Now("app")
		assert.Equal(s.T, revision, again.LastAttemptedRevision)
		assert.Contains(s.T, again.Reason, "Table")
	})
}
