package scenario

import (
	"encoding/json"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/record"
	"github.com/stackhand/stackhand/internal/resource/catalog"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
)

// RecordPath is the bucket/key of the resource's record.
func (r *Resource) RecordPath() string {
	function, _, _ := catalog.Serving(r.Type)
	bucket := rehearse.RecordBucket(r.Stack.Region)
	owner := ownership.Owner{StackID: r.Stack.ID, LogicalID: r.LogicalID}
	return bucket + "/" + record.NewStore(r.w.Admin, bucket, function.Name).Key(owner)
}

// RecordText is the resource's record as it is stored. There must be one.
func (r *Resource) RecordText() string {
	r.w.T.Helper()
	body, found := r.w.Object(r.RecordPath())
	require.True(r.w.T, found, "there is no record at %s", r.RecordPath())
	return string(body)
}

// Record is RecordText, decoded.
func (r *Resource) Record() record.Record {
	r.w.T.Helper()
	var stored record.Record
	require.NoError(r.w.T, json.Unmarshal([]byte(r.RecordText()), &stored))
	return stored
}

// Redeliver runs an event as a retry of Lambda's would, and returns the reply that it sent.
// CloudFormation is no longer listening, so the resource stays as it is.
func (r *Resource) Redeliver(e provider.Event) Reply {
	r.w.T.Helper()
	earlier := len(r.w.Replies(e.ResponseURL))
	require.NoError(r.w.T, r.w.Send(r.Stack.Region, e))
	r.w.Idle()
	replies := r.w.Replies(e.ResponseURL)
	require.Len(r.w.T, replies, earlier+1)
	return Reply{Reply: Must(rehearse.CheckReply(e, replies[earlier])), w: r.w}
}

// Warnings returns the lines that the functions log as warnings during do.
func (w *World) Warnings(do func()) []string {
	start := len(w.Logged())
	do()
	var warnings []string
	for line := range strings.Lines(w.Logged()[start:]) {
		if strings.Contains(line, `"level":"WARN"`) {
			warnings = append(warnings, line)
		}
	}
	return warnings
}
