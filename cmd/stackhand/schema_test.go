package main

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/schema"
)

func TestSchemaPrintsOneJSONDocument(t *testing.T) {
	output := stackhand(t, exitOK, "schema")
	var printed schema.Schema
	require.NoError(t, json.Unmarshal([]byte(output), &printed))
	assert.Equal(t, "http://json-schema.org/draft-07/schema#", printed.Dialect)
	assert.Contains(t, printed.Definitions["IamRole"].Required, "RoleName")

	assert.Equal(t, output, stackhand(t, exitOK, "schema", "--output", "json"))
	assert.NotEqual(t, output, stackhand(t, exitOK, "schema", "--no-tags"))
	assert.Contains(t, stackhand(t, exitError, "schema", "template.yaml"), "usage: stackhand schema")
}
