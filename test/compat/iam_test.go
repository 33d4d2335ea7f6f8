package compat

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func (a *account) deployer() sandbox.Traits { return a.State()["role deployer"] }

// visibleIn is what gives or denies access in a sample.
func visibleIn(t *testing.T, name string) (state sandbox.State) {
	s := readSample(t, name)
	inNewAccount(t, func(a *account) {
		a.load(s)
		state = a.Visible()
	})
	return state
}

func (a *account) assertRoleIsGone() {
	a.T.Helper()
	assert.NotContains(a.T, a.State(), "role deployer")
	assert.NotContains(a.T, a.State(), "policy deployer")
	assert.Contains(a.T, a.State(), "policy read")
	assert.Empty(a.T, a.captureParameters())
}

func TestRoleIsUpdatedRolledBackAndDeleted(t *testing.T) {
	from(t, "role", func(a *account) {
		r := a.at("app/Role")
		before := a.Visible()
		tags := a.deployer()

		assert.Equal(a.T, "deployer", r.update(otherDeployer).Succeeds().PhysicalResourceID)
		assert.Equal(a.T, expand("A:policy/ci/deployer A:policy/write"), a.deployer()["attached"])
		assert.Equal(a.T, expand("A:policy/read"), a.deployer()["boundary"])
		assert.Equal(a.T, "orders", a.deployer()["tag team"])
		assert.NotContains(a.T, a.deployer(), "tag cost centre", "the release declared it")

		r.rollBack().Succeeds()
		assert.Equal(a.T, before, a.Visible())
		assert.Equal(a.T, tags["tag stackhand:lists:role"], a.deployer()["tag stackhand:lists:role"])

		r.delete().Succeeds()
		a.assertRoleIsGone()
	})
}

func TestRoleIsSharedWithASecondOwner(t *testing.T) {
	from(t, "role", func(a *account) {
		before := a.Visible()
		a.declare(roleType, "rival/Role").create(otherDeployer).Fails("Role of the stack app in us-east-1")
		second := a.declare(roleType, "app/Role@eu-west-1")
		assert.Equal(a.T, []string{"iam:TagRole"}, a.Writes(func() { second.create(deployer).Succeeds() }))

		a.at("app/Role").delete().Succeeds()
		assert.Equal(a.T, before, a.Visible())
		second.delete().Succeeds()
		a.assertRoleIsGone()
	})
}

func (r *resource) rollBackCreate() scenario.Reply {
	e := r.Event("Delete", "")
	r.StackIs("UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS")
	return r.send(e)
}

func TestInterruptedCreateIsRolledBackFromItsUndoRecord(t *testing.T) {
	for _, c := range []struct{ sample, address, before string }{
		{sample: "role-rename", address: "app/Renamed", before: "role"},
		{sample: "role-eviction", address: "rival/Role", before: "role"},
		{sample: "policy-rename", address: "app/Renamed", before: "policy"},
	} {
		t.Run(c.sample, func(t *testing.T) {
			before := visibleIn(t, c.before)
			from(t, c.sample, func(a *account) {
				assert.NotEqual(a.T, before, a.Visible())
				a.at(c.address).rollBackCreate().Succeeds()
				assert.Equal(a.T, before, a.Visible())
				assert.Empty(a.T, a.captureParameters())
			})
		})
	}
}

func TestRenameIsCompleted(t *testing.T) {
	from(t, "role-rename", func(a *account) {
		renamed := a.Visible()
		a.at("app/Role").delete().Succeeds()
		assert.Equal(a.T, renamed, a.Visible())
		assert.Empty(a.T, a.captureParameters())

		a.at("app/Renamed").delete().Succeeds()
		a.assertRoleIsGone()
	})
}

func TestAdoptionIsRolledBack(t *testing.T) {
	from(t, "role-adoption", func(a *account) {
		a.at("app/Role").delete().Succeeds()
		role := a.deployer()
		assert.JSONEq(a.T, scenario.Trusting("glue.amazonaws.com"), role["trust"])
		delete(role, "trust")
		assert.Equal(a.T, sandbox.Traits{
			"arn":      expand("A:role/ci/deployer"),
			"attached": expand("A:policy/read"),
			"session":  "3600",
		}, role)
		assert.NotContains(a.T, a.State(), "policy deployer")
		assert.Empty(a.T, a.captureParameters())
	})
}

func TestEvictionIsCompleted(t *testing.T) {
	from(t, "role-eviction", func(a *account) {
		rival := a.at("rival/Role")
		rival.create(string(rival.Properties)).Succeeds()
		assert.Empty(a.T, a.captureParameters())
		a.at("app/Role").repeat().Fails("Role of the stack rival")

		rival.delete().Succeeds()
		assert.Contains(a.T, a.deployer()["trust"], "ec2.amazonaws.com", "an adopted role stays")
	})
}

func TestInterruptedDeleteIsCompleted(t *testing.T) {
	from(t, "role-leaving", func(a *account) {
		a.at("app/Role").delete().Succeeds()
		a.assertRoleIsGone()
	})
}

func TestPolicyIsUpdatedRolledBackSharedAndDeleted(t *testing.T) {
	from(t, "policy", func(a *account) {
		r := a.at("app/Policy")
		before := a.Visible()
		assert.Equal(a.T, expand("A:policy/ci/artifacts"), r.change("GetObject", "PutObject").Succeeds().PhysicalResourceID)
		assert.Contains(a.T, a.State()["policy artifacts"]["document"], "s3:PutObject")
		r.rollBack().Succeeds()
		assert.Equal(a.T, before, a.Visible())

		second := a.declare(policyType, "app/Policy@eu-west-1")
		assert.Equal(a.T, []string{"iam:TagPolicy"}, a.Writes(func() { second.create(artifacts).Succeeds() }))
		r.delete().Succeeds()
		assert.Equal(a.T, before, a.Visible())
		second.delete().Succeeds()
		assert.Empty(a.T, a.State())
	})
}

func TestAttachmentsAreUpdatedRolledBackSharedAndDeleted(t *testing.T) {
	from(t, "attachments", func(a *account) {
		assertAttached := func(policies string) {
			a.T.Helper()
			assert.Equal(a.T, expand(policies), a.State()["role nodes"]["attached"])
		}
		r := a.at("app/Policies")
		r.change("policy/audit", "policy/write").Succeeds()
		assertAttached("A:policy/before A:policy/kept A:policy/read A:policy/write")
		r.rollBack().Succeeds()
		assertAttached("A:policy/audit A:policy/before A:policy/kept A:policy/read")

		third := a.declare(attachmentsType, "third/Policies")
		third.create("{RoleName: nodes, ManagedPolicyArns: [A:policy/audit]}").Succeeds()
		r.delete().Succeeds()
		assertAttached("A:policy/audit A:policy/before A:policy/kept A:policy/read")
		third.delete().Succeeds()
		assertAttached("A:policy/before A:policy/kept A:policy/read")
		a.at("other/Policies").delete().Succeeds()
		assertAttached("A:policy/before A:policy/kept")
		assert.Empty(a.T, a.captureRoles()[0].Tags)
	})
}
