package plan

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRevert(t *testing.T) {
	for name, c := range map[string]struct {
		edits         string // each a value before and a value after
		present, want string
		changedSince  bool
	}{
		"not logged":                   {present: "x", want: "x"},
		"made":                         {edits: "ab", present: "b", want: "a"},
		"never made":                   {edits: "ab", present: "a", want: "a"},
		"changed since":                {edits: "ab", present: "x", want: "x", changedSince: true},
		"two in a row":                 {edits: "ab bc", present: "c", want: "a"},
		"the second never made":        {edits: "ab bc", present: "b", want: "a"},
		"someone else came in between": {edits: "ab xc", present: "c", want: "x"},
		"made again":                   {edits: "ab ab", present: "b", want: "a"},
	} {
		var log UndoLog
		for edit := range strings.FieldsSeq(c.edits) {
			log.Note("key", edit[:1], edit[1:])
		}
		value, changedSince := Revert(log, "key", c.present, strings.EqualFold)
		assert.Equal(t, c.want, value, name)
		assert.Equal(t, c.changedSince, changedSince, name)
	}
}

func TestRevertLeavesAValueWhoseEditCannotBeRead(t *testing.T) {
	var log UndoLog
	log.Note("key", 1, 2)
	value, changedSince := Revert(log, "key", "2", strings.EqualFold)
	assert.Equal(t, "2", value)
	assert.True(t, changedSince)
}

func TestTheLogLeavesOutRetriesAndWhatStaysTheSame(t *testing.T) {
	var log UndoLog
	log.Note("tag/team", "a", "b")
	log.Note("tag/team", "a", "b")
	log.Note("tag/tier", "a", "a")
	log.Note("trust", "a", "b")
	assert.Equal(t, []string{"team"}, log.Keys("tag/"))
	assert.Len(t, log["tag/team"], 1)
}
