package sourcetest

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// HTTP serves the repository to anyone, until the test ends.
func (g *Git) HTTP() (url string) {
	server := httptest.NewServer(g)
	g.t.Cleanup(server.Close)
	return server.URL + "/repo.git"
}

// ServeHTTP has the repository at /repo.git.
func (g *Git) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.Method + " " + r.URL.RequestURI() {
	case "GET /repo.git/info/refs?service=git-upload-pack":
		w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
		_, _ = io.WriteString(w, "001e# service=git-upload-pack\n0000")
		g.advertise(w)
	case "POST /repo.git/git-upload-pack":
		request, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/x-git-upload-pack-result")
		g.upload(bytes.NewReader(request), w)
	default:
		http.NotFound(w, r)
	}
}

// SSH serves the repository to the holder of the secret, until the test ends.
func (g *Git) SSH() (url, secretJSON string) {
	address, secretJSON := ServeSSH(g.t, func(command string, channel ssh.Channel) {
		if command != "git-upload-pack '/repo.git'" {
			_, _ = io.WriteString(channel.Stderr(), "Repository not found.\n")
			return
		}
		g.advertise(channel)
		g.upload(channel, channel)
	})
	return "ssh://git@" + address + "/repo.git", secretJSON
}

// ServeSSH hands run each command from the holder of the secret, until the test ends.
func ServeSSH(t testing.TB, run func(command string, channel ssh.Channel)) (address, secretJSON string) {
	host, _ := newKey(t)
	user, identity := newKey(t)
	checkKey := func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), user.PublicKey().Marshal()) {
			return nil, errors.New("unknown key")
		}
		return &ssh.Permissions{}, nil
	}
	config := &ssh.ServerConfig{PublicKeyCallback: checkKey}
	config.AddHostKey(host)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go serveConnection(conn, config, run)
		}
	}()
	address = listener.Addr().String()
	secret, err := json.Marshal(map[string]string{
		"identity":    identity,
		"known_hosts": knownhosts.Line([]string{address}, host.PublicKey()),
	})
	require.NoError(t, err)
	return address, string(secret)
}

func newKey(t testing.TB) (ssh.Signer, string) {
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	require.NoError(t, err)
	return signer, string(pem.EncodeToMemory(block))
}

func serveConnection(conn net.Conn, config *ssh.ServerConfig, run func(string, ssh.Channel)) {
	defer conn.Close()
	_, channels, global, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(global)
	for offered := range channels {
		channel, requests, err := offered.Accept()
		if err != nil {
			return
		}
		for request := range requests {
			var exec struct{ Command string }
			isExec := request.Type == "exec" && ssh.Unmarshal(request.Payload, &exec) == nil
			_ = request.Reply(isExec, nil)
			if isExec {
				run(exec.Command, channel)
				_ = channel.Close()
			}
		}
	}
}
