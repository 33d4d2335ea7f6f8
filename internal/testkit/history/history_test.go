package history_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/testkit/history"
)

// forgetsRetain is wrong: it expects a retained policy to be gone.
type forgetsRetain struct{ history.ManagedPolicy }

func (m forgetsRetain) Expect(l history.Ledger) history.Expected {
	return m.ManagedPolicy.Expect(l.Where(func(c *history.Claim) bool { return c.Standing != history.Retained }))
}

func TestFailingHistoriesShrinkToWhatIsNeeded(t *testing.T) {
	logs := history.Declaration{Target: "one", Value: "logs"}
	data := history.Declaration{Target: "two", Value: "data"}
	lost := history.Fault{Kind: history.Lost, RoundTrip: 3}
	long := history.History{Operations: []history.Operation{
		{Action: history.Deploy, Stack: "b", Declaration: data},
		{Action: history.Deploy, Stack: "a", Declaration: logs, Fault: lost},
		{Action: history.Repeat, Event: 2},
		{Action: history.Remove, Stack: "a", Retain: true},
		{Action: history.DeleteStack, Stack: "b"},
	}}
	require.Nil(t, history.Play(t, history.ManagedPolicy{}, long))
	failure := history.Play(t, forgetsRetain{}, long)
	require.NotNil(t, failure)

	short, failure := history.Shrink(t, forgetsRetain{}, long, failure)

	assert.Equal(t, history.NoStrayAccess, failure.Rule)
	assert.Equal(t, "1. deploy a one [logs]\n2. remove a; with Retain", short.String())
}

func TestHistoriesDependOnlyOnTheirSeed(t *testing.T) {
	vocabulary := history.ClusterAccess{}.Vocabulary()
	assert.Equal(t, history.Generate(vocabulary, 7), history.Generate(vocabulary, 7))
	assert.NotEqual(t, history.Generate(vocabulary, 7), history.Generate(vocabulary, 8))
}
