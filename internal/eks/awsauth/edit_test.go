package awsauth_test

import (
	"fmt"
	"maps"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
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
			mappings = append(mappings, fmt.Sprintf("%#v", row.Mapping))
		}
	}
	return mappings
}

func addThenRemove(t *testing.T, data map[string]string, section string) map[string]string {
	t.Helper()
	m := newcomers[section]
	untouched := maps.Clone(data)
	before := awsauth.Parse(data)
	added, err := before.Apply([]awsauth.Edit{{To: &m}})
	require.NoError(t, err)
	require.Equal(t, append(mappingsIn(before, section), fmt.Sprintf("%#v", m)), mappingsIn(added, section))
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
				d := awsauth.Parse(inSection(section, layout))
				edit := awsauth.Edit{To: &m}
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
	d := awsauth.Parse(inSection(awsauth.MapUsers, "- &a @1\n- *a\n"))
	m := newcomers[awsauth.MapRoles]
	_, err := d.Apply([]awsauth.Edit{{To: &m}, {Row: &d.Rows[0]}})
	assert.ErrorContains(t, err, "Rewrite mapUsers")
}

func TestApplyPutsBackARowWhoseAnchorHasGone(t *testing.T) {
	const anchored = "- rolearn: a:a\n  groups: &g [ops]\n- rolearn: b:b\n  groups: *g\n"
	d := awsauth.Parse(map[string]string{awsauth.MapRoles: anchored})
	later := awsauth.Parse(map[string]string{awsauth.MapRoles: "- rolearn: b:b\n"})
	restored, err := later.Apply([]awsauth.Edit{{Row: &later.Rows[0], To: &d.Rows[1].Mapping, Text: d.Source(d.Rows[1])}})
	require.NoError(t, err)
	assert.Equal(t, "- rolearn: b:b\n  groups:\n  - ops\n", restored.Data[awsauth.MapRoles])
}
