package awsauth_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/testkit/seeded"
)

var rowStyles = []string{
	"- rolearn: %s\n",
	"- rolearn: %s # why\n  # inside\n  groups:\n  - a\n\n  - b\n",
	"- \"groups\":\n    - \"a\"\n  \"roleARN\": \"%s\"\n",
	"-\n  rolearn : %s\n  \n  username: 007\n",
	"-   {rolearn: '%s',\n     groups: [a, b]}\n",
	"- username: |\n    - a\n    # b\n  rolearn: %s\n",
}

func TestApplyChangesOnlyTheRowsNamed(t *testing.T) {
	gaps := rapid.SampledFrom([]string{"", "", "\n", "# note\n", "\n   # - rolearn: old\n\n"})
	seeded.Check(t, 500, func(t *rapid.T) {
		indent := rapid.SampledFrom([]string{"", " ", "    "}).Draw(t, "indent")
		newline := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline")
		lay := func(text string) string {
			return strings.ReplaceAll(regexp.MustCompile(`(?m)^(.)`).ReplaceAllString(text, indent+"$1"), "\n", newline)
		}
		// want is the text once every edit is made, and kept once the replaced rows are put back.
		text := lay(gaps.Draw(t, "head"))
		want := text
		kept := text
		actions := rapid.SliceOfN(rapid.SampledFrom([]string{"keep", "replace", "remove"}), 1, 5).Draw(t, "actions")
		for i, action := range actions {
			row := lay(fmt.Sprintf(rapid.SampledFrom(rowStyles).Draw(t, "style"), fmt.Sprint(arnHead, "role/r", i)))
			gap := lay(gaps.Draw(t, "gap"))
			text += row + gap
			replaced := lay(fmt.Sprint("- rolearn: ", arnHead, "role/r", i, "\n  username: new\n"))
			want += map[string]string{"keep": row, "replace": replaced}[action] + gap
			kept += map[string]string{"keep": row, "replace": row}[action] + gap
		}
		d := awsauth.Parse(map[string]string{awsauth.MapRoles: text})
		require.Len(t, d.Rows, len(actions))

		var edits, undo []awsauth.Edit
		for i, action := range actions {
			switch action {
			case "replace":
				renamed := awsauth.Mapping{ARN: d.Rows[i].ARN, Username: "new"}
				edits = append(edits, awsauth.Edit{Row: &d.Rows[i], To: &renamed})
			case "remove":
				edits = append(edits, awsauth.Edit{Row: &d.Rows[i]})
			}
		}
		added := awsauth.Mapping{ARN: arnHead + "role/new"}
		edited, err := d.Apply(append(edits, awsauth.Edit{To: &added}))
		require.NoError(t, err)
		require.Equal(t, want+lay("- rolearn: "+added.ARN+"\n"), edited.Data[awsauth.MapRoles])

		for _, e := range edits {
			if e.To != nil {
				row := &edited.Matching(e.Row.ARN)[0]
				undo = append(undo, awsauth.Edit{Row: row, To: &e.Row.Mapping, Text: d.Source(*e.Row)})
			}
		}
		restored, err := edited.Apply(append(undo, awsauth.Edit{Row: &edited.Matching(added.ARN)[0]}))
		require.NoError(t, err)
		require.Equal(t, kept, restored.Data[awsauth.MapRoles])
	})
}

func TestApplyKeepsTheCommentsOfAFlowList(t *testing.T) {
	seeded.Check(t, 500, func(t *rapid.T) {
		section := rapid.SampledFrom(awsauth.Sections).Draw(t, "section")
		var layout string
		var comments []string
		for i, token := range []string{"", "[", "@1", ",", "@2", "]"} {
			comment := fmt.Sprint("# note ", i)
			gaps := []string{"", " ", "\n", " " + comment + "\n", "\n" + comment + "\n", "\n" + comment + "\n\n"}
			gap := rapid.SampledFrom(gaps).Draw(t, "gap")
			layout += token + gap
			if strings.Contains(gap, comment) {
				comments = append(comments, comment)
			}
		}
		d := awsauth.Parse(inSection(section, layout))
		m := newcomers[section]
		after, err := d.Apply([]awsauth.Edit{{To: &m}})
		require.NoError(t, err)
		require.Equal(t, append(mappingsIn(d, section), fmt.Sprintf("%#v", m)), mappingsIn(after, section))
		for _, comment := range comments {
			require.Contains(t, after.Data[section], comment)
		}
	})
}

func FuzzParse(f *testing.F) {
	layouts := slices.Concat(slices.Sorted(maps.Values(blockLayouts)), slices.Sorted(maps.Keys(flowLayouts)))
	for i, section := range awsauth.Sections {
		for _, data := range shapeData(f) {
			if data[section] != "" {
				f.Add(data[section], uint8(i), uint8(0), "ops")
			}
		}
		for _, layout := range layouts {
			f.Add(inSection(section, layout)[section], uint8(i), uint8(i), "a: #b")
		}
	}
	f.Fuzz(func(t *testing.T, text string, which, index uint8, username string) {
		section := awsauth.Sections[int(which)%len(awsauth.Sections)]
		d := awsauth.Parse(map[string]string{section: text})
		m := newcomers[section]
		if !m.IsAccount() && utf8.ValidString(username) {
			m.Username = username
		}
		check := func(e awsauth.Edit, want []string) {
			after, err := d.Apply([]awsauth.Edit{e})
			if err != nil {
				require.Equal(t, text, after.Data[section])
				return
			}
			require.NoError(t, d.Err())
			after = awsauth.Parse(after.Data)
			require.NoError(t, after.Err())
			require.Equal(t, want, mappingsIn(after, section))
		}
		check(awsauth.Edit{To: &m}, append(mappingsIn(d, section), fmt.Sprintf("%#v", m)))
		if i := int(index); i < len(d.Rows) {
			check(awsauth.Edit{Row: &d.Rows[i]}, slices.Delete(mappingsIn(d, section), i, i+1))
			check(awsauth.Edit{Row: &d.Rows[i], To: &m}, slices.Replace(mappingsIn(d, section), i, i+1, fmt.Sprintf("%#v", m)))
			check(awsauth.Edit{Row: &d.Rows[i], To: &d.Rows[i].Mapping, Text: d.Source(d.Rows[i])}, mappingsIn(d, section))
		}
	})
}
