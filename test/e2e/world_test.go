//go:build e2e

// Package e2e runs the built functions under AWS's Lambda Runtime Interface
// Emulator, against implementations of AWS and Kubernetes that are not ours.
package e2e

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/harness"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
	"github.com/stackhand/stackhand/templates/examples"
)

// world is a sandbox whose functions are the built binaries.
type world struct {
	*scenario.World
	endpoint string
	// variables are added to the environment of each function that starts.
	variables []string
	// forRelease picks the events that go to the first release's functions, and not to today's.
	forRelease func(event []byte) bool

	mu        sync.Mutex
	emulators map[string]*harness.Emulator // by binary and Region
}

func newWorld(t *testing.T) *world {
	w := &world{
		World:      scenario.New(t, sandbox.Options{Registration: 200 * time.Millisecond}),
		forRelease: func([]byte) bool { return false },
		emulators:  map[string]*harness.Emulator{},
	}
	w.endpoint = scenario.Must(w.Listen(t.Context(), "127.0.0.1:0"))
	harness.Bootstrap(t, "registry") // builds them all, before a request's time runs
	w.Handler = func(function, region string) rehearse.Handler {
		return func(ctx context.Context, event []byte) ([]byte, error) {
			if w.forRelease(event) {
				return w.emulatorOf(harness.ReleasedBootstrap(t, function), function, region).Invoke(ctx, event)
			}
			return w.emulator(function, region).Invoke(ctx, event)
		}
	}
	return w
}

// emulator runs today's function in a Region.
func (w *world) emulator(function, region string) *harness.Emulator {
	return w.emulatorOf(harness.Bootstrap(w.T, function), function, region)
}

func (w *world) emulatorOf(binary, function, region string) *harness.Emulator {
	w.mu.Lock()
	defer w.mu.Unlock()
	key := binary + " in " + region
	if w.emulators[key] == nil {
		env := harness.FunctionEnvironment(w.World.World, w.endpoint, function, region, w.variables...)
		w.emulators[key] = harness.Emulate(w.T, env, binary)
	}
	return w.emulators[key]
}

// withMoto has moto answer for the services, and returns settings that reach it.
func (w *world) withMoto(services ...string) aws.Config {
	url := harness.Moto(w.T)
	for _, service := range services {
		w.variables = append(w.variables, "AWS_ENDPOINT_URL_"+strings.ToUpper(service)+"="+url)
	}
	cfg := w.Admin
	cfg.BaseEndpoint = &url
	cfg.HTTPClient = awsenv.NewHTTPClient()
	return cfg
}

// deploy creates or updates a stack from an example, and expects the given status.
// If fail is a logical id, that resource fails.
func (w *world) deploy(s *rehearse.Stack, example, status, fail string, parameters map[string]string) {
	w.T.Helper()
	s.Parameters = parameters
	parsed := scenario.Must(template.Parse(scenario.Must(examples.Files.ReadFile(example))))
	got, err := s.Deploy(w.T.Context(), parsed, fail)
	require.Equal(w.T, status, got, "%v", err)
}
