package awsauth_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	k8syaml "sigs.k8s.io/yaml"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
)

const arnHead = "arn:aws:iam::111122223333:"

func shapeData(t testing.TB) map[string]map[string]string {
	t.Helper()
	files, err := filepath.Glob("testdata/shapes/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	shapes := map[string]map[string]string{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		var configMap struct{ Data map[string]string }
		require.NoError(t, k8syaml.Unmarshal(text, &configMap))
		shapes[strings.TrimSuffix(filepath.Base(file), ".yaml")] = configMap.Data
	}
	return shapes
}

// reading has a line for each row, which begins with + if the row is in force.
func reading(d awsauth.Document) []string {
	var lines []string
	for _, row := range d.Rows {
		mark := "-"
		if rows := d.Matching(row.Key()); len(rows) > 0 && rows[0].Position() == row.Position() {
			mark = "+"
		}
		groups := strings.Join(row.Groups, ",")
		line := fmt.Sprintf("%s %s: %s <%s> [%s]", mark, row.Position(), row.ARN, row.Username, groups)
		if row.Misplaced != "" {
			line += " misplaced " + row.Misplaced
		}
		lines = append(lines, strings.ReplaceAll(line, arnHead, ""))
	}
	for _, broken := range d.Broken {
		lines = append(lines, broken.Error())
	}
	return lines
}

// readings has what reading gives for each file of testdata/shapes.
var readings = map[string][]string{
	"mixed-quoting":  {"+ mapRoles item 1: role/ops <ops> [ops]", "+ mapRoles item 2: role/dev <dev> []"},
	"empty-sections": nil,
	"windows-node": {
		"+ mapRoles item 1: role/win <system:node:{{EC2PrivateDNSName}}> " +
			"[eks:kube-proxy-windows,system:bootstrappers,system:nodes]",
	},
	"karpenter-node": {
		"+ mapRoles item 1: role/KarpenterNode <system:node:{{EC2PrivateDNSName}}> " +
			"[system:bootstrappers,system:nodes,system:node-proxier]",
	},
	"fargate": {
		"+ mapRoles item 1: role/pods <system:node:{{SessionName}}> " +
			"[system:bootstrappers,system:nodes,system:node-proxier]",
	},
	"sso-paths": {
		"+ mapRoles item 1: role/AWSReservedSSO_Dev_0123456789abcdef <dev:{{SessionName}}> [devs]",
		"- mapRoles item 2: role/aws-reserved/sso.amazonaws.com/AWSReservedSSO_Dev_0123456789abcdef " +
			"<admin> [system:masters]",
	},
	"service-linked": {
		"+ mapRoles item 1: role/AWSServiceRoleForAmazonEMRContainers <emr-containers> []",
		"+ mapRoles item 2: role/AWSServiceRoleForBatch <aws-batch> []",
	},
	"mixed-case-keys": {"+ mapRoles item 1: role/dev <dev> []"},
	"account-ids": {
		"+ mapAccounts item 1: 111122223333 <> []",
		"+ mapAccounts item 2: 444455556666 <> []",
		"+ mapAccounts item 3: 012345670123 <> []",
		"- mapAccounts item 4:  <> []",
	},
	"refused-usernames": {
		"+ mapRoles item 1: role/a <{{SessionName}}> [team-{{SessionName}}]",
		"+ mapRoles item 2: role/b <system:admin> []",
		"+ mapRoles item 3: role/c <> [ops]",
	},
	// An ARN that no caller has is in force only for itself.
	"wrong-section": {
		"+ mapRoles item 1: arn:aws:sts::111122223333:assumed-role/ops/session <ops> []",
		"- mapRoles item 2:  <dev> [] misplaced role/dev",
		"+ mapUsers item 1: arn:aws:iam:eu-west-1:111122223333:user/pat <pat> []",
		"+ mapUsers item 2: root <root> []",
	},
	"wrong-meaning": {
		"+ mapRoles item 1: role/node <system:node:{{EC2PrivateDNSName}}> [system:bootstrappers - system:nodes]",
		"+ mapUsers item 1: user/pat <pat - system:masters> []",
	},
	"broken": {"mapRoles does not parse, at its line 2: did not find expected '-' indicator " +
		`in what begins at line 1: "username: system:node:{{EC2PrivateDNSName}}"`},
}

func TestParseReadsEachShape(t *testing.T) {
	shapes := shapeData(t)
	require.ElementsMatch(t, slices.Collect(maps.Keys(readings)), slices.Collect(maps.Keys(shapes)))
	for name, data := range shapes {
		t.Run(name, func(t *testing.T) {
			d := awsauth.Parse(data)
			assert.Equal(t, readings[name], reading(d))
			assert.Equal(t, name == "broken", d.Err() != nil)
		})
	}
	for _, caller := range []string{"role/ops", "role/dev", "user/pat"} {
		assert.Nil(t, awsauth.Parse(shapes["wrong-section"]).InForce(arnHead+caller), caller)
	}
}

func TestParseFindsTheRowInForce(t *testing.T) {
	d := awsauth.Parse(map[string]string{
		awsauth.MapRoles: `
- {rolearn: "` + arnHead + `role/a", username: first}
- {rolearn: "` + arnHead + `role/A", username: last}
- {rolearn: "` + arnHead + `role/b", sso: {permissionSetName: Dev}}
- {rolearn: "` + arnHead + `role/c", username: 7, groups: [on, ops]}
- {rolearn: "111122223333", groups: ops}`,
		awsauth.MapUsers: `
- {userarn: "` + arnHead + `role/a", username: user}
- {userarn: "` + arnHead + `role/d"}
- {userarn: "` + arnHead + `user/team/pat"}`,
	})
	assert.Equal(t, []string{
		"- mapRoles item 1: role/a <first> []",
		"+ mapRoles item 2: role/A <last> []",
		"- mapRoles item 3: role/b <> []",
		"+ mapRoles item 4: role/c <> [ops]",
		"- mapRoles item 5: 111122223333 <> []",
		"- mapUsers item 1: role/a <user> []",
		"+ mapUsers item 2: role/d <> []",
		"+ mapUsers item 3: user/team/pat <> []",
	}, reading(d))
	assert.Equal(t, "last", d.InForce(arnHead+"role/a").Username)
}

func TestParseLocatesSyntaxErrors(t *testing.T) {
	for name, c := range map[string]struct {
		section, text string
		line          int
		message       string
	}{
		"template": {awsauth.MapRoles, "- rolearn: a\n  username: {{SessionName}}\n", 2, "must be in quotes"},
		"template in comment": {
			awsauth.MapRoles, "# use: {{SessionName}}\n- username: a {{b}}\n- username: {{SessionName}}\n",
			3, "must be in quotes",
		},
		"template in a list": {awsauth.MapRoles, "- rolearn: a\n  groups: [{{SessionName}}]\n", 2, "must be in quotes"},
		"null key":           {awsauth.MapRoles, "- ~: a\n", 1, "map key"},
		"tab":                {awsauth.MapUsers, "- userarn: a\n\tusername: b\n", 2, "tab"},
		"star":               {awsauth.MapUsers, "- groups:\n  - *\n  - b\n", 2, "alphabetic"},
		"unknown anchor":     {awsauth.MapUsers, "- userarn: a\n  groups: *admins\n", 2, "unknown anchor"},
		"open bracket":       {awsauth.MapUsers, "- userarn: a\n  groups: [b\n", 2, "']'"},
		"no list":            {awsauth.MapUsers, "userarn: a\n", 1, "not a list"},
		"one account":        {awsauth.MapAccounts, "111122223333", 1, "not a list"},
		"accounts":           {awsauth.MapAccounts, "# ours\n- '1'\n- '2'\nprod: '3'\n", 4, "'-' indicator"},
	} {
		t.Run(name, func(t *testing.T) {
			data := map[string]string{
				awsauth.MapRoles: "- rolearn: a", awsauth.MapUsers: "- userarn: a", awsauth.MapAccounts: "- a",
			}
			data[c.section] = c.text
			d := awsauth.Parse(data)
			require.Len(t, d.Broken, 1)
			assert.Equal(t, c.section, d.Broken[0].Section)
			assert.Equal(t, c.line, d.Broken[0].Line)
			assert.Contains(t, d.Broken[0].Message, c.message)
			assert.Len(t, d.Rows, 2, "the other sections still load")
		})
	}
}
