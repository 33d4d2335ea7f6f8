package migration_test

import (
	"strings"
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

func TestTheHashIsOfTheMeaning(t *testing.T) {
	const rows = "[{rolearn: 'A:role/a', username: a, groups: [x, z]}]"
	hashOf := func(rows string, o migration.Options) string { return report(section(awsauth.MapRoles, rows), o).Hash }
	api := migration.Options{Target: cluster.APIMode}
	hash := hashOf(rows, api)
	assert.Equal(t, hash, hashOf("# note\n- groups: [z, x]\n  roleARN: A:role/A\n  username: a\n", api))
	for _, other := range []string{
		hashOf(strings.Replace(rows, "x", "system:masters", 1), api),
		hashOf(rows, migration.Options{Target: cluster.MixedMode}),
		hashOf(rows, migration.Options{Target: cluster.APIMode, Abandon: []string{account}}),
		hashOf(rows, migration.Options{Target: cluster.APIMode, Overrides: map[string]awsauth.Mapping{"a": {Username: "b"}}}),
	} {
		assert.NotEqual(t, hash, other)
	}
	overriding := func(groups []string) string {
		return hashOf(rows, migration.Options{Overrides: map[string]awsauth.Mapping{"a": {Username: "b", Groups: groups}}})
	}
	assert.NotEqual(t, overriding(nil), overriding([]string{}))
}

func TestTheHashCoversPoliciesAndTheTypeEC2(t *testing.T) {
	const view = "AmazonEKSViewPolicy"
	seen := map[string]bool{}
	for _, override := range []awsauth.Mapping{
		awsauth.NodeMapping("", cluster.Hybrid),
		awsauth.NodeMapping("", cluster.EC2),
		{},
		{Policies: awsauth.AccessPolicies{{Name: view}}},
		{Policies: awsauth.AccessPolicies{{Name: "AmazonEKSEditPolicy"}}},
		{Policies: awsauth.AccessPolicies{{Name: view, Namespaces: []string{"a"}}}},
		{Policies: awsauth.AccessPolicies{{Name: view, Namespaces: []string{"a", "b"}}}},
	} {
		hash := report(awsauth.Document{}, migration.Options{Overrides: map[string]awsauth.Mapping{"a": override}}).Hash
		assert.False(t, seen[hash], override)
		seen[hash] = true
	}
}
