package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/stackhand/stackhand/internal/base/awserr"

	"golang.org/x/term"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// console is a command's input and output.
type console struct {
	in       io.Reader
	out, err io.Writer
	format   string
}

func (c *console) json() bool { return c.format == "json" }

// printf writes text for people. Under --output json it writes nothing.
func (c *console) printf(format string, args ...any) {
	if !c.json() {
		_, _ = fmt.Fprintf(c.out, format, args...)
	}
}

// result writes the command's one JSON document, under --output json.
func (c *console) result(v any) {
	if c.json() {
		c.encode(v)
	}
}

func (c *console) encode(v any) {
	encoder := json.NewEncoder(c.out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v)
}

func (c *console) fatal(err error) {
	message := awserr.Explain(err)
	c.result(struct{ Error string }{message})
	_, _ = fmt.Fprintln(c.err, "stackhand:", message)
}

// verdict is the error for a command that has shown its findings.
func verdict(ok bool) error {
	if ok {
		return nil
	}
	return errFailed
}

type style string

const (
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func (c *console) paint(s style, text string) string {
	if s == "" || !isTerminal(c.out) || os.Getenv("NO_COLOR") != "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// plain escapes the control characters in a user's text, so that it cannot
// pass for other lines or drive the terminal.
func plain(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// largestFile is past the limit of every file that the commands read, even in UTF-16.
const largestFile = 8 << 20

// read returns a file, or standard input for "-", as UTF-8 whatever its byte-order mark says.
func (c *console) read(path string) ([]byte, error) {
	source := c.in
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	content, err := io.ReadAll(io.LimitReader(source, largestFile+1))
	if err == nil && len(content) > largestFile {
		err = fmt.Errorf("%s is larger than %d MiB", path, largestFile>>20)
	}
	if err != nil {
		return nil, err
	}
	content, _, err = transform.Bytes(textunicode.BOMOverride(transform.Nop), content)
	return content, err
}
