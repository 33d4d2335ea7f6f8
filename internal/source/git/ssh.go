package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"github.com/stackhand/stackhand/internal/source/fetch"
)

const sshConnectTimeout = 20 * time.Second // for connecting and signing in

type sshRemote struct {
	host, command string
	config        *ssh.ClientConfig
}

func newSSHRemote(address *url.URL, creds *fetch.Credentials) (remote, error) {
	if creds.Identity == "" || creds.KnownHosts == "" {
		return nil, errors.New("SSH needs a secret with identity, a private key, " +
			"and known_hosts, the server's line from ssh-keyscan")
	}
	signer, err := parseIdentity(creds)
	if err != nil {
		return nil, err
	}
	known, err := readKnownHosts(creds.KnownHosts)
	if err != nil {
		return nil, err
	}
	host := net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "22"))
	config := &ssh.ClientConfig{
		User: cmp.Or(address.User.Username(), creds.Username, "git"),
		Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)},
		// Otherwise a server with several keys may show one that known_hosts lacks.
		HostKeyAlgorithms: known.HostKeyAlgorithms(host),
		HostKeyCallback:   hostKeyCheck(known),
	}
	return sshRemote{host: host, command: uploadPackCommand(address.Path), config: config}, nil
}

func parseIdentity(creds *fetch.Credentials) (ssh.Signer, error) {
	signer, err := ssh.ParsePrivateKey([]byte(creds.Identity))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		signer, err = ssh.ParsePrivateKeyWithPassphrase([]byte(creds.Identity), []byte(creds.Password))
		if err != nil {
			return nil, errors.New("the secret's identity cannot be read without its passphrase: put that in password")
		}
	}
	if err != nil {
		return nil, errors.New("the secret's identity cannot be read: " +
			"give a private key as PEM, with its line breaks, and any passphrase in password")
	}
	return signer, nil
}

func hostKeyCheck(known *knownhosts.HostKeyDB) ssh.HostKeyCallback {
	check := known.HostKeyCallback()
	return func(host string, address net.Addr, key ssh.PublicKey) error {
		if err := check(host, address, key); err != nil {
			return fmt.Errorf("the server's host key, %s, is not the one that known_hosts has for %s: "+
				"if the key is truly the server's, put it in the secret",
				ssh.FingerprintSHA256(key), knownhosts.Normalize(host))
		}
		return nil
	}
}

// uploadPackCommand quotes the path for the server's shell.
func uploadPackCommand(path string) string {
	if strings.HasPrefix(path, "/~") { // ssh://host/~user/repo is in that user's home
		path = path[1:]
	}
	return "git-upload-pack '" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

// readKnownHosts goes through a file, since the parser reads nothing else.
func readKnownHosts(text string) (*knownhosts.HostKeyDB, error) {
	file, err := os.CreateTemp("", "stackhand-hosts-")
	if err != nil {
		return nil, err
	}
	defer fetch.TempFile{File: file}.Discard()
	if _, err := file.WriteString(text); err != nil {
		return nil, err
	}
	known, err := knownhosts.NewDB(file.Name())
	if err != nil {
		return nil, errors.New("the secret's known_hosts cannot be read: give the lines that ssh-keyscan prints")
	}
	return known, nil
}

type sshSession struct {
	stdin          io.Writer
	stdout, stderr io.Reader
	hangUp         func()
	requestSent    bool
}

func (r sshRemote) connect(ctx context.Context) (session, error) {
	dialer := net.Dialer{Timeout: sshConnectTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", r.host)
	if err != nil {
		return nil, err
	}
	// The SSH package takes no context, but closing the connection ends every wait in it.
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	s := &sshSession{hangUp: func() {
		stop()
		_ = conn.Close()
	}}
	_ = conn.SetDeadline(time.Now().Add(sshConnectTimeout))
	if err := r.start(conn, s); err != nil {
		s.hangUp()
		if strings.Contains(err.Error(), "unable to authenticate") {
			err = fmt.Errorf("the server refused the secret's identity; "+
				"let its public key read the repository: %w", err)
		}
		return nil, err
	}
	_ = conn.SetDeadline(time.Time{})
	return s, nil
}

func (r sshRemote) start(conn net.Conn, s *sshSession) error {
	secured, channels, requests, err := ssh.NewClientConn(conn, r.host, r.config)
	if err != nil {
		return err
	}
	command, err := ssh.NewClient(secured, channels, requests).NewSession()
	if err != nil {
		return err
	}
	// Asking for a pipe cannot fail before Start.
	s.stdin, _ = command.StdinPipe()
	s.stdout, _ = command.StdoutPipe()
	s.stderr, _ = command.StderrPipe()
	return command.Start(r.command)
}

// Read turns the end of the output into the server's error message, if it gave one.
func (s *sshSession) Read(p []byte) (int, error) {
	n, err := s.stdout.Read(p)
	if errors.Is(err, io.EOF) {
		if message, _ := io.ReadAll(io.LimitReader(s.stderr, 1024)); len(message) > 0 {
			return n, serverError(strings.ToValidUTF8(string(message), "")) // the limit may cut a character
		}
	}
	return n, err
}

func (s *sshSession) send(_ context.Context, request []byte) error {
	s.requestSent = true
	_, err := s.stdin.Write(request)
	return err
}

func (s *sshSession) Close() error {
	if !s.requestSent {
		// Say that nothing is wanted, or the server logs a broken fetch at each tick.
		_, _ = io.WriteString(s.stdin, "0000")
	}
	s.hangUp()
	return nil
}
