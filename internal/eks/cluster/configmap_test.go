package cluster

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAConfigMapKeepsWhatItHasNoFieldFor(t *testing.T) {
	var m ConfigMap
	require.NoError(t, json.Unmarshal([]byte(`{
		"apiVersion": "v1", "kind": "ConfigMap", "immutable": false,
		"metadata": {"name": "aws-auth", "labels": {"app": "eks"}, "annotations": {"gone": "soon"}},
		"data": {"changed": "before", "removed": "x"}
	}`), &m))

	m.Data = map[string]string{"changed": "after"}
	m.Metadata.Annotations = nil
	encoded, err := json.Marshal(m)
	require.NoError(t, err)
	assert.JSONEq(t, `{
		"apiVersion": "v1", "kind": "ConfigMap", "immutable": false,
		"metadata": {"name": "aws-auth", "labels": {"app": "eks"}},
		"data": {"changed": "after"}
	}`, string(encoded))
}
