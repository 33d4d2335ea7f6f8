package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStatementsThatDoTwoThingsAreFound(t *testing.T) {
	for statement, advice := range map[string]string{
		"if err := f(); err != nil {}": "",
		"a, err := f()":                "",
		"if err = f(); err != nil {}":  "x.go:2:12: move the assignment out of the if's header",
		"if n++; n > 1 {}":             "x.go:2:12: move the assignment out of the if's header",
		"switch n := f(); {}":          "x.go:2:12: move the statement out of the switch's header",
		"a, b := 1, 2":                 "x.go:2:12: give each assignment a line of its own",
	} {
		findings, err := checkFile("x.go", []byte("package x\nfunc g() { "+statement+" }"))
		require.NoError(t, err)
		assert.Equal(t, advice, strings.Join(findings, "\n"), statement)
	}
}
