package access_test

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/live/access"
)

// reportOfEveryKind has a cluster that was read in full, one without RBAC, one with no row and one not read.
func reportOfEveryKind() access.Report {
	at := func(name string) access.Location {
		return access.Location{Account: "111122223333", Region: "us-east-1", Cluster: name}
	}
	return access.Report{
		Clusters: []access.Cluster{
			{Location: at("dev"), Mode: "API", RBACRead: true},
			{Location: at("empty"), Mode: "API", RBACRead: true},
			{Location: at("old"), Mode: "CONFIG_MAP", Notes: []string{"the creator is hidden"}},
			{Location: at("private"), Error: "timed out"},
		},
		Rows: []access.Row{
			{
				Location:  at("dev"),
				Principal: "arn:aws:iam::111122223333:role/teams/app",
				Username:  "app",
				Groups:    []string{"view", "typo"},
				Policies:  []access.Policy{{Name: "AmazonEKSEditPolicy", Namespaces: []string{"a", "b"}}},
				Roles: []access.Role{
					{Kind: "ClusterRole", Name: "view", Binding: "viewers", SubjectKind: "Group", Subject: "view"},
				},
				UnboundGroups: []string{"typo"},
				Source:        access.FromEntry,
				Owners:        []string{"payments"},
			},
			{Location: at("old"), Principal: "arn:aws:iam::111122223333:user/zoe", Source: "row", Administrator: true},
			{Location: at("old"), Principal: "arn:aws:iam::111122223333:role/gone", Source: "row", Dead: true,
				DeadReason: "deleted"},
			{Location: at("private"), Error: "timed out"},
		},
	}
}

func writtenCSV(t *testing.T, report access.Report) string {
	var out strings.Builder
	require.NoError(t, access.WriteCSV(&out, report))
	return out.String()
}

func TestTheCSVNamesEveryClusterAndWhatWasNotRead(t *testing.T) {
	want := []string{
		"Account,Region,Cluster,Principal,Username,Groups,Policies,Roles,UnboundGroups," +
			"Source,Owners,Administrator,Dead,DeadReason,Error,Mode,Notes",
		"111122223333,us-east-1,dev,arn:aws:iam::111122223333:role/teams/app,app,view; typo," +
			`"AmazonEKSEditPolicy (namespaces a, b)",ClusterRole view (group view),typo,entry,payments,false,false,,,API,`,
		"111122223333,us-east-1,empty,,,,,,,,,,,,,API,",
		"111122223333,us-east-1,old,arn:aws:iam::111122223333:user/zoe,,,,not read,not read," +
			"row,not Stackhand's,true,false,,,CONFIG_MAP,the creator is hidden",
		"111122223333,us-east-1,old,arn:aws:iam::111122223333:role/gone,,,,not read,not read," +
			"row,not Stackhand's,false,true,deleted,,CONFIG_MAP,the creator is hidden",
		"111122223333,us-east-1,private,,,,,,,,,,,,timed out,,",
		"",
	}
	assert.Equal(t, want, strings.Split(writtenCSV(t, reportOfEveryKind()), "\n"))
}

func TestAFormulaStaysTextInTheCSV(t *testing.T) {
	const usernameColumn, groupsColumn = 4, 5
	for text, want := range map[string]string{
		"=1+1":           "'=1+1",
		"+1":             "'+1",
		"-1":             "'-1",
		"@SUM(A1)":       "'@SUM(A1)",
		"  =1+1":         "'  =1+1",
		"＝1+1":           "'＝1+1",
		"\t=1+1":         `\t=1+1`,
		"a\r\n=1+1":      `a\r\n=1+1`,
		"a;=1+1":         "a;'=1+1",
		`a",=1+1`:        `a",=1+1`,
		"<script>":       "<script>",
		"jo-e+x@example": "jo-e+x@example",
	} {
		report := reportOfEveryKind()
		report.Rows[0].Username = text
		report.Rows[0].Groups = []string{text, text}
		lines, err := csv.NewReader(strings.NewReader(writtenCSV(t, report))).ReadAll()
		require.NoError(t, err)
		assert.Equal(t, want, lines[1][usernameColumn])
		assert.Equal(t, want+"; "+want, lines[1][groupsColumn])
	}
}
