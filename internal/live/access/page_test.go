package access_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/live/access"
)

func writtenPage(t *testing.T, report access.Report) string {
	var out strings.Builder
	require.NoError(t, access.WritePage(&out, report))
	return out.String()
}

// matrixOfPage gives the text of each line of the matrix, with a bar before each cell.
func matrixOfPage(t *testing.T, page string) []string {
	body := regexp.MustCompile(`(?s)<tbody>(.*?)</tbody>`).FindStringSubmatch(page)
	require.NotNil(t, body)
	var lines []string
	for _, line := range strings.Split(body[1], "<tr>")[1:] {
		line = strings.ReplaceAll(line, "<td", "|<td")
		line = regexp.MustCompile(`<[^>]*>`).ReplaceAllString(line, " ")
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

func TestThePageTellsUnknownFromNoAccessWithoutColour(t *testing.T) {
	page := writtenPage(t, reportOfEveryKind())

	assert.Equal(t, []string{
		"admin in 1 zoe 111122223333 user/ | | | A | ?",
		"app 111122223333 role/teams/ | ● | | | ?",
		"dead gone 111122223333 role/ | | | ✕ | ?",
	}, matrixOfPage(t, page))
	assert.Contains(t, page, "This report is incomplete")
	assert.Contains(t, page, "<b>private</b> 111122223333 us-east-1: timed out")
	assert.Contains(t, page, "RBAC bindings were not read in old.")
	assert.Contains(t, page, "Clusters read <b>3 of 4</b>")
	assert.Contains(t, page, "Administrators <b>1</b>")
	assert.Contains(t, page, "Let in outside Stackhand <b>2</b>")
}

func TestACellShowsADeadRowBesideTheOneInForce(t *testing.T) {
	report := reportOfEveryKind()
	report.Rows[2].Principal = report.Rows[1].Principal

	assert.Contains(t, matrixOfPage(t, writtenPage(t, report)), "admin in 1 zoe 111122223333 user/ | | | A ✕ | ?")
}

func TestAPageOfNothingThatCouldBeReadSaysSo(t *testing.T) {
	place := access.Location{Account: "111122223333", Region: "us-east-1"}
	page := writtenPage(t, access.Report{
		Clusters: []access.Cluster{{Location: place, Error: "denied"}},
		Rows:     []access.Row{{Location: place, Error: "denied"}},
	})

	assert.Empty(t, matrixOfPage(t, page))
	assert.Contains(t, page, "<b>(clusters not listed)</b> 111122223333 us-east-1: denied")
	assert.Contains(t, page, `<p id="nobody">No principal was found in what could be read.</p>`)
}

func TestEveryFieldStaysTextInThePage(t *testing.T) {
	const text = "\"><script>\u202e"
	list := []string{text}
	read := access.Location{Account: text, Region: text, Cluster: text}
	row := access.Row{
		Location:      read,
		Principal:     "arn:aws:iam::" + text + ":role/" + text + "/" + text,
		Username:      text,
		Groups:        list,
		Policies:      []access.Policy{{Name: text, Namespaces: list}},
		Roles:         []access.Role{{Kind: text, Name: text, Namespace: text, Binding: text, Subject: text}},
		UnboundGroups: list,
		Owners:        list,
		DeadReason:    text,
	}
	page := writtenPage(t, access.Report{
		Principal: text,
		Clusters:  []access.Cluster{{Location: read, Mode: text, Notes: list}, {Error: text}},
		Rows:      []access.Row{row},
	})

	assert.Equal(t, 1, strings.Count(page, "<script>"), "only the page's own")
	assert.NotContains(t, page, "\u202e")
	assert.Contains(t, page, `<td>&#34;&gt;&lt;script&gt;\u202e</td>`)
}
