//go:build e2e

package harness

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// Kubernetes is a real kube-apiserver on a real etcd, with RBAC. As on EKS, a
// webhook says who a token belongs to: the sandbox cluster that it backs.
type Kubernetes struct {
	Address   string
	Authority []byte

	transport    http.RoundTripper
	serial       atomic.Int64
	authenticate atomic.Pointer[func(token string) (sandbox.Identity, bool)]
}

const adminToken = "administrator"

const webhookConfig = `apiVersion: v1
kind: Config
current-context: webhook
contexts: [{name: webhook, context: {cluster: webhook}}]
clusters: [{name: webhook, cluster: {server: %q}}]
`

// StartKubernetes starts the server, and returns when it is ready.
func StartKubernetes(t testing.TB) *Kubernetes {
	t.Helper()
	k := &Kubernetes{Address: FreeAddress(t)}
	certificate, key := k.makeCertificate(t)
	webhook := httptest.NewServer(http.HandlerFunc(k.reviewToken))
	t.Cleanup(webhook.Close)

	_, port, _ := net.SplitHostPort(k.Address)
	Start(t, k.Address, onlyPath(), "kube-apiserver",
		"--etcd-servers", startEtcd(t),
		"--secure-port", port,
		"--bind-address", "127.0.0.1",
		"--advertise-address", "127.0.0.1",
		"--endpoint-reconciler-type", "none",
		"--service-cluster-ip-range", "10.0.0.0/24",
		"--tls-cert-file", certificate,
		"--tls-private-key-file", key,
		"--authorization-mode", "RBAC",
		"--service-account-issuer", "https://127.0.0.1",
		"--service-account-key-file", certificate,
		"--service-account-signing-key-file", key,
		"--token-auth-file", writeFile(t, []byte(adminToken+",admin,admin,system:masters\n")),
		"--authentication-token-webhook-version", "v1",
		"--authentication-token-webhook-cache-ttl", "0s",
		"--authentication-token-webhook-config-file", writeFile(t, fmt.Appendf(nil, webhookConfig, webhook.URL)),
	)
	require.NoError(t, retry.For(t.Context(), time.Minute, func() error {
		for _, path := range []string{"/readyz", "/api/v1/namespaces/kube-system"} {
			if k.status(t, http.MethodGet, path) != http.StatusOK {
				return retry.Againf("kube-apiserver is not ready")
			}
		}
		return nil
	}))
	return k
}

// makeCertificate has k trust a new certificate, and returns the paths of that and of its key.
func (k *Kubernetes) makeCertificate(t testing.TB) (certificateFile, keyFile string) {
	certificate, authority, err := sandbox.SelfSigned(net.IPv4(127, 0, 0, 1))
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	require.NoError(t, err)

	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(authority)
	k.Authority = authority
	k.transport = &http.Transport{
		TLSClientConfig:     &tls.Config{RootCAs: trusted, MinVersion: tls.VersionTLS12},
		MaxIdleConnsPerHost: 64,
	}
	return writeFile(t, authority), writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
}

// startEtcd returns the URL for clients.
func startEtcd(t testing.TB) string {
	address := FreeAddress(t)
	clients := "http://" + address
	peers := "http://" + FreeAddress(t)
	Start(t, address, onlyPath(), "etcd",
		"--data-dir", filepath.Join(t.TempDir(), "etcd"),
		"--unsafe-no-fsync",
		"--listen-client-urls", clients,
		"--advertise-client-urls", clients,
		"--listen-peer-urls", peers,
		"--initial-advertise-peer-urls", peers,
		"--initial-cluster", "default="+peers,
	)
	return clients
}

func onlyPath() []string { return []string{"PATH=" + os.Getenv("PATH")} }

func writeFile(t testing.TB, content []byte) (path string) {
	path = filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

// status is that of the administrator's request, or 0 if the server does not answer.
func (k *Kubernetes) status(t testing.TB, method, path string) int {
	request, err := http.NewRequestWithContext(t.Context(), method, path, nil)
	require.NoError(t, err)
	response, err := k.RoundTrip(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

// RoundTrip sends a request to the server, as its administrator if it has no token.
func (k *Kubernetes) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL.Scheme = "https"
	r.URL.Host = k.Address
	r.Host = ""
	if r.Header.Get("Authorization") == "" {
		r.Header.Set("Authorization", "Bearer "+adminToken)
	} else { // the server remembers a token for ten seconds, and tests change who is who sooner
		r.Header.Set("Authorization", fmt.Sprint(r.Header.Get("Authorization"), "~", k.serial.Add(1)))
	}
	r.Header.Del("Accept-Encoding")
	return k.transport.RoundTrip(r)
}

// Back empties the server, and makes it the API of a sandbox cluster.
func (k *Kubernetes) Back(t testing.TB, account *sandbox.Account, region, name string) {
	t.Helper()
	const (
		configMaps = "/api/v1/namespaces/kube-system/configmaps/"
		rbac       = "/apis/rbac.authorization.k8s.io/v1/namespaces/kube-system/"
	)
	for _, path := range []string{
		configMaps + awsauth.Name,
		configMaps + awsauth.LastHandledName,
		configMaps + awsauth.BackupName,
		rbac + "roles/stackhand",
		rbac + "rolebindings/stackhand",
	} {
		require.Contains(t, []int{http.StatusOK, http.StatusNotFound}, k.status(t, http.MethodDelete, path))
	}
	authenticate := func(token string) (sandbox.Identity, bool) { return account.Authenticate(region, name, token) }
	k.authenticate.Store(&authenticate)
	account.EditCluster(region, name, func(c *sandbox.Cluster) { c.Backend = k })
}

func (k *Kubernetes) reviewToken(w http.ResponseWriter, r *http.Request) {
	var review struct{ Spec struct{ Token string } }
	_ = json.NewDecoder(r.Body).Decode(&review) // an unreadable token belongs to nobody
	token, _, _ := strings.Cut(review.Spec.Token, "~")
	who, known := (*k.authenticate.Load())(token)
	if who.Admin { // EKS's access policies have an authorizer of their own, which this stands in for
		who.Groups = append(who.Groups, awsauth.Masters)
	}
	groups, _ := json.Marshal(who.Groups)
	w.Header().Set("Content-Type", "application/json")
	status := fmt.Sprintf(`{"authenticated":%t,"user":{"username":%q,"groups":%s}}`, known, who.Username, groups)
	_, _ = fmt.Fprintf(w, `{"apiVersion":"authentication.k8s.io/v1","kind":"TokenReview","status":%s}`, status)
}
