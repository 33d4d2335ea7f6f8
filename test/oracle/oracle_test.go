// Package oracle compares awsauth with aws-iam-authenticator's own parser. It is a
// module of its own so that Stackhand does not depend on client-go.
package oracle

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
	"sigs.k8s.io/aws-iam-authenticator/pkg/mapper/configmap"
	"sigs.k8s.io/yaml"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/testkit/seeded"
)

const arnPrefix = "arn:aws:iam::111122223333:"

func describe(section string, m awsauth.Mapping) string {
	return fmt.Sprintf("%s %q %q %q", section, m.ARN, m.Username, m.Groups)
}

// authenticatorRows leaves out empty groups and account ids, which grant nothing.
func authenticatorRows(data map[string]string) (rows []string, err error) {
	users, roles, accounts, err := configmap.ParseMap(data)
	add := func(section, arn, username string, groups []string) {
		groups = slices.DeleteFunc(groups, func(group string) bool { return group == "" })
		if arn != "" {
			rows = append(rows, describe(section, awsauth.Mapping{ARN: arn, Username: username, Groups: groups}))
		}
	}
	for _, role := range roles {
		add(awsauth.MapRoles, role.RoleARN, role.Username, role.Groups)
	}
	for _, user := range users {
		add(awsauth.MapUsers, user.UserARN, user.Username, user.Groups)
	}
	for _, account := range accounts {
		add(awsauth.MapAccounts, account, "", nil)
	}
	return rows, err
}

// ourRows leaves out the rows that the authenticator drops, and that we keep in order to report them.
func ourRows(d awsauth.Document) (rows []string) {
	for _, row := range d.Rows {
		if row.ARN != "" && !row.Matcher {
			rows = append(rows, describe(row.Section, row.Mapping))
		}
	}
	return rows
}

// requireAgreement compares the readings before and after a row is added to each section.
func requireAgreement(t *testing.T, data map[string]string) {
	t.Helper()
	d := awsauth.Parse(data)
	before, err := authenticatorRows(data)
	require.Equal(t, before, ourRows(d))
	if d.Err() != nil {
		require.Error(t, err)
		return
	}
	edits, added := additions("{{SessionName}}", []string{"ops"}, "001122334455")
	d, err = d.Apply(edits)
	require.NoError(t, err)
	after, _ := authenticatorRows(d.Data)
	require.ElementsMatch(t, append(before, added...), after)
}

func additions(username string, groups []string, account string) (edits []awsauth.Edit, rows []string) {
	for i, m := range []awsauth.Mapping{
		{ARN: arnPrefix + "role/new", Username: username, Groups: groups},
		{ARN: arnPrefix + "user/a#b:/new", Username: username, Groups: groups},
		{ARN: account},
	} {
		edits = append(edits, awsauth.Edit{To: &m})
		rows = append(rows, describe(awsauth.Sections[i], m))
	}
	return edits, rows
}

func TestShapesAreReadAlike(t *testing.T) {
	files, err := filepath.Glob("../../internal/eks/awsauth/testdata/shapes/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			var configMap struct{ Data map[string]string }
			require.NoError(t, yaml.Unmarshal(text, &configMap))
			requireAgreement(t, configMap.Data)
		})
	}
}

func TestOdditiesAreReadAlike(t *testing.T) {
	for _, text := range []string{
		"``", "''", "null", "# nothing", "{}", "text", `{"rolearn": "a"}`,
		`[{"rolearn": "a", "userarn": "b", "groups": ["c\u00e9"]}]`,
		"[012345670123, 012345678901, 1e3, 0x1F, on, ~]",
		"[{rolearn: a, userarn: a, username: on, groups: [no, 'no', 007, 1_0, 1:30]}]",
		"- rolearn: a\r\n  userarn: a\r\n  groups: ops\r\n",
		"\ufeff- rolearn: a\n  userarn: a\n",
		"- rolearn: a\n  userarn: a\n  username: {{SessionName}}\n",
		"- rolearn: a\n  rolearn: b\n  userarn: a\n  UserARN: b\n",
		"- rolearn: a\n  userarn: a\n  sso: {accountID: '111122223333', permissionSetName: Dev}\n",
		"- &a {rolearn: a, userarn: a, groups: [ops]}\n- <<: *a\n  username: b\n",
		"- &a 012345670123\n- *a\n- ~\n-\n- [b]\n",
		"- 111122223333\n---\n- 444455556666\n",
		"  - {rolearn: a, userarn: a}\n- {rolearn: b, userarn: b}\n",
		"- 111122223333\n\t- 444455556666\n",
		"- 111122223333\n- *missing\n",
		"- 111122223333\n\t# note\n- 444455556666\n",
		"# note\n\t# note\n- 111122223333\n",
		"-\t# note\n  111122223333\n",
	} {
		for _, section := range awsauth.Sections {
			t.Run(section+"/"+text, func(t *testing.T) { requireAgreement(t, map[string]string{section: text}) })
		}
	}
}

var awkward = []string{
	"{{SessionName}}", "a:{{SessionName}}", "007", "0x1F", "1e3", "1_000", "1:30", ".inf", "2001-01-01",
	"on", "Off", "y", "N", "NO", "true", "~", "null", "<<", "=",
	"a\nb", "a\n", "a\r\n- b", "a\tb", "a:b", "a: b", "a:", "#", "a #b", "a#b", " a ", "- a", "---", "? a",
	"*a", "&a", "!a", "|", ">", "%a", "@a", "[a]", "a,b", "'", `"`, `\`, "``",
	"é", "😀", "\x00", "\x7f", "\u0085", "\u2028", "\ufeff",
}

func requireReadBack(t require.TestingT, username string, groups []string, account string) {
	edits, want := additions(username, groups, account)
	d, err := awsauth.Parse(nil).Apply(edits)
	require.NoError(t, err)
	got, err := authenticatorRows(d.Data)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestAwkwardNamesStayText(t *testing.T) {
	for _, name := range awkward {
		t.Run(name, func(t *testing.T) { requireReadBack(t, name, []string{name, "ops"}, "012345670123") })
	}
}

func TestAnyNameStaysText(t *testing.T) {
	twoAwkward := rapid.SliceOfN(rapid.SampledFrom(awkward), 2, 2)
	name := rapid.OneOf(
		rapid.StringN(1, 20, -1),
		rapid.StringMatching(`[A-Za-z][\w:/.@+=,{}# -]{0,6}`),
		rapid.Map(twoAwkward, func(parts []string) string { return parts[0] + parts[1] }),
	)
	seeded.Check(t, 1000, func(t *rapid.T) {
		username := name.Draw(t, "username")
		groups := rapid.SliceOfN(name, 0, 3).Draw(t, "groups")
		account := rapid.StringMatching(`\d{12}`).Draw(t, "account")
		requireReadBack(t, username, groups, account)
	})
}
