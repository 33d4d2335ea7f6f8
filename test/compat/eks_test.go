package compat

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func (a *account) assertAccess(want map[string]string) {
	a.T.Helper()
	got := map[string]string{}
	for principal := range want {
		got[principal] = a.cluster.Access(principal)
	}
	assert.Equal(a.T, want, got)
}

func TestRowsAreUpdatedRolledBackAndDeleted(t *testing.T) {
	from(t, "aws-auth", func(a *account) {
		r := a.at("app/Team")
		before := a.Visible()
		r.change(`"edit"`, `"admin"`).Succeeds()
		assert.Contains(a.T, a.cluster.Access("A:role/teams/dev"), "[admin view]")
		r.rollBack().Succeeds()
		assert.Equal(a.T, before, a.Visible())

		r.delete().Succeeds()
		a.assertAccess(map[string]string{
			"A:role/teams/dev": "none",
			"A:role/node":      "none",
			"A:user/pat":       "none",
			ssoRole:            "none",
			"A:role/found":     "found [view]",
			"A:role/adopted":   "ours [edit]",
		})
		assert.NotContains(a.T, a.cluster.Data()["mapAccounts"], "444455556666")

		a.at("ops/Access").delete().Succeeds()
		a.assertAccess(map[string]string{"A:role/adopted": "theirs [view]"})
		assert.Contains(a.T, a.cluster.Data()["mapRoles"], `"theirs" # by hand`)
	})
}

// Only the record of the release lets a rollback take a principal back without Adopt.
func TestReleasedPrincipalIsTakenBackByARollback(t *testing.T) {
	for _, name := range []string{"aws-auth", "entries"} {
		t.Run(name, func(t *testing.T) {
			from(t, name, func(a *account) {
				r := a.at("ops/Access")
				rollback := r.Event("Update", expand(inCluster+"Mappings:"+adopted+released))
				r.StackIs("UPDATE_ROLLBACK_IN_PROGRESS")
				r.send(rollback).Succeeds()
				a.assertAccess(map[string]string{"A:role/adopted": "ours [edit]", "A:role/released": "ours [edit]"})
				r.delete().Succeeds()
				a.assertAccess(map[string]string{"A:role/adopted": "theirs [view]", "A:role/released": "theirs [view]"})
			})
		})
	}
}

func TestMappingIsSharedWithASecondOwner(t *testing.T) {
	for _, name := range []string{"aws-auth", "entries"} {
		t.Run(name, func(t *testing.T) {
			from(t, name, func(a *account) {
				different := inCluster + "Mappings: {Arn: A:role/adopted, Username: other}"
				a.declare(mappingType, "rival/Access").create(different).Fails("Access of the stack ops")
				second := a.declare(mappingType, "second/Access")
				second.create(inCluster + "Mappings:" + adopted).Succeeds()

				a.at("ops/Access").delete().Succeeds()
				a.assertAccess(map[string]string{"A:role/adopted": "ours [edit]"})
				second.delete().Succeeds()
				a.assertAccess(map[string]string{"A:role/adopted": "theirs [view]"})
			})
		})
	}
}

func TestOwnersAreRecoveredFromTheLastHandledCopy(t *testing.T) {
	s := readSample(t, "aws-auth")
	clear(s.Cluster.ConfigMaps[awsAuth].Metadata.Annotations)
	fromSample(t, s, func(a *account) {
		a.at("ops/Access").delete().Succeeds()
		a.assertAccess(map[string]string{"A:role/adopted": "theirs [view]"})
	})
}

func TestEntriesAreUpdatedRolledBackAndDeleted(t *testing.T) {
	from(t, "entries", func(a *account) {
		r := a.at("app/Team")
		before := a.Visible()
		r.change(`"view"`, `"edit"`).Succeeds()
		a.assertAccess(map[string]string{"A:role/dev": "dev [edit]", "A:role/legacy": "legacy [legacy]"})
		r.rollBack().Succeeds()
		assert.Equal(a.T, before, a.Visible())

		r.delete().Succeeds()
		a.at("app/Admin").delete().Succeeds()
		a.assertAccess(map[string]string{"A:role/dev": "none", "A:role/legacy": "none", "A:role/admin": "none"})
	})
}

func TestMigrationIsRolledBackAndTakenToAPIMode(t *testing.T) {
	from(t, "migration", func(a *account) {
		r := a.at("cluster/Migration")
		// The rows have changed since both of the plans that the annotation records.
		for _, hash := range []string{"17ac41d52386c958", "c8378a107fc1d5f4"} {
			assert.Empty(a.T, a.Writes(func() { r.update(toMixedMode + "ApprovedPlanHash: " + hash).Succeeds() }))
		}
		r.update(toMixedMode + "ApprovedPlanHash: 0123456789abcdef").Fails("ApprovedPlanHash")

		assert.Equal(a.T, "API", r.update(toAPIMode).Succeeds().Data["AuthenticationMode"])
		r.delete().Succeeds()
		a.at("app/Team").delete().Succeeds()
		a.at("ops/Access").delete().Succeeds()
		a.assertAccess(map[string]string{
			"A:role/admin":      "admin [] admin",
			"A:role/late":       "late [view]",
			"A:role/dev":        "none",
			"A:role/overridden": "same [view]",
		})
	})
}

func TestInterruptedMigrationIsCompleted(t *testing.T) {
	from(t, "migration-interrupted", func(a *account) {
		a.assertAccess(map[string]string{"A:role/admin": "admin []"})
		// The run is not complete, so its entry still follows the row.
		a.cluster.Replace(`username: "admin"`, `username: "root"`)
		a.at("cluster/Migration").create(toMixedMode).Succeeds()
		a.assertAccess(map[string]string{"A:role/admin": "root [] admin"})
		assert.NotContains(a.T, a.cluster.Entry("A:role/admin"), "tag stackhand:needs")
	})
}

func TestInterruptedSwitchIsCompleted(t *testing.T) {
	from(t, "migration-closing", func(a *account) {
		a.cluster.Principals("A:role/dev")
		a.declare(mappingType, "app/Team").create(inCluster + "Mappings: {Arn: A:role/dev, Username: dev}").Succeeds()
		assert.NotNil(a.T, a.cluster.Entry("A:role/dev"), "during the switch a new row needs an entry too")

		assert.Equal(a.T, "API", a.at("cluster/Migration").repeat().Succeeds().Data["AuthenticationMode"])
		a.assertAccess(map[string]string{"A:role/admin": "admin [] admin", "A:role/dev": "dev []"})
		assert.False(a.T, a.cluster.ConfigMap(awsAuth).Exists())
	})
}
