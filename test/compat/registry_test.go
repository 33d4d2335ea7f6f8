package compat

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func (a *account) assertTypeIsAt(version string) {
	a.T.Helper()
	state := a.State()
	assert.Equal(a.T, "s3://packages/user-"+version+".zip", state["type Acme::Db::User in us-east-1"]["package"])
	assert.Equal(a.T, version, state["parameter /cfn-registry/acme-db-user/version in us-east-1"]["value"])
	assert.Contains(a.T, state["policy acme-db-user"]["document"], "for-"+version+"/")
}

func TestTypeIsUpgradedRolledBackAndKept(t *testing.T) {
	from(t, "registry", func(a *account) {
		r := a.at("types/User")
		// The journal also has 3.0.0, which the downgrade's generation outranks.
		r.update(a.userType("2.2.0")).Succeeds()
		a.assertTypeIsAt("2.2.0")
		assert.Contains(a.T, a.State()["policy acme-db-user"]["document"], `"Sid":"Stackhand1G1V2x2x0ZRead"`)

		r.rollBack().Succeeds() // to a template that has AllowDowngrade
		a.assertTypeIsAt("2.1.0-rc.1")
		assert.Empty(a.T, a.Writes(func() { r.delete().Succeeds() }))
	})
}

func TestALowerVersionRespectsTheJournalAndTheStamp(t *testing.T) {
	from(t, "registry", func(a *account) {
		lower := a.userType("2.1.0-beta")
		assert.Empty(a.T, a.Writes(func() { a.declare(registryType, "other/User").create(lower).Succeeds() }))

		// Another Region has no journal, so only the stamp protects the policy.
		a.declare(registryType, "types/User@eu-west-1").create(lower).Succeeds()
		a.assertTypeIsAt("2.1.0-rc.1")
	})
}
