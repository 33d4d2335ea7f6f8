package registertype

import (
	"errors"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/plan"
)

var errQuota = errors.New("no room")

// upgrading is a Region at 1.0.0 with so many live versions, of which the first is the default.
func upgrading(r registration, versions int) facts {
	f := settled("1.0.0")
	f.Registration = r
	for i := range versions {
		f.Versions = append(f.Versions, typeVersion{ARN: versionARN(i + 1), IsDefault: i == 0})
	}
	return f
}

func failedWith(description string) registration {
	return registration{Token: "t", Status: types.RegistrationStatusFailed, Description: description}
}

func TestPlanCarriesARegistrationOn(t *testing.T) {
	for name, c := range map[string]struct {
		registration registration
		steps        string
	}{
		"under way":     {registration: registration{Token: "t"}, steps: "wait acceptVersion "},
		"just ended":    {registration: registration{Token: "t", VersionARN: versionARN(3)}, steps: "acceptVersion "},
		"a spent token": {registration: registration{Token: "t", Spent: true, Attempts: 1}, steps: registering},
		"no room":       {registration: registration{QuotaRefusal: errQuota}, steps: "deregisterVersion " + registering},
		"lost to a rival": {
			registration: failedWith("Please wait for r to finish before submitting another deployment request for it"),
			steps:        "wait " + registering,
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := planType(upgrading(c.registration, 2), wanting("2.0.0"))
			assert.NoError(t, p.Refusal)
			assert.Equal(t, c.steps+claiming, outline(p))
		})
	}
}

func TestPlanGivesARegistrationUp(t *testing.T) {
	for refusal, f := range map[string]facts{
		"s3://b/k: Bad schema. The default": upgrading(failedWith("Bad schema."), 2),
		"500 attempts":                      upgrading(registration{Token: "t", Spent: true, Attempts: mostAttempts}, 2),
		"none can go but the default":       upgrading(registration{QuotaRefusal: errQuota}, 1),
		"s3://b/k: no room":                 upgrading(registration{QuotaRefusal: errQuota, Deregistrations: 5}, 2),
	} {
		p := planType(f, wanting("2.0.0"))
		assert.ErrorContains(t, p.Refusal, refusal)
		assert.Empty(t, p.Steps)
	}
}

func TestPlanMarksADeregistrationAsIrreversible(t *testing.T) {
	irreversible := []plan.Risk{plan.Irreversible}
	for name, c := range map[string]struct {
		facts facts
		kind  types.RegistryType
		risks []plan.Risk
	}{
		"room for one more": {facts: upgrading(registration{}, 49), kind: types.RegistryTypeResource},
		"at the quota":      {facts: upgrading(registration{}, 50), kind: types.RegistryTypeResource, risks: irreversible},
		"a hook with room":  {facts: upgrading(registration{}, 99), kind: types.RegistryTypeHook},
		"a hook with none":  {facts: upgrading(registration{}, 100), kind: types.RegistryTypeHook, risks: irreversible},
		"refused": {
			facts: upgrading(registration{QuotaRefusal: errQuota}, 50),
			kind:  types.RegistryTypeResource,
			risks: irreversible,
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := wanting("2.0.0")
			want.Kind = c.kind
			assert.Equal(t, c.risks, plan.RisksOf(plan.Visible(planType(c.facts, want).Changes())...))
		})
	}
}

func TestPlanMarksAnotherExecutionRoleAsWidening(t *testing.T) {
	want := wanting("2.0.0")
	want.ExecutionRoleARN = "arn:aws:iam::111122223333:role/other"
	assert.Equal(t, []plan.Risk{plan.Widens}, plan.RisksOf(planType(settled("1.0.0"), want).Changes()...))
}

func TestPlanSparesTheDefaultAndTheClaimedVersion(t *testing.T) {
	f := upgrading(registration{QuotaRefusal: errQuota}, 4)
	f.Registry = halfway().Registry

	p := planType(f, wanting("3.0.0"))
	assert.Equal(t, deregisterVersion{ARN: versionARN(3)}, p.Steps[0].Action)
	assert.Equal(t, []plan.Risk{plan.Irreversible}, plan.RisksOf(p.Steps[0].Changes...))
	assert.Equal(t, []string{"Acme::Db::User is at its quota of versions; deregistering the oldest, " + versionARN(3)},
		p.Warnings)
}

func TestClientTokensAreThoseOfEarlierReleases(t *testing.T) {
	for version, token := range map[string]string{
		"1.2.0": "stackhand-8d4ab66f6a51a6b2bb40db5e4fdedcf1-7",
		"":      "stackhand-e43ce81bcbd30ec6437466b3b079d83a-7",
	} {
		want := wanting(version)
		want.Owner = ownership.Owner{StackID: "stack", LogicalID: "It"}
		want.RequestID = "request"
		assert.Equal(t, token, clientToken(want, 3, ownRole, 7))
	}
}
