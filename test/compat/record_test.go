package compat

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/record"
)

// oneOfEachType gives a sample of each type, and the resource's address in it.
var oneOfEachType = map[string]string{
	"role":        "app/Role",
	"policy":      "app/Policy",
	"attachments": "app/Policies",
	"registry":    "types/User",
	"aws-auth":    "app/Team",
	"entries":     "app/Admin",
	"migration":   "cluster/Migration",
	"sync":        "app/Sync",
}

func TestAResourceOfTheReleaseGetsARecordWithItsNextRequest(t *testing.T) {
	for name, address := range oneOfEachType {
		t.Run(name, func(t *testing.T) {
			from(t, name, func(a *account) {
				r := a.at(address)
				assert.False(a.T, a.HasObject(r.RecordPath()))
				r.repeat().Succeeds()
				assert.Equal(a.T, r.PhysicalID, r.Record().Accepted.PhysicalID)
				r.delete().Succeeds()
				assert.NotZero(a.T, r.Record().Deleted)
				assert.NotContains(a.T, a.Logged(), "without this resource's record")
			})
		})
	}
}

func TestAResourceOfTheReleaseIsRolledBackAndDeletedWithoutARecord(t *testing.T) {
	for name, address := range oneOfEachType {
		t.Run(name, func(t *testing.T) {
			from(t, name, func(a *account) {
				a.Variables[record.BucketVariable] = "not-allowed"
				r := a.at(address)
				before := a.Visible()
				r.update(strings.Replace(string(r.Properties), `{`, `{"Misspelt":"x",`, 1)).Fails("Misspelt")
				r.RollBack().Succeeds()
				assert.Equal(a.T, before, a.Visible())
				r.delete().Succeeds()
				assert.Equal(a.T, 3, strings.Count(a.Logged(), "and s3:ListBucket on the bucket"), "one for each request")
			})
		})
	}
}
