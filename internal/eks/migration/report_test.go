package migration_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/eks/migration"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const account = "111122223333"

func plan(doc awsauth.Document, o migration.Options) migration.Report {
	return migration.NewReport(migration.Facts{Document: doc, Partition: "aws", Account: account, Mode: cluster.ConfigMapMode}, o)
}

func section(name, text string) awsauth.Document {
	return awsauth.Parse(map[string]string{name: strings.ReplaceAll(text, "A:", "arn:aws:iam::"+account+":")})
}

// expect holds each line, and then each warning, against "verdict: part of the reason".
func expect(t *testing.T, p migration.Report, want ...string) {
	t.Helper()
	var got []string
	for _, l := range p.Lines {
		got = append(got, fmt.Sprintf("%s: %s", l.Verdict, l.Reason))
	}
	for _, warning := range p.Warnings {
		got = append(got, "warning: "+warning)
	}
	if assert.Len(t, got, len(want)) {
		for i := range want {
			verdict, reason, _ := strings.Cut(want[i], ": ")
			assert.True(t, strings.HasPrefix(got[i], verdict) && strings.Contains(got[i], reason), "%q is not %q", got[i], want[i])
		}
	}
}

func TestTheVerdictsOfEveryShape(t *testing.T) {
	verdicts := map[string][]string{
		"mixed-quoting":     {"migrate: STANDARD", "migrate: STANDARD"},
		"empty-sections":    {},
		"windows-node":      {"migrate: EC2_WINDOWS"},
		"karpenter-node":    {`blocked: EC2_LINUX cannot carry the groups ["system:node-proxier"]`},
		"fargate":           {"migrate: FARGATE_LINUX"},
		"sso-paths":         {"migrate: STANDARD", "dead: path"},
		"service-linked":    {"blocked: service-linked", "blocked: service-linked"},
		"mixed-case-keys":   {"migrate: STANDARD", "warning: mapusers"},
		"account-ids":       {"blocked: whole account", "blocked: whole account", "blocked: whole account", "blocked: names no principal"},
		"refused-usernames": {"blocked: colon", "blocked: system:", "migrate: EKS generates"},
		"wrong-section":     {"dead: cannot match", "dead: other section", "dead: cannot match", "migrate: STANDARD"},
		"wrong-meaning":     {"blocked: system:", "migrate: STANDARD", "warning: indented", "warning: indented"},
		"broken":            {"blocked: line 2"},
	}
	paths := scenario.Must(filepath.Glob("../awsauth/testdata/shapes/*.yaml"))
	assert.Len(t, paths, len(verdicts))
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".yaml")
		t.Run(name, func(t *testing.T) {
			expect(t, plan(scenario.Must(awsauth.ParseFile(scenario.Must(os.ReadFile(path)))).Document, migration.Options{}), verdicts[name]...)
		})
	}
}

func TestVerdictsOfRows(t *testing.T) {
	const node = "username: 'system:node:{{EC2PrivateDNSName}}', groups: [system:nodes"
	for row, verdict := range map[string]string{
		"{username: nobody}": "blocked: names no principal",
		"{sso: {permissionSetName: Dev, accountID: '111122223333'}}":             "blocked: sso matcher",
		"{rolearn: 'A:role/a', username: a, groups: [system:masters, auditors]}": "migrate: AmazonEKSClusterAdminPolicy",
		"{rolearn: 'A:role/a', username: a, groups: [system:monitoring]}":        "blocked: system:monitoring",
		"{rolearn: 'A:role/a', username: 'a:{{SessionNameRaw}}'}":                "migrate: STANDARD",
		"{rolearn: 'A:role/a', username: 'a-{{SessionName}}:x'}":                 "blocked: colon",
		"{rolearn: 'A:role/a', username: 'a:{{AccountID}}'}":                     "blocked: no template",
		"{rolearn: 'A:role/a', username: a, groups: ['{{AccountID}}']}":          "blocked: group",
		"{rolearn: 'A:role/a', username: 'eks:a'}":                               "blocked: eks:",
		"{rolearn: 'A:role/a', " + node + "]}":                                   `migrate: gains the groups ["system:bootstrappers"]`,
		"{rolearn: 'A:role/a', " + node + ", system:masters]}":                   "blocked: cannot carry",
		"{rolearn: 'arn:aws:iam::444455556666:role/a', " + node + "]}":           "blocked: own account",
		"{rolearn: 'arn:aws:iam::444455556666:role/AWSReservedSSO_A_1'}":         "blocked: with its path",
		"{rolearn: 'arn:aws-cn:iam::111122223333:role/a'}":                       "dead: cannot match",
		"{rolearn: 'arn:aws:sts::111122223333:federated-user/a'}":                "blocked: federated",

		"{rolearn: 'A:role/a', username: 'system:node:{{SessionName}}', groups: [system:nodes, system:bootstrappers]}": "migrate: HYBRID_LINUX",
	} {
		expect(t, plan(section(awsauth.MapRoles, "- "+row), migration.Options{}), verdict)
	}
	expect(t, plan(section(awsauth.MapUsers, "[{userarn: 'A:user/Pat', username: a}, {userarn: 'A:user/pat', username: b}]"), migration.Options{}), "dead: hidden", "blocked: at random")
}

func TestTheHashIsOfTheMeaning(t *testing.T) {
	const rows = "[{rolearn: 'A:role/a', username: a, groups: [x, z]}]"
	api := migration.Options{Target: cluster.APIMode}
	hash := plan(section(awsauth.MapRoles, rows), api).Hash
	assert.Equal(t, hash, plan(section(awsauth.MapRoles, "# note\n- groups: [z, x]\n  roleARN: A:role/A\n  username: a\n"), api).Hash)
	for _, other := range []migration.Report{
		plan(section(awsauth.MapRoles, strings.Replace(rows, "x", "system:masters", 1)), api),
		plan(section(awsauth.MapRoles, rows), migration.Options{Target: cluster.MixedMode}),
		plan(section(awsauth.MapRoles, rows), migration.Options{Target: cluster.APIMode, Abandon: []string{account}}),
		plan(section(awsauth.MapRoles, rows), migration.Options{Target: cluster.APIMode, Overrides: map[string]awsauth.Mapping{"a": {Username: "b"}}}),
	} {
		assert.NotEqual(t, hash, other.Hash)
	}
	overriding := func(groups []string) string {
		return plan(section(awsauth.MapRoles, rows), migration.Options{Overrides: map[string]awsauth.Mapping{"a": {Username: "b", Groups: groups}}}).Hash
	}
	assert.NotEqual(t, overriding(nil), overriding([]string{}))
}
