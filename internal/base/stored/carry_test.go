package stored_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/base/stored"
)

func TestCarry(t *testing.T) {
	for name, c := range map[string]struct{ raw, known, next, want string }{
		"nothing was read":    {next: `{"a":1}`, want: `{"a":1}`},
		"nothing is unknown":  {raw: `{"a":1}`, known: `{"a":1}`, next: `{"a":2}`, want: `{"a":2}`},
		"nothing has changed": {raw: `{"a":1,"x":0}`, known: `{"a":1}`, next: `{"a":1}`, want: `{"a":1,"x":0}`},
		"an unknown member stays, and a removed one goes": {
			raw: `{"a":{"b":1,"x":0},"c":1}`, known: `{"a":{"b":1},"c":1}`, next: `{"a":{"b":2}}`,
			want: `{"a":{"b":2,"x":0}}`,
		},
		"an unchanged item is found wherever it moves": {
			raw: `[{"a":1,"x":0}]`, known: `[{"a":1}]`, next: `[{"a":2},{"a":1}]`,
			want: `[{"a":2},{"a":1,"x":0}]`,
		},
		"a changed item is known by its id": {
			raw: `[{"id":"p","a":1,"x":0}]`, known: `[{"id":"p","a":1}]`, next: `[{"id":"q"},{"id":"p","a":2}]`,
			want: `[{"id":"q"},{"id":"p","a":2,"x":0}]`,
		},
		"the owner counts before the id": {
			raw:   `[{"owner":"p","id":"same","x":0}]`,
			known: `[{"owner":"p","id":"same"}]`,
			next:  `[{"owner":"q","id":"same"},{"owner":"p","id":"other"}]`,
			want:  `[{"owner":"q","id":"same"},{"owner":"p","id":"other","x":0}]`,
		},
		"a value of another kind is replaced": {raw: `{"x":0}`, known: `{}`, next: `null`, want: `null`},
	} {
		t.Run(name, func(t *testing.T) {
			assert.JSONEq(t, c.want, string(stored.Carry([]byte(c.raw), []byte(c.known), []byte(c.next))))
		})
	}
}

func TestOriginalPutsUnknownMembersBack(t *testing.T) {
	var value struct {
		Name string `json:"name"`
	}
	var original stored.Original
	raw := json.RawMessage(`{"name": "before", "later": [1]}`)
	require.NoError(t, original.Decode(raw, &value))
	clear(raw) // a decoder may use its buffer again

	value.Name = "after"
	encoded, err := original.Encode(value)
	require.NoError(t, err)
	assert.JSONEq(t, `{"name": "after", "later": [1]}`, string(encoded))
	assert.Error(t, original.Decode([]byte(`{"name": 1}`), &value))
}
