//go:build e2e

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/source"
	"github.com/stackhand/stackhand/internal/testkit/harness"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

var smokePrefix = regexp.MustCompile(`smoke-[a-z2-7]{8}`)

// smokeRun is the tool against moto's S3 and the sandbox's stacks, which provision nothing.
type smokeRun struct {
	*world
	cmd     *exec.Cmd
	objects *s3.Client
	// onChangeSet is told of each change set, by its stack's name with P for the Prefix.
	onChangeSet func(stack string) sandbox.Fault
}

// run returns the output, and the steps that reached CloudFormation. Nothing of the run's may be left.
func (s *smokeRun) run(t *testing.T, flags ...string) (output string, steps []string, err error) {
	var out bytes.Buffer
	var mu sync.Mutex
	var stacks []string
	s.On("cloudformation:CreateChangeSet", func(_ int, c sandbox.Call) sandbox.Fault {
		mu.Lock()
		defer mu.Unlock()
		name := *c.Input.(*cfn.CreateChangeSetInput).StackName
		stacks = append(stacks, name)
		if smokePrefix.FindString(name) == name {
			s.provisionProvider(t, name)
		}
		return s.onChangeSet(smokePrefix.ReplaceAllString(name, "P"))
	})
	s.cmd.Args = append(s.cmd.Args, flags...)
	s.cmd.Stdout = &out
	s.cmd.Stderr = &out
	calls := s.Calls(func() {
		mu.Lock() // onChangeSet may use the process
		require.NoError(t, s.cmd.Start())
		mu.Unlock()
		err = s.cmd.Wait()
	})

	for _, name := range stacks {
		_, err := cfn.NewFromConfig(s.Admin).DescribeStacks(t.Context(), &cfn.DescribeStacksInput{StackName: &name})
		assert.ErrorContains(t, err, "does not exist", name)
	}
	buckets := scenario.Must(s.objects.ListBuckets(t.Context(), &s3.ListBucketsInput{})).Buckets
	require.Len(t, buckets, 1, "%s", &out)
	assert.Equal(t, "smoke-of-the-user", *buckets[0].Name)
	return out.String(), stackSteps(calls), err
}

// provisionProvider makes what the provider's stack would.
func (s *smokeRun) provisionProvider(t *testing.T, prefix string) {
	for _, bucket := range []string{prefix + "-syncbucket-retained", prefix + "-recordbucket-retained"} {
		_, err := s.objects.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &bucket})
		assert.NoError(t, err)
		left := &s3.PutObjectInput{Bucket: &bucket, Key: new("left.json"), Body: strings.NewReader("{}")}
		_, err = s.objects.PutObject(t.Context(), left)
		assert.NoError(t, err)
	}
	s.PutRole("/", prefix+"-eks-"+scenario.Region, scenario.Trusting("lambda.amazonaws.com"))
}

// stackSteps lists what was done to which stack, with P for the Prefix.
func stackSteps(calls []sandbox.Call) (steps []string) {
	for _, c := range calls {
		switch in := c.Input.(type) {
		case *cfn.CreateChangeSetInput:
			steps = append(steps, string(in.ChangeSetType)+" "+smokePrefix.ReplaceAllString(*in.StackName, "P"))
		case *cfn.DeleteStackInput:
			name := ownership.Owner{StackID: *in.StackName}.StackName() // it may be given by its id
			steps = append(steps, "DELETE "+smokePrefix.ReplaceAllString(name, "P"))
		}
	}
	return steps
}

// prepareSmoke builds the tool and starts moto. What it returns sets up a run in a new sandbox.
func prepareSmoke(t *testing.T) func(*testing.T) *smokeRun {
	tool := filepath.Join(t.TempDir(), "smoke")
	harness.Run(t, "go", "build", "-o", tool, "./tools/cmd/smoke")
	built := filepath.Dir(filepath.Dir(harness.Bootstrap(t, "registry")))
	moto := newWorld(t)
	objects := source.S3Client(moto.withMoto("s3"))
	scenario.Must(objects.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("smoke-of-the-user")}))

	return func(t *testing.T) *smokeRun {
		s := &smokeRun{
			world:       newWorld(t),
			cmd:         exec.CommandContext(t.Context(), tool, "-built", built, "-account", sandbox.AccountID),
			objects:     objects,
			onChangeSet: func(string) sandbox.Fault { return sandbox.Fault{} },
		}
		s.cmd.Dir = harness.Root()
		s.cmd.Env = harness.Environment(s.endpoint, scenario.Region, s.AccessKey("operator"), moto.variables...)
		return s
	}
}

func TestSmoke(t *testing.T) {
	start := prepareSmoke(t)
	install := []string{"CREATE P-fixtures", "CREATE P"}
	uninstall := []string{"DELETE P", "DELETE P-fixtures"}
	cycle := func(name string) []string {
		return []string{"CREATE P-" + name, "UPDATE P-" + name, "DELETE P-" + name}
	}

	// These stacks make no functions, so doctor fails, and the other runs leave it out.
	t.Run("doctor comes first", func(t *testing.T) {
		out, steps, err := start(t).run(t)
		require.Error(t, err)
		assert.Regexp(t, `(?s)FAILED +doctor.*no function is installed`, out)
		assert.Equal(t, slices.Concat(install, uninstall), steps)
	})
	t.Run("in order", func(t *testing.T) {
		out, steps, err := start(t).run(t, "-examples-only")
		require.NoError(t, err, out)
		assert.Equal(t, slices.Concat(install, cycle("shared-iam"), cycle("sync-from-s3"), uninstall), steps)
		assert.Contains(t, out, "left out  sync-from-git, which needs -git-url and -service-role")
		assert.Equal(t, 8, strings.Count(out, "left out"))
	})
	t.Run("with every flag and a failure", func(t *testing.T) {
		s := start(t)
		s.Cluster().AddRole("A:role/operator", "operator", "system:masters")
		s.onChangeSet = func(stack string) sandbox.Fault {
			if stack == "P-shared-iam" {
				return sandbox.Fault{Refuse: &sandbox.Error{Status: 400, Code: "ValidationError", Message: "not today"}}
			}
			return sandbox.Fault{}
		}
		out, _, err := s.run(t, "-examples-only", "-cluster", scenario.ClusterName, "-permission-set", "Readers",
			"-package-bucket", "packages", "-git-url", s.endpoint+"/a.git",
			"-oci-url", "oci://127.0.0.1/a", "-service-role", "provisioner")
		require.Error(t, err)
		assert.Regexp(t, `(?s)FAILED +shared-iam.*not today`, out)
		assert.Equal(t, 8, strings.Count(out, "passed"), out)
	})
	t.Run("interrupted", func(t *testing.T) {
		s := start(t)
		s.onChangeSet = func(stack string) sandbox.Fault {
			if stack == "P-shared-iam" {
				assert.NoError(t, s.cmd.Process.Signal(os.Interrupt))
			}
			return sandbox.Fault{}
		}
		out, steps, err := s.run(t, "-examples-only")
		require.Error(t, err)
		assert.Contains(t, out, "smoke: interrupted")
		assert.NotContains(t, steps, "CREATE P-sync-from-s3")
		assert.Equal(t, uninstall, steps[len(steps)-2:])
	})
}

func TestMakeSmokeNeedsTheRightAccount(t *testing.T) {
	w := newWorld(t)
	env := harness.Environment(w.endpoint, scenario.Region, w.AccessKey("operator"))
	for account, want := range map[string]string{
		"":             "make smoke ACCOUNT=",
		"999999999999": "not 999999999999, so nothing was done",
	} {
		out, err := runIn(t, harness.Root(), env, "make", "smoke", "ARCH="+runtime.GOARCH, "ACCOUNT="+account)
		require.Error(t, err)
		assert.Contains(t, out, want)
	}
}
