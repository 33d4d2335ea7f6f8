//go:build e2e

package harness

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
)

// Emulator is one function under AWS's Lambda Runtime Interface Emulator, which
// starts it at the first event and serves one event at a time.
type Emulator struct {
	*Process
	url string
	mu  sync.Mutex
}

// Emulate starts the emulator for a command.
func Emulate(t testing.TB, env []string, command ...string) *Emulator {
	t.Helper()
	address := FreeAddress(t)
	flags := []string{"--runtime-interface-emulator-address", address, "--runtime-api-address", FreeAddress(t)}
	return &Emulator{
		Process: Start(t, address, env, "aws-lambda-rie", append(flags, command...)...),
		url:     "http://" + address + "/2015-03-31/functions/function/invocations",
	}
}

// FunctionEnvironment is what a function is started with, against the sandbox at endpoint.
func FunctionEnvironment(w *rehearse.World, endpoint, function, region string, more ...string) []string {
	more = append(more, runtimeSettings(function)...)
	for name, value := range w.VariablesOf(function, region) {
		more = append(more, name+"="+value)
	}
	return Environment(endpoint, region, w.AccessKey(rehearse.RoleName(function, region)), more...)
}

// Invoke sends one event. It fails if the function does, or dies.
func (e *Emulator) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	result, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	// The emulator answers 200 for a function's error too, and for a timeout in plain text.
	isResult := bytes.HasPrefix(result, []byte("{")) && !bytes.Contains(result, []byte(`"errorType"`))
	if response.StatusCode != http.StatusOK || !isResult {
		return result, fmt.Errorf("HTTP %d: %s", response.StatusCode, result)
	}
	return result, nil
}

// Kill kills the function's process, and leaves the emulator running.
func (e *Emulator) Kill() {
	for _, pid := range e.children() {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}

// PeakMB is the most memory that the function's process has had resident.
func (e *Emulator) PeakMB() (peak float64) {
	for _, pid := range e.children() {
		kibibytes := statusField(fmt.Sprintf("/proc/%d/status", pid), "VmHWM")
		peak = max(peak, float64(kibibytes)*1024/1e6)
	}
	return peak
}

// runtimeSettings are the variables for Go's runtime that template.yaml gives a function.
func runtimeSettings(function string) (settings []string) {
	source, _ := os.ReadFile(filepath.Join(Root(), "template.yaml"))
	root, _ := template.ParseValue(source) // other tests say so if it is broken
	sections := []template.Value{root.Get("Globals", "Function")}
	for _, resource := range root.Get("Resources").Items {
		if resource.Get("Properties", "CodeUri").Text == "functions/"+function {
			sections = append(sections, resource.Get("Properties"))
		}
	}
	for _, section := range sections {
		variables := section.Get("Environment", "Variables")
		for i, name := range variables.Keys {
			if strings.HasPrefix(name, "GO") {
				settings = append(settings, name+"="+variables.Items[i].Text)
			}
		}
	}
	return settings
}
