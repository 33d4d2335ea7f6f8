package fetch

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"

	"oras.land/oras-go/v2/registry/remote/retry"

	"github.com/stackhand/stackhand/internal/base/awsenv"
)

// IsLoopback reports whether a host name or address is this machine.
func IsLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// NewHTTPClient returns a client that refuses plain HTTP, unless the source is on
// loopback. It has no overall timeout: a download takes as long as its context allows.
func NewHTTPClient(env awsenv.Env, creds *Credentials, onLoopback bool) (*http.Client, error) {
	network := awsenv.NewHTTPClient().Transport.(*http.Transport)
	network.DisableKeepAlives = true // a source has no Close that could end idle connections
	if creds.CACertificate != "" {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM([]byte(creds.CACertificate)) {
			return nil, errors.New("the secret's ca.crt has no certificate: give it as PEM, with its line breaks")
		}
		network.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	next := env.Transport
	if next == nil {
		next = network
	}
	return &http.Client{Transport: httpsOnly{next: retry.NewTransport(next), allowLoopback: onLoopback}}, nil
}

// httpsOnly keeps redirects, and a registry's token service, off plain HTTP.
type httpsOnly struct {
	next          http.RoundTripper
	allowLoopback bool
}

func (t httpsOnly) RoundTrip(r *http.Request) (*http.Response, error) {
	exempt := t.allowLoopback && IsLoopback(r.URL.Hostname())
	if r.URL.Scheme == "https" || exempt {
		return t.next.RoundTrip(r)
	}
	return nil, errors.New("the server led on to plain HTTP, which is not allowed: have it use HTTPS")
}
