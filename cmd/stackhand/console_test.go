package main

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// unruly would clear the screen, turn the text round and start a line of its own.
const unruly = "x\x1b[2J\u009b\u202e\r\nforged"

// unrulyInYAML is the same, quoted.
const unrulyInYAML = `"x\e[2J\u009b\u202e\r\nforged"`

func assertHarmless(t *testing.T, output string) {
	t.Helper()
	assert.NotRegexp(t, "[\x1b\u009b\u202e\r]|\nforged", output)
	assert.Contains(t, output, "forged")
}

func TestNoCommandPrintsAnArgumentRaw(t *testing.T) {
	for _, cmd := range newRoot(&console{}).Commands() {
		for _, args := range [][]string{{"--" + unruly}, {"-\x1b" + unruly}, {"--help=" + unruly}} {
			assertHarmless(t, stackhand(t, exitError, append([]string{cmd.Name()}, args...)...))
		}
	}
	for _, args := range [][]string{
		{unruly}, {"validate", unruly}, {"rehearse", unruly}, {"invoke", unruly},
		{"plan", "--aws-auth", unruly}, {"access", "--aws-auth", unruly},
	} {
		assertHarmless(t, stackhand(t, exitError, args...))
	}
	assertHarmless(t, stackhand(t, exitOK, "help", "\u202eforged"))
	assert.Contains(t, stackhand(t, exitError, "rehears"), `for "stackhand"; did you mean rehearse?`+"\n")
}

func TestNoCommandPrintsATemplatesNamesRaw(t *testing.T) {
	path := filepath.Join(t.TempDir(), unruly)
	source := "Parameters: {" + unrulyInYAML + ": {Type: String, Default: a}}\nResources:\n" +
		ours(unrulyInYAML, "IamRole", trustsEC2+"RoleName: r, RandomStr: "+unrulyInYAML)
	require.NoError(t, os.WriteFile(path, []byte(source), 0o600))

	assertHarmless(t, stackhand(t, exitError, "validate", path, "-p", "Wrong=1"))
	assertHarmless(t, stackhand(t, exitError, "rehearse", path, "-p", "Wrong=1"))
	assertHarmless(t, stackhand(t, exitError, "rehearse", path, "--fail", "Wrong"))
	assertHarmless(t, stackhand(t, exitOK, "validate", path))
	assertHarmless(t, stackhand(t, exitFailed, "rehearse", path, "-v")) // IAM refuses the id in a tag

	output := stackhand(t, exitOK, "validate", path, "-o", "json")
	assertHarmless(t, output)
	assert.Equal(t, path, decoded[validation](t, output).Files[0].File)
}

func TestReportsStayWellFormedAndHarmless(t *testing.T) {
	rows, err := json.Marshal("- {rolearn: '" + ownIAM + "role/dev', username: " + unrulyInYAML + ", groups: [a]}")
	require.NoError(t, err)
	path := file(t, `{"kind": "ConfigMap", "data": {"mapRoles": `+string(rows)+`}}`)
	report := func(format string) string {
		output := stackhand(t, exitOK, "access", "--aws-auth", path, "-o", format)
		assertHarmless(t, output)
		return output
	}

	report("text")
	assert.True(t, json.Valid([]byte(report("json"))))
	assert.Contains(t, report("html"), "</html>")
	lines, err := csv.NewReader(strings.NewReader(report("csv"))).ReadAll()
	require.NoError(t, err)
	assert.Len(t, lines, 2)
}

func TestOnlyTheConsoleWritesToTheTerminal(t *testing.T) {
	direct := regexp.MustCompile(`\b[cdp]\.(out|err)\b|os\.Std(out|err)|fmt\.Print|\blog\.Print`)
	paths, err := filepath.Glob("*.go")
	require.NoError(t, err)
	for _, path := range paths {
		if path == "console.go" || path == "main.go" || strings.HasSuffix(path, "_test.go") {
			continue
		}
		assert.Empty(t, direct.FindAllString(contentOf(t, path), -1), path)
	}
}
