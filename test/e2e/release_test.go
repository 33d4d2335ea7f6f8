//go:build e2e

package e2e

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/source"
	"github.com/stackhand/stackhand/internal/testkit/harness"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// copyOfSource is the source in another folder, with new modification times and no .git.
func copyOfSource(t *testing.T, from string) string {
	to := t.TempDir()
	for _, entry := range scenario.Must(os.ReadDir(from)) {
		name := entry.Name()
		if name[0] != '.' && name != "build" && name != "dist" {
			harness.Run(t, "cp", "-R", filepath.Join(from, name), to)
		}
	}
	return to
}

// runIn runs a command with the user's settings for Go, none of theirs for AWS, and env.
func runIn(t *testing.T, dir string, env []string, name string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir = dir
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "AWS_") }), env...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func mustRunIn(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	out, err := runIn(t, dir, env, name, args...)
	require.NoError(t, err, out)
	return out
}

func TestPublishIsReproducible(t *testing.T) {
	cfg := newWorld(t).withMoto()
	ctx := t.Context()
	env := harness.Environment(*cfg.BaseEndpoint, scenario.Region, "moto")
	publish := []string{"publish", "ARCH=" + runtime.GOARCH, "BUCKET_PREFIX=code", "REGIONS=eu-west-1,us-west-2"}
	cfg.Region = "eu-west-1"
	objects := source.S3Client(cfg)
	makeBucket := func(region string) {
		location := &types.CreateBucketConfiguration{LocationConstraint: types.BucketLocationConstraint(region)}
		in := &s3.CreateBucketInput{Bucket: new("code-" + region), CreateBucketConfiguration: location}
		scenario.Must(objects.CreateBucket(ctx, in, func(o *s3.Options) { o.Region = region }))
	}

	first := copyOfSource(t, harness.Root())
	makeBucket("eu-west-1")
	out, err := runIn(t, first, env, "make", publish...)
	require.Error(t, err)
	assert.Contains(t, out, "the bucket code-us-west-2 does not exist")
	assert.NotContains(t, out, "/provider/", "no template until every Region has the code")

	makeBucket("us-west-2")
	out = mustRunIn(t, copyOfSource(t, first), append(env, "TZ=Asia/Tokyo"), "make", publish...)
	functions := len(scenario.Must(os.ReadDir(filepath.Join(first, "functions"))))
	present := strings.Count(out, "present  s3://code-eu-west-1/functions/")
	assert.Equal(t, functions, present, "the same keys from another folder, later:\n%s", out)
	assert.Equal(t, functions+2, strings.Count(out, "uploaded"), out)

	const bucketURL = `https://code-eu-west-1\.s3\.eu-west-1\.amazonaws\.com/`
	key := regexp.MustCompile(`TemplateUrl=` + bucketURL + `(provider/[0-9a-f]{64}\.yaml)`).FindStringSubmatch(out)
	require.NotNil(t, key, out)
	for _, bucket := range []string{"code-eu-west-1", "code-us-west-2"} {
		assertCodeIsBesideTemplate(t, objects, bucket, key[1])
	}
}

func assertCodeIsBesideTemplate(t *testing.T, objects *s3.Client, bucket, templateKey string) {
	body := scenario.Must(objects.GetObject(t.Context(), &s3.GetObjectInput{Bucket: &bucket, Key: &templateKey})).Body
	defer body.Close()
	for _, r := range scenario.Must(template.Parse(scenario.Must(io.ReadAll(body)))).Resources {
		if r.Type == "AWS::Lambda::Function" {
			codeKey := r.Body.Get("Properties", "Code", "S3Key").Text
			_, err := objects.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: &bucket, Key: &codeKey})
			assert.NoError(t, err, r.LogicalID)
		}
	}
}

// Only this machine's platform is built: each other one compiles the whole SDK again.
func TestDist(t *testing.T) {
	dir := copyOfSource(t, harness.Root())
	platform := runtime.GOOS + "_" + runtime.GOARCH
	mustRunIn(t, dir, nil, "make", "dist", "VERSION=v1.2.3", "PLATFORMS="+platform, "ZIP_ARCHS="+runtime.GOARCH)
	dist := filepath.Join(dir, "dist")
	archives := len(scenario.Must(os.ReadDir(dist))) - 1
	checked := mustRunIn(t, dist, []string{"LC_ALL=C"}, "sha256sum", "-c", "SHA256SUMS")
	assert.Equal(t, archives, strings.Count(checked, ": OK"))
	mustRunIn(t, dist, nil, "tar", "-xzf", "stackhand_v1.2.3_"+platform+".tar.gz")
	assert.Equal(t, "stackhand version v1.2.3\n", mustRunIn(t, dist, nil, "./stackhand", "--version"))
}

func TestInstalledCommandWorksAnywhere(t *testing.T) {
	bin := t.TempDir()
	elsewhere := t.TempDir()
	dir := copyOfSource(t, harness.Root())
	mustRunIn(t, dir, []string{"GOBIN=" + bin}, "go", "install", "./cmd/stackhand")
	require.NoError(t, os.RemoveAll(dir))

	env := harness.Environment(newWorld(t).endpoint, scenario.Region, "none")
	stackhand := func(args ...string) string {
		return mustRunIn(t, elsewhere, env, filepath.Join(bin, "stackhand"), args...)
	}
	assert.Regexp(t, `^stackhand version \S+`, stackhand("--version"))
	assert.Contains(t, stackhand("--help"), "Examples:")
	assert.Contains(t, stackhand("demo"), "DELETE_COMPLETE")
	assert.Contains(t, stackhand("__complete", "reh"), "rehearse")
	for _, shell := range []string{"bash", "zsh", "fish"} {
		assert.Contains(t, stackhand("completion", shell), "__stackhand", shell)
	}
}
