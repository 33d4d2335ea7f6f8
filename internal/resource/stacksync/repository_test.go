package stacksync_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOneCommitReachesTheStacksThatItAffectsAndNoOthers(t *testing.T) {
	onPlatform(t, func(p *platform) {
		p.create(slices.Concat(stacksOf("staging"), stacksOf("production"))...)
		const productionProbe = "Watches=www.example.com/health?database=db.production.internal"
		assert.Equal(p.T, productionProbe, p.Stack("production-monitoring")["outputs"])
		assert.Equal(p.T, "RetentionDays=30", p.Stack("staging-audit")["outputs"])
		assert.Equal(p.T, "RetentionDays=365", p.Stack("production-audit")["outputs"])
		assert.Equal(p.T, "staging", p.Stack("staging-network")["tag environment"])
		assert.Equal(p.T, "production", p.Stack("production-app")["tag environment"])

		// One value goes down the chain of outputs. The chain's end changes too, and must not be deployed twice.
		p.edit("environments/staging/network.yaml", "staging.internal", "test.internal")
		p.edit("environments/staging/monitoring.yaml", "staging.example.com", "test.example.com")
		r := p.push()
		chain := []string{"staging-network", "staging-database", "staging-app", "staging-monitoring"}
		assert.Equal(p.T, chain, r.planned)
		assert.Equal(p.T, chain, r.deployed)
		p.assertAllReady(r)
		assert.Equal(p.T, "Watches=test.example.com/health?database=db.test.internal",
			p.Stack("staging-monitoring")["outputs"])
		assert.Equal(p.T, productionProbe, p.Stack("production-monitoring")["outputs"])

		// Two levels down, in a template that both environments nest.
		p.edit("modules/alarms.yaml", "Default: 100", "Default: 250")
		r = p.push()
		assert.ElementsMatch(p.T, []string{"staging-app", "production-app"}, r.planned)
		p.assertAllReady(r)
		assert.Contains(p.T, p.Stack("staging-app")["outputs"], "AlarmThreshold=250")
		assert.Contains(p.T, p.Stack("production-app")["outputs"], "AlarmThreshold=250")

		// A stack changes and its output does not.
		p.edit("environments/production/database.json", "db.r7g.large", "db.r7g.xlarge")
		r = p.push()
		assert.Equal(p.T, []string{"production-database"}, r.planned)
		p.assertAllReady(r)

		p.edit("README.md", "# Platform", "# The platform")
		r = p.push()
		assert.Empty(p.T, r.planned)
		assert.Empty(p.T, r.deployed)
		p.assertAllReady(r)

		downloads := p.git.Fetches()
		assert.Empty(p.T, p.followSchedule().planned)
		assert.Equal(p.T, downloads, p.git.Fetches(), "an unchanged revision is not downloaded")
	})
}

func TestAnOutputThatChangesWithNoCommitGoesDownTheChain(t *testing.T) {
	onPlatform(t, func(p *platform) {
		p.create("staging-network", "staging-database", "staging-app", "staging-monitoring")
		overridden := p.properties("staging-network") + "Parameters: {Domain: other.internal}"
		p.resource("staging-network").Update(overridden).Succeeds()

		// Each link may take an Interval, since a stack reads the outputs only when it is due.
		var deployed []string
		for range 3 {
			deployed = append(deployed, p.followSchedule().deployed...)
		}
		assert.Equal(p.T, []string{"staging-database", "staging-app", "staging-monitoring"}, deployed)
		assert.Contains(p.T, p.Stack("staging-monitoring")["outputs"], "db.other.internal")
	})
}

func TestACycleOfOutputsIsNamed(t *testing.T) {
	onPlatform(t, func(p *platform) {
		p.create("staging-network", "staging-database", "staging-app")
		network := p.resource("staging-network")
		circular := p.properties("staging-network") + "ParametersFrom: {Domain: {Stack: staging-app, Output: HealthCheck}}"
		const cycle = "staging-network waits for staging-app waits for staging-database waits for staging-network"
		assert.Empty(p.T, p.changeSetsDuring(func() {
			network.Update(circular).Fails("cycle", cycle)
			network.RollBack().Succeeds()
		}))

		p.edit("environments/staging/network.yaml", "staging.internal", "test.internal")
		p.assertAllReady(p.push())
	})
}

// brokenCommit is a mistake in the repository, and how it must be reported.
type brokenCommit struct {
	mistake func(*platform)
	stack   string
	names   []string
}

var brokenCommits = map[string]brokenCommit{
	"a missing output": {
		mistake: func(p *platform) { p.edit("stacks/database.yaml", "  Host: {Value", "  Address: {Value") },
		stack:   "staging-app",
		names:   []string{"staging-database", "Host"},
	},
	"a missing template": {
		mistake: func(p *platform) { delete(p.files, "stacks/app.yaml") },
		stack:   "staging-app",
		names:   []string{"stacks/app.yaml"},
	},
	"a missing parameter file": {
		mistake: func(p *platform) { delete(p.files, "environments/staging/app.json") },
		stack:   "staging-app",
		names:   []string{"environments/staging/app.json"},
	},
	"a missing nested template": {
		mistake: func(p *platform) { delete(p.files, "modules/alarms.yaml") },
		stack:   "staging-app",
		names:   []string{"modules/alarms.yaml"},
	},
	"a cycle of nested templates": {
		mistake: func(p *platform) {
			p.edit("modules/alarms.yaml", "Resources:\n",
				"Resources:\n  Back: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: ../stacks/app/service.yaml}}\n")
		},
		stack: "staging-app",
		names: []string{"stacks/app/service.yaml", "modules/alarms.yaml"},
	},
}

func TestAMistakeInACommitIsNamedAndItsRevertRecovers(t *testing.T) {
	for name, broken := range brokenCommits {
		t.Run(name, func(t *testing.T) {
			onPlatform(t, func(p *platform) {
				p.create("staging-network", "staging-database", "staging-app")
				before := p.Stack(broken.stack)

				broken.mistake(p)
				r := p.push()
				status := r.statuses[broken.stack]
				assert.Equal(p.T, "Failed", status.State)
				messages := p.Messages(p.Topic)
				for _, name := range broken.names {
					assert.Contains(p.T, status.Reason, name)
					assert.Contains(p.T, messages[len(messages)-1], name)
				}
				assert.NotContains(p.T, r.planned, broken.stack)
				assert.Equal(p.T, before, p.Stack(broken.stack))

				resource := p.resource(broken.stack)
				resource.Update(p.properties(broken.stack) + "RandomStr: again").Fails(broken.names...)
				resource.RollBack().Succeeds()

				p.files = platformFiles(p.T)
				p.assertAllReady(p.push())
				assert.Equal(p.T, 1, strings.Count(strings.Join(p.Events(), " "), "Recovered"), p.Events())
			})
		})
	}
}
