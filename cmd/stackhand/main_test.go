package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/events"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

var update = flag.Bool("update", false, "rewrite the expected results in testdata")

const example = "../../templates/examples/register-types.yaml"

// stackhand runs a command on a simulated clock, and expects an exit code.
func stackhand(t *testing.T, code int, args ...string) (output string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { output = live(t, code, args...) })
	return output
}

// live is stackhand for commands that use real sockets.
func live(t *testing.T, code int, args ...string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	assert.Equal(t, code, run(t.Context(), args, strings.NewReader(""), &stdout, &stderr), "%s%s", &stdout, &stderr)
	return stdout.String() + stderr.String()
}

func file(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "input")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func decoded[T any](t *testing.T, text string) (v T) {
	require.NoError(t, json.Unmarshal([]byte(text), &v), text)
	return v
}

// useAccount points the user's own AWS settings at a sandbox.
func useAccount(t *testing.T, endpoint string) {
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": endpoint, "AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": "sandbox", "AWS_SECRET_ACCESS_KEY": "sandbox", "AWS_PROFILE": "",
		"AWS_SESSION_TOKEN": "", "AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_ENDPOINT_URL_") || name == "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS" {
			t.Setenv(name, "")
		}
	}
}

func TestEveryFixtureGivesItsReplyAndItsChanges(t *testing.T) {
	for _, name := range scenario.Must(fs.Glob(events.Files, "*/*.json")) {
		t.Run(name, func(t *testing.T) {
			code := exitOK
			if strings.Contains(name, "invalid") || strings.HasPrefix(name, "responder/") {
				code = exitFailed
			}
			got, golden := stackhand(t, code, "invoke", "--output", "json", "../../events/"+name), filepath.Join("testdata", name)
			got = regexp.MustCompile(`H4sI[\w+/=]+`).ReplaceAllString(got, "(gzip, whose bytes vary with Go's version)")
			if *update {
				require.NoError(t, os.MkdirAll(filepath.Dir(golden), 0o755))
				require.NoError(t, os.WriteFile(golden, []byte(got), 0o600))
			}
			assert.Equal(t, string(scenario.Must(os.ReadFile(golden))), got, "if this is right, run: go test ./cmd/stackhand -update")
		})
	}
}

func TestDemo(t *testing.T) {
	output := stackhand(t, exitOK, "demo")
	assert.Contains(t, output, "value: 1.0.0 -> 1.1.0")
	assert.Contains(t, output, "8 to migrate, 0 present, 2 dead")
	assert.Contains(t, output, "mode: CONFIG_MAP -> API")
	assert.NotContains(t, output, "FAILED")
	assert.NotContains(t, output, "\x1b", "colour is for terminals")
}

func statuses(r rehearse.Rehearsal) (all []string) {
	for _, p := range r.Phases {
		all = append(all, p.Statuses["us-east-1"])
	}
	return all
}

func TestRehearseRollsBack(t *testing.T) {
	r := decoded[rehearse.Rehearsal](t, stackhand(t, exitOK, "rehearse", example, "--next-parameter", "Version=2.0.0", "--fail", "HelmType", "-o", "json"))
	assert.Equal(t, []string{"CREATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE", "DELETE_COMPLETE"}, statuses(r))
	r = decoded[rehearse.Rehearsal](t, stackhand(t, exitOK, "rehearse", example, "--fail", "HelmType", "-o", "json"))
	assert.Equal(t, []string{"ROLLBACK_COMPLETE", "DELETE_COMPLETE"}, statuses(r))
}

func TestRehearseAStackSet(t *testing.T) {
	const shared = "../../templates/examples/shared-iam.yaml"
	r := decoded[rehearse.Rehearsal](t, stackhand(t, exitOK, "rehearse", shared, "--regions", "cn-north-1,cn-northwest-1", "-o", "json"))
	assert.Equal(t, map[string]string{"cn-north-1": "CREATE_COMPLETE", "cn-northwest-1": "CREATE_COMPLETE"}, r.Phases[0].Statuses)

	regional := strings.Replace(string(scenario.Must(os.ReadFile(shared))), "acme-artifacts-*", "acme-artifacts-${AWS::Region}", 1)
	assert.Contains(t, stackhand(t, exitFailed, "rehearse", file(t, regional), "--regions", "us-east-1,eu-west-1"), "is declared differently by ArtifactsPolicy")
}

const module = `Resources:
  Bucket: {Type: "AWS::S3::Bucket"}
  Module:
    Type: Custom::RegisterType
    Properties:
      ServiceToken: !ImportValue stackhand-registry
      Kind: MODULE
      TypeName: Acme::S3::Bucket::MODULE
      SchemaHandlerPackage: !Sub s3://${Bucket}/module.zip
`

func TestRehearseFailsWhenTheStackWould(t *testing.T) {
	output := stackhand(t, exitFailed, "rehearse", file(t, module+"Outputs: {X: {Value: !GetAtt Module.Nope}}"))
	assert.Contains(t, output, "Module has no attribute Nope")
	assert.Contains(t, output, "ROLLBACK_COMPLETE")
	assert.Contains(t, output, "note: Bucket has a placeholder value")

	quickStart := strings.Replace(module, "!ImportValue stackhand-registry", "arn:aws:lambda:us-east-1:111122223333:function:old", 1)
	assert.Contains(t, stackhand(t, exitFailed, "rehearse", file(t, quickStart), file(t, module)), "cannot change a ServiceToken")
	assert.Contains(t, stackhand(t, exitFailed, "rehearse", file(t, strings.Replace(module, "RegisterType", "RegisterTyp", 1))), "did you mean RegisterType?")
}

func TestValidateGivesFileAndLine(t *testing.T) {
	path := file(t, module+"      Verison: 1.10\n      AllowDowngrade: maybe\n  Other: {Type: \"Custom::RegisterTypes\"}\n")
	assert.Equal(t, strings.ReplaceAll(`F:10: warning: Module.Verison: YAML may read 1.10 as a number or a boolean and change it; put it in quotes
F:10: error: Module.Verison: is not a known property; did you mean Version?
F:11: error: Module.AllowDowngrade: "maybe" is not one of false, true
F:12: warning: Other: Custom::RegisterTypes is not one of Stackhand's types; did you mean RegisterType?
`, "F:", path+":"), stackhand(t, exitFailed, "validate", path))
	assert.Len(t, decoded[validation](t, stackhand(t, exitFailed, "validate", path, "-o", "json")).Files[0].Findings, 4)
}

func TestFilesFromWindowsAreRead(t *testing.T) {
	utf16 := "\xff\xfe" + strings.Join(strings.Split(module, ""), "\x00") + "\x00"
	for _, content := range []string{"\ufeff" + strings.ReplaceAll(module, "\n", "\r\n"), utf16} {
		assert.Contains(t, stackhand(t, exitOK, "validate", file(t, content)), "1 Stackhand resource, valid")
	}
}

func TestMistakesInTheCommandLineExitWithTwo(t *testing.T) {
	for message, args := range map[string][]string{
		"no such file":                 {"validate", "missing.yaml"},
		"usage: stackhand rehearse":    {"rehearse"},
		"did you mean HelmType?":       {"rehearse", example, "--fail", "Helm"},
		"did you mean Version?":        {"rehearse", example, "-p", "Verison=1"},
		"different partitions":         {"rehearse", example, "--regions", "us-east-1,cn-north-1"},
		"--output takes text or json":  {"demo", "-o", "yaml"},
		"line 2: not valid JSON":       {"invoke", file(t, "{\n,}")},
		`"Error": "open missing.json:`: {"invoke", "missing.json", "-o", "json"},
	} {
		assert.Contains(t, stackhand(t, exitError, args...), message)
	}
}

// serve runs the sandbox command until the test ends, and points AWS settings at it.
func serve(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	reader, writer := io.Pipe()
	done := make(chan int, 1)
	go func() {
		defer writer.Close()
		done <- run(ctx, []string{"sandbox", "--listen", "127.0.0.1:0", "-o", "json"}, nil, writer, io.Discard)
	}()
	t.Cleanup(func() {
		stop()
		assert.Equal(t, exitOK, <-done)
	})
	var served struct{ Endpoint string }
	require.NoError(t, json.NewDecoder(bufio.NewReader(reader)).Decode(&served))
	require.Contains(t, served.Endpoint, "http://127.0.0.1:")
	useAccount(t, served.Endpoint)
}

func TestInvokeWithOwnCredentialsAgainstTheServedSandbox(t *testing.T) {
	serve(t)
	assert.Contains(t, live(t, exitOK, "invoke", "--aws", "../../events/registry/update.json"), `"Version": "1.1.0"`)
	assert.Contains(t, live(t, exitOK, "invoke", "--aws", "../../events/registry/create.json"), `"Version": "1.1.0"`, "the account remembers")
	assert.Contains(t, live(t, exitOK, "invoke", "--aws", "../../events/stacksync/create.json"), `"Outputs.QueueUrl"`)
}

func TestTheFixturesCanBeNamedFromAnywhere(t *testing.T) {
	assert.Contains(t, stackhand(t, exitOK, "invoke", "events/registry/create.json"), `"Status": "SUCCESS"`)
}
