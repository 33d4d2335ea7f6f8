//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/testkit/harness"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
	"github.com/stackhand/stackhand/tools/flatten"
)

// samFixtures gives each function an event, and what its answer must hold.
var samFixtures = map[string]struct{ event, answer string }{
	"registry":  {event: "create.json", answer: `"Status":"SUCCESS"`},
	"iam":       {event: "role-create.json", answer: `"Status":"SUCCESS"`},
	"eks":       {event: "mapping-create.json", answer: `"Status":"SUCCESS"`},
	"stacksync": {event: "create.json", answer: `"Status":"SUCCESS"`},
	"responder": {event: "function-died.json", answer: `"Status":"FAILED"`},
}

func repositoryFile(name string) []byte {
	return scenario.Must(os.ReadFile(filepath.Join(harness.Root(), name)))
}

// samBuckets are what the Refs to buckets come to. SAM leaves a Ref as its logical id, so the
// bucket of records is missing. The sync bucket is one that a user has to give.
var samBuckets = map[string]string{
	"RecordBucket": "RecordBucket",
	"SyncBucket":   rehearse.SyncBucket(scenario.Region),
}

// The SAM CLI merges Globals, and resolves each Ref from the parameter's default
// or --parameter-overrides, before it builds or invokes. So does this.
func TestWhatSamBuildsRuns(t *testing.T) {
	w := newWorld(t)
	sam := scenario.Must(template.Parse(repositoryFile(flatten.Source)))
	flattened := scenario.Must(flatten.Template(repositoryFile(flatten.Source), flatten.Code{}))
	merged := scenario.Must(template.Parse(flattened))
	lambdaName := map[string]string{"amd64": "x86_64", "arm64": "arm64"}[runtime.GOARCH]
	scope := template.Scope{
		Template: sam, Parameters: map[string]string{"Architecture": lambdaName},
		Attribute: func(r template.Resource, _ string) (template.Value, error) {
			require.Contains(t, samBuckets, r.LogicalID, "a variable refers to a resource that the sandbox does not have")
			return template.Value{Kind: template.Scalar, Text: samBuckets[r.LogicalID]}, nil
		},
	}

	ran := 0
	for _, r := range sam.Resources {
		if r.Type != "AWS::Serverless::Function" {
			continue
		}
		function, _ := merged.Resource(r.LogicalID)
		property := func(keys ...string) template.Value {
			return scenario.Must(scope.Resolve(function.Body.Get("Properties").Get(keys...)))
		}
		name := path.Base(r.Body.Get("Properties", "CodeUri").Text)
		require.Equal(t, []string{lambdaName}, property("Architectures").Texts(), name)
		require.Equal(t, "provided.al2023", property("Runtime").Text, name)
		require.Equal(t, "bootstrap", property("Handler").Text, name)

		variables := property("Environment", "Variables")
		require.Contains(t, variables.Keys, "AWS_ENDPOINT_URL", "sam local invoke would drop it, and call AWS")
		env := []string{
			"AWS_SAM_LOCAL=true",
			"AWS_LAMBDA_FUNCTION_NAME=" + property("FunctionName").Text,
			"AWS_LAMBDA_FUNCTION_TIMEOUT=" + property("Timeout").Text,
		}
		for i, key := range variables.Keys {
			if key != "AWS_ENDPOINT_URL" { // the shell's value wins
				env = append(env, key+"="+variables.Items[i].Text)
			}
		}
		env = harness.Environment(w.endpoint, scenario.Region, w.AccessKey(rehearse.RoleName(name, scenario.Region)), env...)

		require.Contains(t, samFixtures, name)
		event := w.fixture(name + "/" + samFixtures[name].event)
		result, err := harness.Emulate(t, env, samBuild(t, r)).Invoke(t.Context(), event)
		require.NoError(t, err, name)
		assert.Contains(t, string(result), samFixtures[name].answer, name)
		ran++
	}
	assert.Len(t, samFixtures, ran)
}

// samBuild does what SAM's go1.x builder does. It sets no tags and no ldflags,
// and leaves CGO_ENABLED as it finds it. The manual says to set that to 0. Only
// the responder is built without, as the others would compile the SDK once more.
func samBuild(t *testing.T, function template.Resource) string {
	require.Equal(t, "go1.x", function.Body.Get("Metadata", "BuildMethod").Text)
	args := []string{"build"}
	options := function.Body.Get("Metadata", "BuildProperties")
	require.Subset(t, []string{"TrimGoPath"}, options.Keys, "this test knows no other build property")
	if options.Get("TrimGoPath").Text == "true" {
		args = append(args, "-trimpath")
	}
	code := filepath.Join(harness.Root(), function.Body.Get("Properties", "CodeUri").Text)
	bootstrap := filepath.Join(t.TempDir(), "bootstrap")
	env := []string{"GOOS=linux", "GOARCH=" + runtime.GOARCH, "CGO_ENABLED=0"}
	if filepath.Base(code) == "responder" {
		env = append(env, "CGO_ENABLED=")
	}
	mustRunIn(t, code, env, "go", append(args, "-o", bootstrap, code)...)
	return bootstrap
}

// cfn-lint logs the template that it gets from AWS's own SAM translator.
func TestGeneratedTemplateIsWhatTheTransformGives(t *testing.T) {
	env := harness.Environment(newWorld(t).endpoint, scenario.Region, "none")
	log := mustRunIn(t, harness.Root(), env, "cfn-lint",
		"--info", "--non-zero-exit-code", "none", "--template", flatten.Source)
	_, logged, found := strings.Cut(log, "Transformed template:")
	require.True(t, found, log)
	var raw json.RawMessage
	require.NoError(t, json.NewDecoder(strings.NewReader(logged)).Decode(&raw))
	// cfn-lint logs a date as null, and GetAtt as a list.
	generated := scenario.Must(template.ParseValue(repositoryFile(flatten.Generated))).JSON()
	generated = regexp.MustCompile(`"\d{4}-\d\d-\d\d"`).ReplaceAll(generated, []byte("null"))
	generated = regexp.MustCompile(`("Fn::GetAtt": ?)"(\w+)\.([\w.]+)"`).ReplaceAll(generated, []byte(`$1["$2","$3"]`))
	want := scenario.Must(template.ParseValue(raw))
	got := scenario.Must(template.ParseValue(generated))

	assert.ElementsMatch(t, want.Keys, got.Keys)
	parameters := append(slices.Clone(want.Get("Parameters").Keys), flatten.BucketParameter)
	assert.ElementsMatch(t, parameters, got.Get("Parameters").Keys)
	// Only the names, since cfn-lint reorders a condition's operands.
	assert.ElementsMatch(t, want.Get("Conditions").Keys, got.Get("Conditions").Keys)
	assert.JSONEq(t, string(want.Get("Outputs").JSON()), string(got.Get("Outputs").JSON()))
	require.ElementsMatch(t, want.Get("Resources").Keys, got.Get("Resources").Keys)
	for _, id := range want.Get("Resources").Keys {
		assert.Equal(t, withoutPackaging(t, want.Get("Resources", id)), withoutPackaging(t, got.Get("Resources", id)), id)
	}
}

// withoutPackaging leaves out where a function's code is, how it was built, and SAM's own tag.
func withoutPackaging(t *testing.T, resource template.Value) (plain map[string]any) {
	require.NoError(t, json.Unmarshal(resource.JSON(), &plain))
	if plain["Type"] == "AWS::Lambda::Function" {
		delete(plain, "Metadata")
		delete(plain["Properties"].(map[string]any), "Code")
		delete(plain["Properties"].(map[string]any), "Tags")
	}
	return plain
}
