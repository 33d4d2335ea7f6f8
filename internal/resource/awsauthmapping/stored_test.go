package awsauthmapping_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// asJSON is a value as it would be sent, with the members that its type has no field for.
func asJSON(value any) map[string]any {
	var object map[string]any
	scenario.Must(0, json.Unmarshal(scenario.Must(json.Marshal(value)), &object))
	return object
}

// member follows names and indexes down to an object.
func member(value any, path ...any) map[string]any {
	for _, step := range path {
		if index, isIndex := step.(int); isIndex {
			value = value.([]any)[index]
		} else {
			value = value.(map[string]any)[step.(string)]
		}
	}
	return value.(map[string]any)
}

func withLabels(m cluster.ConfigMap, labels map[string]string) cluster.ConfigMap {
	object := asJSON(m)
	member(object, "metadata")["labels"] = labels
	var labelled cluster.ConfigMap
	scenario.Must(0, json.Unmarshal(scenario.Must(json.Marshal(object)), &labelled))
	return labelled
}

func storedLedger(c *scenario.Cluster, packed string) map[string]any {
	var ledger map[string]any
	require.NoError(c.T, stored.Unpack(packed, &ledger))
	return ledger
}

func TestWhatALaterReleaseStoredIsKept(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		key := c.Expand("A:role/dev")
		a := c.Resource(kind, "a/Team")
		b := c.Resource(kind, "b/Team")
		a.Create(dev(c, "view")).Succeeds()
		b.Create(dev(c, "view")).Succeeds()

		object := c.ConfigMap(awsauth.Name)
		ledger := storedLedger(c, object.Metadata.Annotations[awsauth.LedgerAnnotation])
		ledger["format"] = 2
		ledger["serial"] = 3
		ledger["later"] = "ledger"
		member(ledger, "holdings", key)["later"] = "holding"
		member(ledger, "holdings", key, "claims", 0)["later"] = "claim of a"
		member(ledger, "holdings", key, "claims", 1)["later"] = "claim of b"
		object.Metadata.Annotations[awsauth.LedgerAnnotation] = stored.Pack(ledger)
		scenario.Must(c.API.Save(c.T.Context(), object))

		// The claims have one logical id. That of a changes, and moves behind that of b.
		a.Update(dev(c, "edit", "Adopt: true")).Succeeds()
		c.Resource(kind, "c/Team").Create(dev(c, "edit")).Succeeds()

		for _, packed := range []string{
			c.ConfigMap(awsauth.Name).Metadata.Annotations[awsauth.LedgerAnnotation],
			c.ConfigMap(awsauth.LastHandledName).Data["owners"],
		} {
			after := storedLedger(c, packed)
			assert.EqualValues(t, 2, after["format"])
			assert.Equal(t, "ledger", after["later"])
			assert.Equal(t, "holding", member(after, "holdings", key)["later"])
			assert.Equal(t, "claim of b", member(after, "holdings", key, "claims", 0)["later"])
			assert.Equal(t, "claim of a", member(after, "holdings", key, "claims", 1)["later"])
			assert.NotContains(t, member(after, "holdings", key, "claims", 2), "later")
		}
	})
}
