package source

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
)

const sshPatience = 20 * time.Second // for connecting and signing in

type sshRemote struct {
	host, command string
	config        *ssh.ClientConfig
}

func newSSHRemote(address *url.URL, creds *credentials) (sshRemote, error) {
	if creds.Identity == "" || creds.KnownHosts == "" {
		return sshRemote{}, errors.New("SSH needs a secret with identity, a private key, and known_hosts, the server's line from ssh-keyscan")
	}
	signer, err := ssh.ParsePrivateKey([]byte(creds.Identity))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		signer, err = ssh.ParsePrivateKeyWithPassphrase([]byte(creds.Identity), []byte(creds.Password))
	}
	if err != nil {
		return sshRemote{}, errors.New("the secret's identity cannot be read: give a private key as PEM, with its line breaks, and any passphrase in password")
	}
	known, err := readKnownHosts(creds.KnownHosts)
	if err != nil {
		return sshRemote{}, err
	}
	host, path := net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "22")), address.Path
	if strings.HasPrefix(path, "/~") {
		path = path[1:]
	}
	return sshRemote{host, "git-upload-pack '" + strings.ReplaceAll(path, "'", `'\''`) + "'", &ssh.ClientConfig{
		User: cmp.Or(address.User.Username(), creds.Username, "git"), Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)},
		// Otherwise a server with several keys may show one that known_hosts lacks.
		HostKeyAlgorithms: known.HostKeyAlgorithms(host),
		HostKeyCallback: func(host string, remote net.Addr, key ssh.PublicKey) error {
			if known.HostKeyCallback()(host, remote, key) != nil {
				return fmt.Errorf("the server's host key, %s, is not the one that known_hosts has for %s: if the key is truly the server's, put it in the secret",
					ssh.FingerprintSHA256(key), knownhosts.Normalize(host))
			}
			return nil
		},
	}}, nil
}

// readKnownHosts goes through a file, since the parser reads nothing else.
func readKnownHosts(text string) (*knownhosts.HostKeyDB, error) {
	file, err := os.CreateTemp("", "stackhand-hosts-")
	if err != nil {
		return nil, err
	}
	defer spool{file}.close()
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
	asked          bool
}

func (r sshRemote) connect(ctx context.Context) (session, error) {
	conn, err := (&net.Dialer{Timeout: sshPatience}).DialContext(ctx, "tcp", r.host)
	if err != nil {
		return nil, err
	}
	// The SSH package takes no context, but closing the connection ends every wait in it.
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	s := &sshSession{hangUp: func() { stop(); _ = conn.Close() }}
	_ = conn.SetDeadline(time.Now().Add(sshPatience))
	if err := r.start(conn, s); err != nil {
		s.hangUp()
		if strings.Contains(err.Error(), "unable to authenticate") {
			err = fmt.Errorf("the server refused the secret's identity; let its public key read the repository: %w", err)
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
	// A pipe is refused only after Start.
	s.stdin, _ = command.StdinPipe()
	s.stdout, _ = command.StdoutPipe()
	s.stderr, _ = command.StderrPipe()
	return command.Start(r.command)
}

func (s *sshSession) Read(p []byte) (int, error) {
	n, err := s.stdout.Read(p)
	if errors.Is(err, io.EOF) {
		if said, _ := io.ReadAll(io.LimitReader(s.stderr, 1024)); len(said) > 0 {
			return n, serverError(said)
		}
	}
	return n, err
}

func (s *sshSession) send(_ context.Context, request []byte) error {
	s.asked = true
	_, err := s.stdin.Write(request)
	return err
}

func (s *sshSession) Close() error {
	if !s.asked {
		_, _ = io.WriteString(s.stdin, "0000") // or the server logs a broken fetch at each tick
	}
	s.hangUp()
	return nil
}
