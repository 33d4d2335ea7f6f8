package docs_test

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// TestMain moves to the top of the repository, which the manual's paths start from.
func TestMain(m *testing.M) {
	if err := os.Chdir("../.."); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func read(path string) string { return string(scenario.Must(os.ReadFile(path))) }

func manual() []string { return append(scenario.Must(filepath.Glob("docs/*.md")), "README.md") }

// templatesOfTheManual are the examples, and the blocks of YAML that have Resources, by where they are.
func templatesOfTheManual() map[string]string {
	templates := map[string]string{}
	for _, path := range scenario.Must(filepath.Glob("templates/examples/*.yaml")) {
		templates[path] = read(path)
	}
	for _, page := range manual() {
		for i, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(read(page), -1) {
			if strings.Contains(block[1], "Resources:") {
				templates[fmt.Sprint(page, "-", i+1)] = block[1]
			}
		}
	}
	return templates
}

func TestEveryTemplateOfTheManualIsValid(t *testing.T) {
	for where, text := range templatesOfTheManual() {
		parsed, err := template.Parse([]byte(text))
		require.NoError(t, err, where)
		findings, _ := rehearse.Validate(parsed, nil)
		assert.Empty(t, findings, where)
	}
}

func TestEveryLinkOfTheManualLeadsSomewhere(t *testing.T) {
	for _, page := range manual() {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(read(page), -1) {
			target := filepath.Join(filepath.Dir(page), cmp.Or(link[1], filepath.Base(page)))
			if _, err := os.Stat(target); assert.NoError(t, err, page) && link[2] != "" {
				assert.Regexp(t, `(?mi)^#+ `+strings.ReplaceAll(link[2], "-", `\W+`)+`\W*$`, read(target), "%s links to %s", page, link[0])
			}
		}
	}
}

func TestTroubleshootingQuotesMessagesThatExist(t *testing.T) {
	code := "is not authorized to perform: iam:PassRole" // AWS's own
	require.NoError(t, filepath.WalkDir("internal", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			code += read(path)
		}
		return err
	}))
	for _, row := range regexp.MustCompile("(?m)^\\| `([^`]+)` \\|").FindAllStringSubmatch(read("docs/troubleshooting.md"), -1) {
		assert.True(t, strings.Contains(code, row[1]), "no message says %q", row[1])
	}
}

func TestSecurityListsTheServicesOfEachRole(t *testing.T) {
	for role, policy := range scenario.Must(scenario.New(t, sandbox.Options{}).Policies(scenario.Region)) {
		var services []string
		for _, grant := range policy.Grants() {
			services = append(services, "`"+strings.Split(strings.Fields(grant)[1], ":")[0]+"`")
		}
		slices.Sort(services)
		assert.Contains(t, read("docs/security.md"), "| `"+strings.Split(role, "-")[1]+"` | "+strings.Join(slices.Compact(services), ", ")+" |\n")
	}
}
