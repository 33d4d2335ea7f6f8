package awsenv

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

// bundleFirstDialer opens TLS connections. It trusts what Go trusts on Linux, and usually reads less to do so.
//
// Go reads the system's bundle and then every file of the certificate folders, which mostly hold the same
// certificates again. This dialer tries the bundle alone, and connects again with Go's whole trust store
// only if that does not verify the server. crypto/tls does all of the verifying, both times.
type bundleFirstDialer struct {
	dial             func(ctx context.Context, network, address string) (net.Conn, error)
	handshakeTimeout time.Duration
	bundle           func() *x509.CertPool
}

// tryBundleFirst gives a transport a bundleFirstDialer, and starts to read the bundle.
// Connections that are tunnelled through a proxy still use Go's whole trust store.
func tryBundleFirst(transport *http.Transport) {
	dialer := bundleFirstDialer{
		dial:             transport.DialContext,
		handshakeTimeout: transport.TLSHandshakeTimeout,
		bundle:           sync.OnceValue(readBundle),
	}
	go dialer.bundle()
	transport.DialTLSContext = dialer.dialTLS
}

// readBundle returns the certificates of the system's bundle, or nil if it finds none.
func readBundle() *x509.CertPool {
	// These are the first of Go's places, in Go's order, so the file that is found is one that Go trusts.
	paths := []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}
	if path := os.Getenv("SSL_CERT_FILE"); path != "" {
		paths = []string{path}
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			continue
		}
		pool := x509.NewCertPool()
		if !pool.AppendCertsFromPEM(text) {
			return nil
		}
		return pool
	}
	return nil
}

func (d bundleFirstDialer) dialTLS(ctx context.Context, network, address string) (net.Conn, error) {
	bundle := d.bundle()
	conn, err := d.connect(ctx, network, address, bundle)
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	if unverified && bundle != nil {
		return d.connect(ctx, network, address, nil)
	}
	return conn, err
}

// connect verifies the server against roots, or against Go's whole trust store if that is nil.
func (d bundleFirstDialer) connect(
	ctx context.Context, network, address string, roots *x509.CertPool,
) (net.Conn, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	plain, err := d.dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(plain, &tls.Config{ServerName: host, RootCAs: roots, MinVersion: tls.VersionTLS12})
	if err := d.handshake(ctx, conn); err != nil {
		_ = plain.Close()
		return nil, err
	}
	return conn, nil
}

// handshake has a deadline on the connection, not the context, so that its error is a network timeout and is retried.
func (d bundleFirstDialer) handshake(ctx context.Context, conn *tls.Conn) error {
	if err := conn.SetDeadline(time.Now().Add(d.handshakeTimeout)); err != nil {
		return err
	}
	if err := conn.HandshakeContext(ctx); err != nil {
		return err
	}
	return conn.SetDeadline(time.Time{})
}
