package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/terminal"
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
	c.result(struct{ Error string }{Error: message})
	_, _ = fmt.Fprintln(c.err, "stackhand:", message)
}

// style is the parameter of a terminal's escape sequence.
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

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func (c *console) showNotes(notes []string) {
	for _, note := range notes {
		c.printf("%s\n", c.paint(faint, "note: "+terminal.Plain(note)))
	}
}

func orNone(value string) string {
	return cmp.Or(value, "(none)")
}
