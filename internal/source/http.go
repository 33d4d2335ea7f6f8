package source

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"

	"github.com/stackhand/stackhand/internal/base/awsenv"

	"oras.land/oras-go/v2/registry/remote/retry"
)

// newHTTPClient leaves the time that a download may take to its context.
func newHTTPClient(env awsenv.Env, creds *credentials, local bool) (*http.Client, error) {
	network := awsenv.NewHTTPClient().Transport.(*http.Transport)
	network.DisableKeepAlives = true // nothing closes a source
	if creds.Authority != "" {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM([]byte(creds.Authority)) {
			return nil, errors.New("the secret's ca.crt has no certificate: give it as PEM, with its line breaks")
		}
		network.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	next := env.Transport
	if next == nil {
		next = network
	}
	return &http.Client{Transport: encrypted{retry.NewTransport(next), local}}, nil
}

// encrypted keeps redirects, and a registry's token service, off plain HTTP.
type encrypted struct {
	next  http.RoundTripper
	local bool // the source itself is on loopback
}

func (e encrypted) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme == "https" || e.local && loopback(r.URL.Hostname()) {
		return e.next.RoundTrip(r)
	}
	return nil, errors.New("the server led on to plain HTTP, which is not allowed: have it use HTTPS")
}
