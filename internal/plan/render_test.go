package plan

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLinesGroupChangesByThing(t *testing.T) {
	changes := []Change{
		Created("role ci", Widens),
		Deleted("policy old", Destroys),
		{Thing: "role ci", Field: "Description", After: "Builds"},
		Note("role ci", "owner", "", "App"),
		{Thing: "policy old", Field: "Description", Before: "Gone"},
		{Thing: "row", Field: "Groups", Before: "view", After: "system:masters", Risks: []Risk{Revokes, Admin}},
		{Thing: "row", Field: "Username", Before: "pat"},
		Secret("row", "Password"),
		Created("policy old"),
	}
	assert.Equal(t, []string{
		"+ role ci  [widens]",
		"    Description: Builds",
		"- policy old  [destroys]",
		"    Description: Gone",
		"~ row",
		"    Groups: view -> system:masters  [admin, revokes]",
		"    Username: pat -> (none)",
		"    Password: changed",
		"+ policy old",
	}, Renderer{}.Lines(changes))
	assert.Contains(t, Renderer{Bookkeeping: true}.Lines(changes), "    owner: App")
}

func TestValuesAreWholeAndStayText(t *testing.T) {
	long := strings.Repeat("x", 5000)
	lines := Renderer{}.Lines(Compare("a\nb", "f", long+"1", long+"\x1b[2K\u202e"))
	assert.Equal(t, []string{`~ a\nb`, "    f: " + long + "1 -> " + long + `\x1b[2K\u202e`}, lines)
}

func TestAChangeOnOneLine(t *testing.T) {
	assert.Equal(t, "- role ci  [destroys]", Deleted("role ci", Destroys).String())
	assert.Equal(t, "~ role ci, Path: (none) -> /", Compare("role ci", "Path", "", "/")[0].String())
}

func TestAFieldThatChangesTwiceIsShownInOrder(t *testing.T) {
	changes := slices.Concat(
		Compare("cluster", "mode", "A", "B"), []Change{Created("entry")}, Compare("cluster", "mode", "B", "C"))
	assert.Equal(t, []string{"~ cluster", "    mode: A -> B", "+ entry", "~ cluster", "    mode: B -> C"},
		Renderer{}.Lines(changes))
}
