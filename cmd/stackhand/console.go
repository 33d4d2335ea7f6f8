package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/terminal"
)

// console is a command's input and output. Only this file touches out and err, and only through package terminal.
type console struct {
	in       io.Reader
	out, err io.Writer
	format   string
}

func (c *console) json() bool { return c.format == "json" }

// printf writes text for people. Under --output json it writes nothing. Only the format can end a line.
func (c *console) printf(format string, args ...any) {
	if !c.json() {
		_ = terminal.Fprintf(c.out, format, args...)
	}
}

// errorf is printf for standard error, whatever the output's format.
func (c *console) errorf(format string, args ...any) {
	_ = terminal.Fprintf(c.err, format, args...)
}

// document writes text of many lines, such as Markdown or CSV, whose maker has escaped the line ends in its values.
func (c *console) document(text string) error {
	return terminal.Write(c.out, terminal.Text, text)
}

// log takes the functions' logs, which are lines of JSON.
func (c *console) log() io.Writer {
	return terminal.Writer{To: c.err, Form: terminal.JSON}
}

// onStandardError is a console whose text goes to standard error.
func (c *console) onStandardError() *console {
	return &console{out: c.err, err: c.err}
}

// takeOutputOf has the flag parser's help and warnings go the same way as everything else.
func (c *console) takeOutputOf(root *cobra.Command) {
	root.SetOut(terminal.Writer{To: c.out, Form: terminal.Text})
	root.SetErr(terminal.Writer{To: c.err, Form: terminal.Text})
}

// showsProgress reports whether a line of standard error can be written over.
func (c *console) showsProgress() bool { return isTerminal(c.err) }

// result writes the command's one JSON document, under --output json.
func (c *console) result(v any) {
	if c.json() {
		c.encode(v)
	}
}

func (c *console) encode(v any) {
	encoder := json.NewEncoder(terminal.Writer{To: c.out, Form: terminal.JSON})
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v)
}

func (c *console) fatal(err error) {
	message := withSuggestionsInLine(awserr.Explain(err))
	c.result(struct{ Error string }{Error: message})
	c.errorf("stackhand: %s\n", message)
}

// withSuggestionsInLine rewords the flag parser's one error of several lines, that for a misspelt command.
func withSuggestionsInLine(message string) string {
	problem, suggestions, found := strings.Cut(message, "\n\nDid you mean this?\n")
	if !found {
		return message
	}
	return problem + "; did you mean " + strings.Join(strings.Fields(suggestions), " or ") + "?"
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
	return terminal.Paint(string(s), text)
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
