package terminal

import (
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode/utf16"
)

// Form is the kind of text that is written. It decides how a hidden character is spelt.
type Form int

const (
	// Text keeps its line ends and tabs, and has Go's escapes for the rest.
	Text Form = iota
	// JSON has JSON's escapes, which leave the document's value as it was.
	JSON
)

// mark stands for an escape character of the command's own until Write. It is random, so no user's text can hold it.
var mark = sync.OnceValue(rand.Text)

// Paint marks text for Write to colour. The style is the parameter of the escape sequence, such as 31 for red.
func Paint(style, text string) string {
	return mark() + "[" + style + "m" + text + mark() + "[0m"
}

// ClearLine is a mark for Write to empty the line, and go back to its start.
func ClearLine() string {
	return mark() + "[G" + mark() + "[K"
}

// Write is the one way to the terminal. Nothing that passes through it can drive the terminal or be
// invisible, apart from the marks of Paint and ClearLine.
func Write(w io.Writer, form Form, text string) error {
	var b strings.Builder
	for _, r := range text {
		switch {
		case r == '\n', r == '\t', !isHidden(r):
			b.WriteRune(r)
		case form == JSON:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&b, `\u%04x`, unit)
			}
		default:
			b.WriteString(escape(r))
		}
	}
	_, err := io.WriteString(w, strings.ReplaceAll(b.String(), mark(), "\x1b"))
	return err
}

// Fprintf is Write for formatted text. Only the format can end a line: each argument is made Plain.
func Fprintf(w io.Writer, format string, args ...any) error {
	plain := make([]any, len(args))
	for i, arg := range args {
		plain[i] = plainArgument{value: arg}
		if _, mayBeWidth := arg.(int); mayBeWidth {
			plain[i] = arg
		}
	}
	return Write(w, Text, fmt.Sprintf(format, plain...))
}

type plainArgument struct{ value any }

func (a plainArgument) Format(state fmt.State, verb rune) {
	_, _ = io.WriteString(state, Plain(fmt.Sprintf(fmt.FormatString(state, verb), a.value)))
}

// Writer is Write for code that takes an io.Writer. That code must not split a character between two writes.
type Writer struct {
	To   io.Writer
	Form Form
}

func (w Writer) Write(text []byte) (int, error) {
	if err := Write(w.To, w.Form, string(text)); err != nil {
		return 0, err
	}
	return len(text), nil
}
