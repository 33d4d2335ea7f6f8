package provider

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/record"
)

func TestDirection(t *testing.T) {
	const rolling = "UPDATE_ROLLBACK_IN_PROGRESS"
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	updated := &record.Record{
		Accepted: &record.Declaration{Digest: "B"},
		Last: &record.Attempt{
			RequestID: "1", At: noon, OldDigest: "A", Digest: "B", OldPhysicalID: "id", Succeeded: true,
		},
	}
	update := func(from, to string, after time.Duration) record.Event {
		request := record.Request{ID: "2", Received: noon.Add(after)}
		return record.Event{Request: request, Kind: plan.Update, OldDigest: from, Digest: to}
	}
	back := update("B", "A", 59*time.Minute)
	lateBack := update("B", "A", time.Hour)
	remove := record.Event{Kind: plan.Delete, Digest: "B", PhysicalID: "id"}

	for name, c := range map[string]struct {
		event  record.Event
		record *record.Record
		status string
		want   plan.Direction
	}{
		"a Create":                   {event: record.Event{Kind: plan.Create}, status: rolling, want: plan.Forward},
		"onwards":                    {event: update("B", "C", 0), record: updated, status: rolling, want: plan.Forward},
		"back, rolling back":         {event: lateBack, record: updated, status: rolling, want: plan.Backward},
		"back, updating":             {event: back, record: updated, status: "UPDATE_IN_PROGRESS", want: plan.Forward},
		"back, after a rollback":     {event: back, record: updated, status: "UPDATE_ROLLBACK_COMPLETE", want: plan.Forward},
		"back, within the hour":      {event: back, record: updated, want: plan.Backward},
		"back, after the hour":       {event: lateBack, record: updated, want: plan.Forward},
		"a Delete":                   {event: remove, record: updated, want: plan.Forward},
		"a stale record":             {event: update("X", "Y", 0), record: updated, want: plan.Undecided},
		"a new record":               {event: back, record: &record.Record{}, want: plan.Undecided},
		"no record":                  {event: back, want: plan.Undecided},
		"no record, rolling back":    {event: back, status: rolling, want: plan.Backward},
		"no record, a failed Create": {event: remove, status: "ROLLBACK_IN_PROGRESS", want: plan.Backward},
	} {
		assert.Equal(t, c.want, direction(c.event, c.record, c.status), name)
	}
}

func TestMayGoOn(t *testing.T) {
	unmade := func(risks ...plan.Risk) plan.Summary {
		return plan.Summary{Unmade: []plan.Change{plan.Secret("thing", "field", risks...)}}
	}
	for name, c := range map[string]struct {
		gaveAccess bool
		stopped    plan.Summary
		want       bool
	}{
		"no access was given":       {stopped: unmade(plan.Revokes), want: true},
		"it could not even read":    {gaveAccess: true},
		"access is still to go":     {gaveAccess: true, stopped: unmade(plan.Revokes)},
		"a role is still to go":     {gaveAccess: true, stopped: unmade(plan.Destroys)},
		"only giving back was left": {gaveAccess: true, stopped: unmade(plan.Widens), want: true},
	} {
		assert.Equal(t, c.want, mayGoOn(&record.Attempt{GaveAccess: c.gaveAccess}, c.stopped), name)
	}
}
