package compat

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const repository = "../.."

// command is the path of the built command.
type command string

func buildCommand(t *testing.T) command {
	// go test repeats a cached result unless a file that the test itself looked at has changed.
	for _, folder := range []string{"cmd", "internal", "events", "templates"} {
		look := func(_ string, _ fs.DirEntry, err error) error { return err }
		require.NoError(t, filepath.WalkDir(filepath.Join(repository, folder), look))
	}
	path := filepath.Join(t.TempDir(), "stackhand")
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path)
	build.Dir = filepath.Join(repository, "cmd", "stackhand")
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return command(path)
}

// prepare sets the command up to run in testdata. Its AWS settings lead to a
// sandbox on loopback, which holds the named sample if there is a name.
func (c command) prepare(ctx context.Context, t *testing.T, sampleName string, args ...string) *exec.Cmd {
	a := &account{World: scenario.New(t, sandbox.Options{}), resources: map[string]*resource{}}
	endpoint := scenario.Must(a.Listen(ctx, "127.0.0.1:0"))
	if sampleName != "" {
		a.load(readSample(t, sampleName))
	}
	cmd := exec.CommandContext(ctx, string(c), args...)
	cmd.Dir = "testdata"
	cmd.Env = []string{
		"AWS_ENDPOINT_URL=" + endpoint,
		"AWS_REGION=" + scenario.Region,
		"AWS_ACCESS_KEY_ID=sandbox",
		"AWS_SECRET_ACCESS_KEY=" + sandbox.SecretKey,
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
	return cmd
}

// run is what the release did with a command line, to which --output json was added.
type run struct {
	Args   string
	Sample string `json:",omitempty"`
	Exit   int
	// Members are the paths and types of all that it printed.
	Members []string `json:",omitempty"`
	// Values are those that a script would act on, by path.
	Values map[string][]string `json:",omitempty"`
}

// actedOn matches the paths of the values that must stay as they were. Prose may change.
var actedOn = regexp.MustCompile(
	`\.(Status|PhysicalResourceId|PlanHash|Verdict|\w+Count|State|\w*Revision|Drifted|Statuses\.[\w-]+|Data\.[\w.]+)$`)

// events matches the paths of a stack's events, whose order varies.
var events = regexp.MustCompile(`\.Events\[\]`)

func (c command) observe(t *testing.T, args, sampleName string) run {
	cmd := c.prepare(t.Context(), t, sampleName, append(strings.Fields(args), "--output", "json")...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, _ := cmd.Output() // the exit code is compared
	var document any
	require.NoError(t, json.Unmarshal(stdout, &document), "%s%s", stdout, &stderr)

	observed := run{Args: args, Sample: sampleName, Exit: cmd.ProcessState.ExitCode(), Values: map[string][]string{}}
	members := map[string]bool{}
	walk("", document, func(path string, value any) {
		members[fmt.Sprintf("%s %T", path, value)] = true
		if actedOn.MatchString(path) && !events.MatchString(path) {
			observed.Values[path] = append(observed.Values[path], chosenByAWS.ReplaceAllString(fmt.Sprint(value), "(id)"))
		}
	})
	observed.Members = slices.Sorted(maps.Keys(members))
	return observed
}

// walk visits each string, number and boolean of a JSON document.
func walk(path string, value any, visit func(path string, value any)) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for name, member := range value {
			walk(path+"."+name, member, visit)
		}
	case []any:
		for _, item := range value {
			walk(path+"[]", item, visit)
		}
	default:
		visit(path, value)
	}
}

var (
	flagLine    = regexp.MustCompile(`(?m)^ +((?:-\w, )?--[\w-]+(?: \w+)?)  .*$`)
	flagDefault = regexp.MustCompile(` \(default .*\)$`)
)

// flags lists a command's flags, each with its short form, type and default.
func (c command) flags(t *testing.T, name string) (flags []string) {
	help := scenario.Must(c.prepare(t.Context(), t, "", append(strings.Fields(name), "--help")...).Output())
	for _, match := range flagLine.FindAllStringSubmatch(string(help), -1) {
		// A flag that may now be repeated still takes one string.
		flag := strings.Replace(match[1], "--cluster stringArray", "--cluster string", 1)
		flags = append(flags, flag+flagDefault.FindString(match[0]))
	}
	return flags
}

func TestTheCommand(t *testing.T) {
	t.Parallel()
	c := buildCommand(t)
	t.Run("flags", func(t *testing.T) {
		for name, want := range readJSON[map[string][]string](t, "flags.json") {
			assert.Subset(t, c.flags(t, name), want, "stackhand %s", name)
		}
	})
	t.Run("sandbox", c.testSandbox)
	for _, file := range []string{"runs.json", "plan-hashes.json"} {
		for _, want := range readJSON[[]run](t, file) {
			t.Run(want.Args, func(t *testing.T) {
				t.Parallel()
				got := c.observe(t, want.Args, want.Sample)
				assert.Equal(t, want.Exit, got.Exit)
				assert.Subset(t, got.Members, want.Members)
				for path, values := range want.Values {
					assert.Equal(t, values, got.Values[path], path)
				}
			})
		}
	}
}

func (c command) testSandbox(t *testing.T) {
	cmd := c.prepare(t.Context(), t, "", "sandbox", "--listen", "127.0.0.1:0", "--output", "json")
	stdout := scenario.Must(cmd.StdoutPipe())
	require.NoError(t, cmd.Start())
	var served map[string]any
	assert.NoError(t, json.NewDecoder(stdout).Decode(&served))
	assert.Contains(t, served["Endpoint"], "http://127.0.0.1:")
	assert.Subset(t, served, map[string]any{"Region": scenario.Region, "AccountID": sandbox.AccountID})
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	assert.NoError(t, cmd.Wait())
}
