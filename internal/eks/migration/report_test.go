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

func report(doc awsauth.Document, o migration.Options) migration.Report {
	facts := migration.Facts{Document: doc, Partition: "aws", Account: account, Mode: cluster.ConfigMapMode}
	return migration.NewReport(facts, o)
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
			matches := strings.HasPrefix(got[i], verdict) && strings.Contains(got[i], reason)
			assert.True(t, matches, "%q is not %q", got[i], want[i])
		}
	}
}

func TestTheVerdictsOfEveryShape(t *testing.T) {
	verdicts := map[string][]string{
		"mixed-quoting":   {"migrate: STANDARD", "migrate: STANDARD"},
		"empty-sections":  {},
		"windows-node":    {"migrate: EC2_WINDOWS"},
		"karpenter-node":  {`blocked: EC2_LINUX cannot carry the groups ["system:node-proxier"]`},
		"fargate":         {"migrate: FARGATE_LINUX"},
		"sso-paths":       {"migrate: STANDARD", "dead: path"},
		"service-linked":  {"blocked: service-linked", "blocked: service-linked"},
		"mixed-case-keys": {"migrate: STANDARD", "warning: mapusers"},
		"account-ids": {
			"blocked: whole account", "blocked: whole account", "blocked: whole account", "blocked: names no principal",
		},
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
			file := scenario.Must(awsauth.ParseFile(scenario.Must(os.ReadFile(path))))
			expect(t, report(file.Document, migration.Options{}), verdicts[name]...)
		})
	}
}

func TestVerdictsOfRows(t *testing.T) {
	const node = "username: 'system:node:{{EC2PrivateDNSName}}', groups: [system:nodes"
	const session = "username: 'system:node:{{SessionName}}', groups: [system:nodes, system:bootstrappers]"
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
		"{rolearn: 'A:role/a', " + node + ", system:masters]}":                   "blocked: cannot carry",
		"{rolearn: 'arn:aws:iam::444455556666:role/a', " + node + "]}":           "blocked: own account",
		"{rolearn: 'arn:aws:iam::444455556666:role/AWSReservedSSO_A_1'}":         "blocked: with its path",
		"{rolearn: 'arn:aws-cn:iam::111122223333:role/a'}":                       "dead: cannot match",
		"{rolearn: 'arn:aws:sts::111122223333:federated-user/a'}":                "blocked: federated",

		"{rolearn: 'A:role/a', " + node + "]}":   "migrate: EC2_LINUX",
		"{rolearn: 'A:role/a', " + session + "}": "migrate: type EC2, unless these are hybrid nodes",
	} {
		expect(t, report(section(awsauth.MapRoles, "- "+row), migration.Options{}), verdict)
	}
	const twoSpellings = "[{userarn: 'A:user/Pat', username: a}, {userarn: 'A:user/pat', username: b}]"
	expect(t, report(section(awsauth.MapUsers, twoSpellings), migration.Options{}), "dead: hidden", "blocked: at random")
}
