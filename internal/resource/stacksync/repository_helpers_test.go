package stacksync_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/resource/catalog"
	"github.com/stackhand/stackhand/internal/resource/stacksync"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
	"github.com/stackhand/stackhand/internal/testkit/sourcetest"
)

// platformExample declares one environment's stacks.
const platformExample = "../../../templates/examples/repository/environment.yaml"

// platform is an account beside a Git repository that starts as testdata/repository.
type platform struct {
	*scenario.Sync
	git       *sourcetest.Git
	files     map[string]string // the working tree
	revision  string            // of the last commit
	resources map[string]*scenario.Resource
}

// gitInProcess reaches a repository with no socket, which would stop the simulated clock.
type gitInProcess struct{ git *sourcetest.Git }

func (g gitInProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	g.git.ServeHTTP(recorder, r)
	response := recorder.Result()
	response.Request = r
	return response, nil
}

// onPlatform runs a test once the repository has its first commit. No stack exists yet.
func onPlatform(t *testing.T, test func(*platform)) {
	t.Helper()
	t.Parallel()
	scenario.Run(t, sandbox.Options{StackOperation: time.Second, RetryPause: time.Minute}, func(w *scenario.World) {
		git := sourcetest.NewGit(w.T)
		w.Handler = func(function, region string) rehearse.Handler {
			env := w.Env(function, region)
			env.Transport = gitInProcess{git: git}
			return catalog.Handler(function, env)
		}
		p := &platform{Sync: w.Sync(), git: git, files: platformFiles(w.T), resources: map[string]*scenario.Resource{}}
		p.commit()
		test(p)
	})
}

func platformFiles(t testing.TB) map[string]string {
	files := map[string]string{}
	root := os.DirFS("testdata/repository")
	err := fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(root, path)
		files[path] = string(content)
		return err
	})
	require.NoError(t, err)
	return files
}

// edit changes a file of the working tree.
func (p *platform) edit(path, from, to string) {
	p.T.Helper()
	require.Contains(p.T, p.files[path], from, path)
	p.files[path] = strings.ReplaceAll(p.files[path], from, to)
}

func (p *platform) commit() { p.revision = "main@sha1:" + p.git.Commit(p.files) }

// fromGit gives the properties for a stack that follows the repository.
func (p *platform) fromGit(stack, more string) string {
	return p.From(stack, "{Git: {Url: 'https://git.invalid/repo.git', Branch: main}}", "Interval: 5m\n"+more)
}

// properties declares a stack such as "staging-app" as the example does, but for the test's role and repository.
func (p *platform) properties(stack string) string {
	environment, layer, _ := strings.Cut(stack, "-")
	example := scenario.Must(template.Parse(scenario.Must(os.ReadFile(platformExample))))
	scope := &template.Scope{Template: example, Parameters: map[string]string{"Environment": environment}}
	index := slices.IndexFunc(example.Resources, func(r template.Resource) bool {
		return strings.EqualFold(r.LogicalID, layer)
	})
	declared := example.Resources[index].Body.Get("Properties")

	var lines strings.Builder
	for i, name := range declared.Keys {
		if slices.Contains([]string{"ServiceToken", "StackName", "ServiceRoleArn", "Source", "Interval"}, name) {
			continue
		}
		fmt.Fprintf(&lines, "%s: %s\n", name, scenario.Must(scope.Resolve(declared.Items[i])).JSON())
	}
	return p.fromGit(stack, lines.String())
}

// resource is the one that syncs a stack.
func (p *platform) resource(stack string) *scenario.Resource {
	if p.resources[stack] == nil {
		p.resources[stack] = p.Resource(kind, "platform/"+strings.ReplaceAll(stack, "-", ""))
	}
	return p.resources[stack]
}

// create sends the stacks' Creates all at once, as CloudFormation does where there is no DependsOn.
func (p *platform) create(stacks ...string) {
	for _, stack := range stacks {
		p.resource(stack)
	}
	scenario.Together(len(stacks), func(i int) { p.resources[stacks[i]].Create(p.properties(stacks[i])).Succeeds() })
	p.Settle()
	if p.T.Failed() {
		p.T.FailNow()
	}
}

// stacksOf names an environment's stacks, each after those that it takes outputs from.
func stacksOf(environment string) []string {
	var stacks []string
	for _, layer := range []string{"network", "database", "app", "monitoring", "audit"} {
		stacks = append(stacks, environment+"-"+layer)
	}
	return stacks
}

// rollout is what followed a commit.
type rollout struct {
	// planned are the stacks that got a change set, in order.
	planned []string
	// deployed has a stack for each notification of a success, in order.
	deployed []string
	statuses map[string]stacksync.Status
}

// push commits the working tree, and has the schedule fire each minute for one Interval from the first that is due.
func (p *platform) push() rollout {
	p.commit()
	return p.followSchedule()
}

func (p *platform) followSchedule() rollout {
	r := rollout{statuses: map[string]stacksync.Status{}}
	told := len(p.Messages(p.Topic))
	r.planned = p.changeSetsDuring(func() {
		p.Pass(5 * time.Minute)
		for range 4 {
			for _, status := range p.Tick(time.Minute) {
				r.statuses[status.StackName] = status
			}
			p.Idle()
		}
	})
	for _, text := range p.Messages(p.Topic)[told:] {
		var message stacksync.Message
		require.NoError(p.T, json.Unmarshal([]byte(text), &message))
		if message.Event != "Failed" {
			r.deployed = append(r.deployed, message.StackName)
		}
	}
	return r
}

// changeSetsDuring names the stacks that get a change set, in the order of their first.
func (p *platform) changeSetsDuring(do func()) []string {
	var stacks []string
	for _, call := range p.Calls(do) {
		stack := call.Member("StackName")
		if strings.HasPrefix(stack, "arn:") {
			stack = strings.Split(stack, "/")[1]
		}
		if call.Action == createChangeSet && !slices.Contains(stacks, stack) {
			stacks = append(stacks, stack)
		}
	}
	return stacks
}

// assertAllReady checks that every stack reports the last commit, whether or not that changed it.
func (p *platform) assertAllReady(r rollout) {
	p.T.Helper()
	for stack := range p.resources {
		status := r.statuses[stack]
		assert.Equal(p.T, "Ready", status.State, "%s: %s", stack, status.Reason)
		assert.Equal(p.T, p.revision, status.LastAppliedRevision, stack)
	}
}
