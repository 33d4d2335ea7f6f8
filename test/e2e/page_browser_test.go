//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/live/access"
)

// browser is a tab of headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context

	mu sync.Mutex
	// requests are the URLs that the tab asked for, and errors what its console would show in red.
	requests, errors []string
}

func newBrowser(t *testing.T) *browser {
	chromium, err := exec.LookPath("chromium")
	require.NoError(t, err)
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(chromium),
		chromedp.StartTimeout(2*time.Minute),
		chromedp.DisableGPU,
		// Chromium does not start as root with its sandbox on.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		// Nothing of Chromium's own reaches the network.
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"),
	)
	// Not t.Context, which ends before the browser can be closed in good order.
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, stopChromium := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stopChromium)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)

	b := &browser{t: t, ctx: ctx}
	b.do(chromedp.EmulateViewport(1600, 1000))
	require.NoError(t, chromedp.Listen(ctx, b.record))
	return b
}

func (b *browser) record(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, e.Request.URL)
	case *runtime.EventExceptionThrown:
		b.errors = append(b.errors, fmt.Sprint(e.ExceptionDetails.Text, e.ExceptionDetails.Exception))
	case *log.EventEntryAdded:
		if e.Entry.Level == "error" {
			b.errors = append(b.errors, e.Entry.Text)
		}
	}
}

func (b *browser) recorded() (requests, errors []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.requests), slices.Clone(b.errors)
}

// open writes the report's page to a file, loads it, and returns its URL.
func (b *browser) open(report access.Report) string {
	var page bytes.Buffer
	require.NoError(b.t, access.WritePage(&page, report))
	address := url.URL{Scheme: "file", Path: filepath.Join(b.t.TempDir(), "access.html")}
	require.NoError(b.t, os.WriteFile(address.Path, page.Bytes(), 0o600))
	b.do(chromedp.Navigate(address.String()))
	return address.String()
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// devTools is the step that sends one command of the DevTools protocol.
func devTools[P any](command cdp.Command[P, cdp.Empty], parameters P) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, command, parameters)
		return err
	})
}

// visible gives the text of each element that a selector finds and that is drawn, with spaces evened out.
func (b *browser) visible(selector string) []string {
	b.t.Helper()
	texts, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]string](fmt.Sprintf(`
		[...document.querySelectorAll(%q)]
			.filter((element) => element.checkVisibility())
			.map((element) => element.innerText.replace(/\s+/g, " ").trim())`, selector)))
	require.NoError(b.t, err)
	return texts
}

// saveScreenshot is for whoever changes the page's looks.
func (b *browser) saveScreenshot(path string) {
	image, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	require.NoError(b.t, err)
	require.NoError(b.t, os.WriteFile(path, image, 0o600))
}
