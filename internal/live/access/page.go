package access

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"

	"github.com/stackhand/stackhand/internal/base/terminal"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
)

// pageData is what page.html is filled with.
type pageData struct {
	matrix
	SecurityPolicy string
	Style          template.CSS
	Script         template.JS
}

// WritePage writes the report as one HTML file that loads nothing.
func WritePage(w io.Writer, report Report) error {
	// html/template keeps text from being markup. plain also shows the characters that are invisible.
	page, err := template.New("page").Funcs(template.FuncMap{"plain": terminal.Plain}).Parse(pageHTML)
	if err != nil {
		return err
	}
	data := pageData{
		matrix: newMatrix(report),
		SecurityPolicy: fmt.Sprintf("default-src 'none'; base-uri 'none'; form-action 'none'; style-src %s; script-src %s",
			hashSource(pageCSS), hashSource(pageJS)),
		Style:  template.CSS(pageCSS),
		Script: template.JS(pageJS),
	}
	buffered := bufio.NewWriter(w)
	if err := page.Execute(buffered, data); err != nil {
		return err
	}
	return buffered.Flush()
}

// hashSource is how a Content-Security-Policy allows one inline style or script.
func hashSource(source string) string {
	// A browser hashes the text after it has turned CRLF, which a checkout may have, into LF.
	sum := sha256.Sum256([]byte(strings.ReplaceAll(source, "\r\n", "\n")))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
