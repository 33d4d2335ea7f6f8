package awsauth_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/testkit/seeded"
)

var newcomers = map[string]awsauth.Mapping{
	awsauth.MapRoles:    {ARN: arnHead + "role/new", Username: "{{SessionName}}", Groups: []string{"ops", "on"}},
	awsauth.MapUsers:    {ARN: arnHead + "user/new", Username: "new"},
	awsauth.MapAccounts: {ARN: "000011112222"},
}

// inSection turns a layout whose items are @1, @2 and so on into a section.
func inSection(section, layout string) map[string]string {
	item := map[string]string{
		awsauth.MapRoles:    `{"rolearn": "` + arnHead + `role/r$1"}`,
		awsauth.MapUsers:    `{"userarn": "` + arnHead + `user/u$1"}`,
		awsauth.MapAccounts: "01234567012$1",
	}[section]
	return map[string]string{section: regexp.MustCompile(`@(\d)`).ReplaceAllString(layout, item), "other": "kept"}
}

func mappingsIn(d awsauth.Document, section string) []string {
	mappings := []string{}
	for _, row := range d.Rows {
		if row.Section == section {
			mappings = append(mappings, fmt.Sprintf("%q", row.Mapping))
		}
	}
	return mappings
}

func addThenRemove(t *testing.T, data map[string]string, section string) map[string]string {
	t.Helper()
	m, untouched := newcomers[section], maps.Clone(data)
	before := awsauth.Parse(data)
	added, err := before.Apply([]awsauth.Edit{{To: &m}})
	require.NoError(t, err)
	require.Equal(t, append(mappingsIn(before, section), fmt.Sprintf("%q", m)), mappingsIn(added, section))
	removed, err := added.Apply([]awsauth.Edit{{Row: &added.Matching(m.ARN)[0]}})
	require.NoError(t, err)
	require.Equal(t, before.Rows, removed.Rows)
	require.Equal(t, untouched, data)
	return removed.Data
}

func TestApplyLeavesEachShapeAsItWas(t *testing.T) {
	for name, data := range shapeData(t) {
		for section, m := range newcomers {
			t.Run(name+"/"+section, func(t *testing.T) {
				want := maps.Clone(data)
				switch name {
				case "broken":
					after, err := awsauth.Parse(data).Apply([]awsauth.Edit{{To: &m}})
					require.ErrorContains(t, err, "mapRoles does not parse, at its line 2")
					assert.Equal(t, want, after.Data)
					return
				case "empty-sections":
					delete(want, section)
				}
				assert.Equal(t, want, addThenRemove(t, data, section))
			})
		}
	}
}

var blockLayouts = map[string]string{
	"CRLF":                   "# ours\r\n- @1\r\n\r\n- @2\r\n",
	"no final newline":       "- @1\n- @2",
	"CRLF, no final newline": "- @1\r\n- @2",
	"indented":               "    - @1\n    -   @2\n",
	"dash alone":             "-\n  @1\n-\n  @2\n",
	"tab in a comment":       "- @1 #\tone\n- @2\n",
	"comments":               "# head\n\n- @1 # one\n  # deep\n\n# - @3\n- @2\n# foot",
	"only comments":          "  # - @1\n\n  # - @2\n",
	"markers":                "%YAML 1.1\n---\n- @1\n...\n",
	"second document":        "- @1\n---\n- @2\n",
	"unread outdented rows":  "  - @1\n- @2\n",
	"anchors":                "- &a @1\n- *a\n",
	"byte order mark":        "\ufeff- @1\n- @2\n",
}

func TestApplyLeavesEachLayoutAsItWas(t *testing.T) {
	for name, layout := range blockLayouts {
		for section := range newcomers {
			t.Run(name+"/"+section, func(t *testing.T) {
				data := inSection(section, layout)
				assert.Equal(t, data, addThenRemove(t, data, section))
			})
		}
	}
}

var flowLayouts = map[string]string{
	"[@1, @2]":                           "- @1\n- @2\n",
	"[\n\t@1,\n\t@2\n]\n":                "- @1\n- @2\n",
	"# head\n[@1] # line\n":              "# head\n# line\n- @1\n",
	"[\n  @1, # one\n  # two\n  @2\n]\n": "- @1 # one\n# two\n- @2\n",
	"[] # none\n":                        "# none\n",
}

func TestApplyLaysOutAFlowListAsABlock(t *testing.T) {
	for layout, want := range flowLayouts {
		for section := range newcomers {
			t.Run(layout+section, func(t *testing.T) {
				assert.Equal(t, inSection(section, want), addThenRemove(t, inSection(section, layout), section))
			})
		}
	}
}

func TestApplyWritesInTheStyleItFinds(t *testing.T) {
	m := newcomers[awsauth.MapUsers]
	d, err := awsauth.Parse(map[string]string{awsauth.MapUsers: "  - userarn: a\r\n"}).Apply([]awsauth.Edit{{To: &m}})
	require.NoError(t, err)
	assert.Equal(t, "  - userarn: a\r\n  - userarn: "+m.ARN+"\r\n    username: new\r\n", d.Data[awsauth.MapUsers])
}

func TestApplyRefusesToHarmTheRest(t *testing.T) {
	for name, layout := range map[string]string{
		"an anchor in use":             "- &a @1\n- *a\n",
		"unread rows would come alive": "  - @1\n- @2\n",
		"rows after a flow list":       "[@1]\n- @2\n",
		"rows after an empty list":     "[]\n- @2\n",
		"a document after a flow list": "[@1]\n---\n- @2\n",
		"a document after nothing":     "---\n---\n- @2\n",
	} {
		for section, m := range newcomers {
			t.Run(name+"/"+section, func(t *testing.T) {
				d, edit := awsauth.Parse(inSection(section, layout)), awsauth.Edit{To: &m}
				if len(d.Rows) > 0 {
					edit = awsauth.Edit{Row: &d.Rows[0]}
				}
				after, err := d.Apply([]awsauth.Edit{edit})
				require.ErrorContains(t, err, section)
				assert.Equal(t, inSection(section, layout), after.Data)
			})
		}
	}
}

func TestApplyNamesTheSectionAtFault(t *testing.T) {
	d, m := awsauth.Parse(inSection(awsauth.MapUsers, "- &a @1\n- *a\n")), newcomers[awsauth.MapRoles]
	_, err := d.Apply([]awsauth.Edit{{To: &m}, {Row: &d.Rows[0]}})
	assert.ErrorContains(t, err, "Rewrite mapUsers")
}

func TestApplyPutsBackARowWhoseAnchorHasGone(t *testing.T) {
	d := awsauth.Parse(map[string]string{awsauth.MapRoles: "- rolearn: a:a\n  groups: &g [ops]\n- rolearn: b:b\n  groups: *g\n"})
	later := awsauth.Parse(map[string]string{awsauth.MapRoles: "- rolearn: b:b\n"})
	restored, err := later.Apply([]awsauth.Edit{{Row: &later.Rows[0], To: &d.Rows[1].Mapping, Text: d.Source(d.Rows[1])}})
	require.NoError(t, err)
	assert.Equal(t, "- rolearn: b:b\n  groups:\n  - ops\n", restored.Data[awsauth.MapRoles])
}

func TestApplyChangesOnlyTheRowsNamed(t *testing.T) {
	styles := []string{
		"- rolearn: %s\n",
		"- rolearn: %s # why\n  # inside\n  groups:\n  - a\n\n  - b\n",
		"- \"groups\":\n    - \"a\"\n  \"roleARN\": \"%s\"\n",
		"-\n  rolearn : %s\n  \n  username: 007\n",
		"-   {rolearn: '%s',\n     groups: [a, b]}\n",
		"- username: |\n    - a\n    # b\n  rolearn: %s\n",
	}
	gaps := rapid.SampledFrom([]string{"", "", "\n", "# note\n", "\n   # - rolearn: old\n\n"})
	seeded.Check(t, 500, func(t *rapid.T) {
		indent := rapid.SampledFrom([]string{"", " ", "    "}).Draw(t, "indent")
		newline := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline")
		lay := func(text string) string {
			return strings.ReplaceAll(regexp.MustCompile(`(?m)^(.)`).ReplaceAllString(text, indent+"$1"), "\n", newline)
		}
		// want is the text once every edit is made, and kept once the replaced rows are put back.
		text := lay(gaps.Draw(t, "head"))
		want, kept := text, text
		actions := rapid.SliceOfN(rapid.SampledFrom([]string{"keep", "replace", "remove"}), 1, 5).Draw(t, "actions")
		for i, action := range actions {
			row := lay(fmt.Sprintf(rapid.SampledFrom(styles).Draw(t, "style"), fmt.Sprint(arnHead, "role/r", i)))
			gap := lay(gaps.Draw(t, "gap"))
			text += row + gap
			want += map[string]string{"keep": row, "replace": lay(fmt.Sprint("- rolearn: ", arnHead, "role/r", i, "\n  username: new\n"))}[action] + gap
			kept += map[string]string{"keep": row, "replace": row}[action] + gap
		}
		d := awsauth.Parse(map[string]string{awsauth.MapRoles: text})
		require.Len(t, d.Rows, len(actions))

		var edits, undo []awsauth.Edit
		for i, action := range actions {
			switch action {
			case "replace":
				edits = append(edits, awsauth.Edit{Row: &d.Rows[i], To: &awsauth.Mapping{ARN: d.Rows[i].ARN, Username: "new"}})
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
				undo = append(undo, awsauth.Edit{Row: &edited.Matching(e.Row.ARN)[0], To: &e.Row.Mapping, Text: d.Source(*e.Row)})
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
			gap := rapid.SampledFrom([]string{"", " ", "\n", " " + comment + "\n", "\n" + comment + "\n", "\n" + comment + "\n\n"}).Draw(t, "gap")
			if layout += token + gap; strings.Contains(gap, comment) {
				comments = append(comments, comment)
			}
		}
		d, m := awsauth.Parse(inSection(section, layout)), newcomers[section]
		after, err := d.Apply([]awsauth.Edit{{To: &m}})
		require.NoError(t, err)
		require.Equal(t, append(mappingsIn(d, section), fmt.Sprintf("%q", m)), mappingsIn(after, section))
		for _, comment := range comments {
			require.Contains(t, after.Data[section], comment)
		}
	})
}

func FuzzParse(f *testing.F) {
	for i, section := range awsauth.Sections {
		for _, data := range shapeData(f) {
			if data[section] != "" {
				f.Add(data[section], uint8(i), uint8(0), "ops")
			}
		}
		for _, layout := range slices.Concat(slices.Sorted(maps.Values(blockLayouts)), slices.Sorted(maps.Keys(flowLayouts))) {
			f.Add(inSection(section, layout)[section], uint8(i), uint8(i), "a: #b")
		}
	}
	f.Fuzz(func(t *testing.T, text string, which, index uint8, username string) {
		section := awsauth.Sections[int(which)%len(awsauth.Sections)]
		d, m := awsauth.Parse(map[string]string{section: text}), newcomers[section]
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
		check(awsauth.Edit{To: &m}, append(mappingsIn(d, section), fmt.Sprintf("%q", m)))
		if i := int(index); i < len(d.Rows) {
			check(awsauth.Edit{Row: &d.Rows[i]}, slices.Delete(mappingsIn(d, section), i, i+1))
			check(awsauth.Edit{Row: &d.Rows[i], To: &m}, slices.Replace(mappingsIn(d, section), i, i+1, fmt.Sprintf("%q", m)))
			check(awsauth.Edit{Row: &d.Rows[i], To: &d.Rows[i].Mapping, Text: d.Source(d.Rows[i])}, mappingsIn(d, section))
		}
	})
}
