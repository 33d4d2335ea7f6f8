package awsenv

import (
	"context"
	"net"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAHandshakeWithASilentServerTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := net.Pipe()
		defer server.Close()
		transport := NewHTTPClient().Transport.(*http.Transport)
		transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return client, nil }
		tryBundleFirst(transport)

		start := time.Now()
		_, err := transport.DialTLSContext(t.Context(), "tcp", "127.0.0.1:443")
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		assert.Equal(t, transport.TLSHandshakeTimeout, time.Since(start))
	})
}
