//go:build e2e

// Package harness starts the real programs that the end-to-end tests and the
// benchmarks run against. All of them listen on loopback only.
package harness

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// handedOut holds FreeAddress's results. The kernel may offer a port again before its server has started.
var handedOut sync.Map

// FreeAddress returns a loopback address that nothing listens on, and never the same one twice.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		address := listener.Addr().String()
		require.NoError(t, listener.Close())
		_, repeated := handedOut.LoadOrStore(address, true)
		if !repeated {
			return address
		}
	}
}

// Environment is all that a started program inherits: dummy credentials and a
// loopback endpoint, so that it can reach neither an account nor the metadata service.
func Environment(endpoint, region, accessKey string, more ...string) []string {
	return append([]string{
		"PATH=" + os.Getenv("PATH"),
		"AWS_ENDPOINT_URL=" + endpoint,
		"AWS_REGION=" + region,
		"AWS_DEFAULT_REGION=" + region,
		"AWS_ACCESS_KEY_ID=" + accessKey,
		"AWS_SECRET_ACCESS_KEY=" + sandbox.SecretKey,
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}, more...)
}

// Process is a running server.
type Process struct {
	cmd *exec.Cmd
	log string
}

// Start runs a server until the test ends, and returns once it listens on address.
func Start(t testing.TB, address string, env []string, name string, args ...string) *Process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	p := &Process{cmd: exec.CommandContext(context.WithoutCancel(t.Context()), name, args...), log: log.Name()}
	p.cmd.Env = env
	p.cmd.Stdout = log
	p.cmd.Stderr = log
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, p.cmd.Start(), "the Makefile's targets install the tools")
	t.Cleanup(func() {
		p.Stop()
		if t.Failed() {
			text := p.Log()
			t.Logf("the end of the log of %s:\n%s", name, text[max(0, len(text)-3000):])
		}
	})
	require.NoError(t, retry.For(t.Context(), time.Minute, func() error {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		if err != nil {
			return retry.Again(err)
		}
		return conn.Close()
	}))
	return p
}

// Log is what the server has printed.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}

// Stop kills the server and what it started.
func (p *Process) Stop() {
	if p.cmd.ProcessState != nil {
		return
	}
	for _, pid := range append(p.children(), p.cmd.Process.Pid) {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	_ = p.cmd.Wait()
}

func (p *Process) children() (pids []int) {
	statuses, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, status := range statuses {
		if statusField(status, "PPid") == p.cmd.Process.Pid {
			pids = append(pids, statusField(status, "Pid"))
		}
	}
	return pids
}

// statusField reads a number from a process's status file. It is 0 if the process has ended.
func statusField(status, name string) (value int) {
	text, _ := os.ReadFile(status)
	_, rest, _ := strings.Cut(string(text), "\n"+name+":")
	_, _ = fmt.Sscan(rest, &value)
	return value
}

// Moto starts moto, for the sandbox's account id, and returns its URL.
func Moto(t testing.TB) string {
	t.Helper()
	address := FreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	env := Environment("http://"+address, "us-east-1", "moto",
		"MOTO_ACCOUNT_ID="+sandbox.AccountID, "MOTO_IAM_LOAD_MANAGED_POLICIES=true")
	Start(t, address, env, "moto_server", "-H", "127.0.0.1", "-p", port)
	return "http://" + address
}
