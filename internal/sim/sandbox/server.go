package sandbox

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"time"
)

// RoundTrip serves a request without a network, whatever host it names.
func (a *Account) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	answer, err := a.answer(r)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode:    answer.Status,
		Header:        answer.Header,
		Body:          io.NopCloser(bytes.NewReader(answer.Body)),
		ContentLength: int64(len(answer.Body)),
		Request:       r,
		ProtoMajor:    1,
		ProtoMinor:    1,
	}, nil
}

func (a *Account) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, err := a.answer(r)
	if err != nil {
		panic(http.ErrAbortHandler) // drops the connection
	}
	maps.Copy(w.Header(), answer.Header)
	w.WriteHeader(answer.Status)
	_, _ = w.Write(answer.Body)
}

// Listen serves the account on a TCP address until Close, and returns its URL.
func (a *Account) Listen(ctx context.Context, address string) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return "", err
	}
	a.serve(listener)
	if err := a.listenForClusters(ctx, listener.Addr().(*net.TCPAddr).IP); err != nil {
		return "", err
	}
	a.core.Lock()
	defer a.core.Unlock()
	a.endpoint = "http://" + listener.Addr().String()
	return a.endpoint, nil
}

// listenForClusters serves the clusters' endpoints over TLS, on another port of the same address.
func (a *Account) listenForClusters(ctx context.Context, ip net.IP) error {
	certificate, authority, err := SelfSigned(ip)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(ip.String(), "0"))
	if err != nil {
		return err
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	a.serve(tls.NewListener(listener, config))
	a.core.Lock()
	defer a.core.Unlock()
	a.eks.SetAddress("https://"+listener.Addr().String(), authority)
	a.listening = true
	return nil
}

func (a *Account) serve(listener net.Listener) {
	server := &http.Server{Handler: a, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.Serve(listener) }()
	go func() {
		<-a.closed
		_ = server.Close()
	}()
}

// ClusterTransport reaches the clusters without a network. It is nil once the
// account listens, so that callers then go through TLS.
func (a *Account) ClusterTransport() http.RoundTripper {
	a.core.Lock()
	defer a.core.Unlock()
	if a.listening {
		return nil
	}
	return a
}

// SelfSigned makes a certificate for an address, and returns it also as PEM for clients to trust.
func SelfSigned(ip net.IP) (tls.Certificate, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, nil, err
	}
	template := &x509.Certificate{
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		IPAddresses:           []net.IP{ip},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return tls.Certificate{}, nil, err
	}
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, authority, nil
}
