//go:build e2e

package e2e

import (
	"os"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
)

// Selectors of the page.
const (
	principalNames = "#matrix tbody th b"
	clusterNames   = "#columns span"
	detailValues   = "#detail dd"
	rowsInDetail   = "#rows tbody tr"
)

func TestThePageInChromium(t *testing.T) {
	b := newBrowser(t)
	// Otherwise the focus, which the keys move, depends on whether the window has it.
	b.do(devTools(emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true}))
	address := b.open(largeReport())

	assert.Len(t, b.visible(principalNames), 200)
	assert.Len(t, b.visible(clusterNames), 25)
	assert.Len(t, b.visible("#matrix td.unknown"), 200, "nobody's access to the unread cluster is known")
	screenshot := os.Getenv("SCREENSHOT")
	if screenshot != "" {
		b.do(chromedp.Click(chromedp.CSS("#matrix a")))
		b.saveScreenshot(screenshot)
	}

	for _, check := range []func(*testing.T, *browser){
		checkFindingByText,
		checkFilteringByKind,
		checkFilteringByCluster,
		checkTheKeys,
		checkThatUsernamesStayText,
		checkPrinting,
	} {
		b.do(chromedp.Click(chromedp.CSS("#clear")))
		assert.Equal(t, []string{"200 of 200 principals"}, b.visible("#count"))
		check(t, b)
	}

	requests, errors := b.recorded()
	assert.Equal(t, []string{address}, requests, "the page loads nothing")
	assert.Empty(t, errors)
}

func (b *browser) typeInto(selector, text string) {
	b.t.Helper()
	b.do(chromedp.Focus(chromedp.CSS(selector)), chromedp.KeyEvent(text))
}

func checkFindingByText(t *testing.T, b *browser) {
	b.typeInto("#find", "FRAUD-jobs -lead") // a namespace, and a part of a name
	assert.Equal(t, []string{"fraud-lead"}, b.visible(principalNames))
	assert.Equal(t, []string{"1 of 200 principals"}, b.visible("#count"))

	b.typeInto("#find", "x")
	assert.Empty(t, b.visible(principalNames))
	assert.Equal(t, []string{"No principal was found in what could be read."}, b.visible("#nobody"))
	assert.Len(t, b.visible("#unread li"), 1, "no filter hides the warning")
}

func checkFilteringByKind(t *testing.T, b *browser) {
	b.typeInto("#show", kb.ArrowDown)
	assert.ElementsMatch(t, []string{"data-oncall", "identity-oncall", "web-operator"}, b.visible(principalNames))

	b.typeInto("#show", kb.ArrowDown)
	assert.Equal(t, []string{"ads-legacy", "billing-legacy"}, b.visible(principalNames))

	b.typeInto("#show", kb.ArrowDown)
	assert.Len(t, b.visible(principalNames), 2*len(reportTeams), "no stack declares legacy roles or operators")

	b.typeInto("#show", kb.ArrowDown)
	assert.Equal(t, []string{"ads-viewer"}, b.visible(principalNames))
}

func checkFilteringByCluster(t *testing.T, b *browser) {
	inProdEdge := 0
	for _, row := range largeReport().Rows {
		if row.Cluster == "prod-edge" {
			inProdEdge++
		}
	}

	b.typeInto("#where", "prod")
	assert.Equal(t, []string{"prod-apps", "prod-batch", "prod-edge", unreadCluster, "prod-tools"}, b.visible(clusterNames))
	assert.Equal(t, []string{"111122223336 eu-west-1"}, b.visible("#places [colspan='5']"))

	b.typeInto("#where", "-e")
	assert.Equal(t, []string{"prod-edge"}, b.visible(clusterNames))
	assert.Len(t, b.visible(principalNames), inProdEdge)
	assert.Len(t, b.visible("#matrix td"), inProdEdge)
	assert.Equal(t, []string{"111122223336 eu-west-1"}, b.visible("#places .starts-place[colspan='1']"))
}

func checkTheKeys(t *testing.T, b *browser) {
	b.do(chromedp.KeyEvent("/tax-l"))
	assert.Equal(t, []string{"tax-lead", "tax-legacy"}, b.visible(principalNames))

	b.typeInto("#clear", kb.Tab)
	assert.Equal(t, []string{
		"arn:aws:iam::111122223333:role/teams/tax-lead",
		"dev-apps 111122223333 eu-west-1",
		"Access",
		"tax-lead:{{SessionName}}",
		"tax-readers",
		"AmazonEKSEditPolicy (namespaces tax, tax-jobs)",
		"ClusterRole view (group tax-readers) by binding readers",
		"access entry",
		"tax-access",
	}, b.visible(detailValues))

	b.do(chromedp.KeyEvent(kb.ArrowDown))
	assert.Subset(t, b.visible(detailValues), []string{"tax-legacy:{{SessionName}}", "dev-apps 111122223333 eu-west-1"})

	b.do(chromedp.KeyEvent(kb.ArrowRight))
	assert.Contains(t, b.visible(detailValues), "tax-legacy:{{SessionName}}")
	assert.NotContains(t, b.visible(detailValues), "dev-apps 111122223333 eu-west-1")

	b.do(chromedp.KeyEvent(kb.Escape))
	assert.Empty(t, b.visible(detailValues))
}

func checkThatUsernamesStayText(t *testing.T, b *browser) {
	for search, username := range map[string]string{"<script>": markupUsername, "=1+1": "=1+1"} {
		b.do(chromedp.Click(chromedp.CSS("#clear")))
		b.typeInto("#find", search)
		assert.Len(t, b.visible(principalNames), 1)

		b.do(chromedp.Click(chromedp.CSS(`#matrix [tabindex="0"]`)))
		assert.Contains(t, b.visible(detailValues), username)
	}
}

func checkPrinting(t *testing.T, b *browser) {
	b.typeInto("#find", "web- dev-apps")
	assert.Empty(t, b.visible(rowsInDetail))

	b.do(devTools(emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Media: "print"}))
	assert.Len(t, b.visible(rowsInDetail), len(reportJobs), "paper has the details of what the filter found")
}

func TestThePageWithoutScript(t *testing.T) {
	b := newBrowser(t)
	b.do(devTools(emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true}))
	report := largeReport()
	b.open(report)

	assert.Empty(t, b.visible("#filters"))
	assert.Len(t, b.visible(principalNames), 200)
	assert.Len(t, b.visible(rowsInDetail), len(report.Rows)-1, "all but the unread cluster's row")
}
