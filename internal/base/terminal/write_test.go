package terminal_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/base/terminal"
)

func TestOnlyTheFormatEndsALineAndOnlyMarksDriveTheTerminal(t *testing.T) {
	var out strings.Builder
	require.NoError(t, terminal.Fprintf(&out, "%s%-*s|%v|%s\n",
		terminal.ClearLine(), 4, "é", errors.New("a\nb\r"), terminal.Paint("31", "\x1b[32m\u202e")))
	assert.Equal(t, "\x1b[G\x1b[Ké   |a\\nb\\r|\x1b[31m\\x1b[32m\\u202e\x1b[0m\n", out.String())
}

func TestJSONKeepsItsValue(t *testing.T) {
	const text = "\x1b\n\x7f\u009b\u202e\U000e0041"
	var out strings.Builder
	require.NoError(t, json.NewEncoder(terminal.Writer{To: &out, Form: terminal.JSON}).Encode(text))
	assert.Equal(t, `"\u001b\n\u007f\u009b\u202e\udb40\udc41"`+"\n", out.String())

	var decoded string
	require.NoError(t, json.Unmarshal([]byte(out.String()), &decoded))
	assert.Equal(t, text, decoded)
}
