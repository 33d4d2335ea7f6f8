package migration_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/eks/migration"
)

// Templates hold these hashes as ApprovedPlanHash, so they may never change.
func TestTheHashIsThatOfTheFirstRelease(t *testing.T) {
	everyField := awsauth.Parse(map[string]string{
		awsauth.MapRoles: `
- {rolearn: 'arn:aws:iam::111122223333:role/Dev', username: '<é>', groups: [z, a, z]}
- {userarn: 'arn:aws:iam::111122223333:user/Pat'}
- {sso: {permissionSetName: Dev}}`,
		awsauth.MapUsers:    "- userarn: a\n\tusername: b\n",
		awsauth.MapAccounts: "- 444455556666",
	})
	everyOption := migration.Options{
		Target:  cluster.APIMode,
		Abandon: []string{"arn:aws:iam::111122223333:role/teams/Ops", "444455556666"},
		Overrides: map[string]awsauth.Mapping{
			"a": {ARN: "arn:aws:iam::111122223333:role/A", Username: `"é"`},
			"b": {ARN: "arn:aws:iam::111122223333:role/b", Groups: []string{}},
			"c": {ARN: "arn:aws:iam::111122223333:role/c", Groups: []string{"z", "a"}},
		},
	}
	hashOf := func(doc awsauth.Document, o migration.Options) string {
		return migration.NewReport(migration.Facts{Document: doc}, o).Hash
	}
	assert.Equal(t, "352493aed59c3ca0", hashOf(awsauth.Document{}, migration.Options{Target: cluster.MixedMode}))
	assert.Equal(t, "2573fe00d2ac43a3", hashOf(everyField, everyOption))
}
