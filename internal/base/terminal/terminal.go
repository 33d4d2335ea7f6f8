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
		if isHidden(r) {
			b.WriteString(escape(r))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func isHidden(r rune) bool {
	if ' ' <= r && r <= '~' {
		return false
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

func escape(r rune) string {
	return strings.Trim(strconv.QuoteRuneToASCII(r), "'")
}
