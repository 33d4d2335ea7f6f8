package shared

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
)

// The expected values in this file are in users' accounts. They must never change.

func fullSpec() Spec {
	return Spec{
		Name:        "ci",
		Path:        "/team/",
		Description: "Builds",
		Tags:        iamapi.Tags{"Team": "a"},
		Policy:      allowing("s3:GetObject"),
		Trust:       trusting("ec2"),
		PolicyARNs:  []string{readOnly},
		Session:     7200,
		Boundary:    audit,
	}
}

func TestFingerprintsAreThoseOfTheFirstRelease(t *testing.T) {
	assert.Equal(t, "3LQw-vPT", policySpec("s3:GetObject").Fingerprint("aws"))
	assert.Equal(t, "y8RnpVTQ", roleSpec("ec2").Fingerprint("aws"))
	assert.Equal(t, "qXZWEAl7", fullSpec().Fingerprint("aws"))
}

func TestLaterPropertyCountsOnlyWhenItIsSet(t *testing.T) {
	a := roleSpec("ec2").aspects("aws")
	for _, unset := range [][]string{nil, {}} {
		a["Later"] = unset
		assert.Equal(t, "y8RnpVTQ", a.fingerprint())
	}
	a["Later"] = []string{"true"}
	assert.NotEqual(t, "y8RnpVTQ", a.fingerprint())
}

func TestUndoRecordIsThatOfTheFirstRelease(t *testing.T) {
	const released = `{"Format":1,"Spec":{"Name":"ci","Path":"/team/","Description":"Builds","Tags":{"Team":"a"},` +
		`"Policy":{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:GetObject","Resource":"*"}]},` +
		`"Trust":{"Version":"2012-10-17","Statement":[{"Effect":"Allow",` +
		`"Principal":{"Service":"ec2.amazonaws.com"},"Action":"sts:AssumeRole"}]},` +
		`"PolicyARNs":["arn:aws:iam::aws:policy/ReadOnlyAccess"],"Session":7200,` +
		`"Boundary":"arn:aws:iam::aws:policy/SecurityAudit"},"Rivals":["stackhand:owner:a-b"]}`
	record := undoRecord{Format: 1, Spec: storedSpec(fullSpec()), Rivals: []string{"stackhand:owner:a-b"}}

	written, err := json.Marshal(record)
	require.NoError(t, err)
	assert.Equal(t, released, string(written))

	var read undoRecord
	require.NoError(t, json.Unmarshal([]byte(released), &read))
	assert.Equal(t, record, read)
}

func TestTagsKeepFieldsOfLaterFormats(t *testing.T) {
	assert.Equal(t, "v=2 new=x state=held", stored.Set("v=2 state=leaving at=5 new=x", "state", "held", "at", ""))
}
