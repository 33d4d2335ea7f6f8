// Package terminal makes users' text safe to print.
package terminal

import (
	"strconv"
	"strings"
	"unicode"
)

// Plain escapes control characters and invisible ones, so that a user's text
// cannot pass for other lines, drive the terminal or hide a difference.
func Plain(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
