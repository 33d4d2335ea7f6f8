package sandbox

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"time"
)

// SelfSigned makes a certificate for an address, and returns it also as PEM for clients to trust.
func SelfSigned(ip net.IP) (tls.Certificate, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, nil, err
	}
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0), IPAddresses: []net.IP{ip},
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), err
}

// listenTLS serves the clusters' endpoints, on another port of the same address.
func (a *Account) listenTLS(ctx context.Context, ip net.IP) error {
	certificate, authority, err := SelfSigned(ip)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(ip.String(), "0"))
	if err != nil {
		return err
	}
	a.serve(tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}))
	a.mu.Lock()
	defer a.mu.Unlock()
	a.kubeAddress, a.authority = "https://"+listener.Addr().String(), authority
	return nil
}

// ClusterTransport reaches the clusters without a network. It is nil once the
// account listens, so that callers then go through TLS.
func (a *Account) ClusterTransport() http.RoundTripper {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.authority != nil {
		return nil
	}
	return a
}
