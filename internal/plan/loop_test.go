package plan

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/base/retry"
)

// counter is a Reconciler whose facts are a number, and whose actions set it.
type counter struct {
	value, reads int
	plan         func(value int) Plan[int]
	applyErr     error
	finishedWith error
}

func (c *counter) Read(context.Context) (int, error) {
	c.reads++
	return c.value, nil
}

func (c *counter) Plan(value int) Plan[int] { return c.plan(value) }

func (c *counter) Apply(_ context.Context, value int) error {
	if c.applyErr == nil {
		c.value = value
	}
	return c.applyErr
}

func (c *counter) Finish(_ context.Context, err error) (Result, error) {
	c.finishedWith = err
	return Result{ID: strconv.Itoa(c.value)}, err
}

func setTo(value int, readAgain string) Step[int] {
	return Step[int]{Action: value, Changes: Compare("counter", "value", "", strconv.Itoa(value)), ReadAgain: readAgain}
}

func countToThree(value int) Plan[int] {
	var p Plan[int]
	for next := value + 1; next <= 3; next++ {
		p.Add(setTo(next, "counting"))
	}
	p.Warnf("careful")
	return p
}

// timed runs a job on the simulated clock, with an hour to finish in.
func timed(t *testing.T, c *counter) (done Summary, took time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		start := time.Now()
		_, err := NewJob(c).Run(WithObserver(ctx, func(s Summary) { done = s }))
		took = time.Since(start)
		assert.Equal(t, done.Err, err)
		assert.Equal(t, done.Err, c.finishedWith)
	})
	return done, took
}

func TestRunDoesWhatThePreviewSaid(t *testing.T) {
	c := &counter{plan: countToThree}
	preview := NewJob(c).Preview(t.Context())
	assert.Zero(t, c.value)
	assert.Equal(t, ErrPreview, c.finishedWith)

	done, _ := timed(t, c)
	assert.Equal(t, preview, done)
	assert.Equal(t, 3, c.value)
	assert.Equal(t, 1+4, c.reads, "the preview, and a round for each step and for the empty plan")
}

func TestStepsThatAskForNoReadTakeOneRound(t *testing.T) {
	c := &counter{plan: func(int) Plan[int] { return Plan[int]{Steps: []Step[int]{setTo(1, ""), setTo(2, "")}} }}
	done, took := timed(t, c)
	require.NoError(t, done.Err)
	assert.Equal(t, 2, c.value)
	assert.Equal(t, 1, c.reads)
	assert.Zero(t, took)
}

func TestARefusalWaitsOutTheLag(t *testing.T) {
	missing := errors.New("it is missing")
	done, took := timed(t, &counter{plan: func(int) Plan[int] { return RefuseAfter[int](time.Minute, missing) }})
	assert.Equal(t, missing, done.Err)
	assert.InDelta(t, time.Minute, took, float64(2*time.Second))
}

func TestAWaitWithNoLimitEndsAtTheDeadlineAndSaysWhatFor(t *testing.T) {
	done, _ := timed(t, &counter{plan: func(int) (p Plan[int]) {
		p.Wait(NoLimit, "waiting for the stack")
		p.Add(setTo(1, ""))
		p.Warnf("from a plan that was never acted on")
		return p
	}})
	require.EqualError(t, done.Err, "waiting for the stack: context deadline exceeded")
	assert.Empty(t, done.Changes)
	assert.Empty(t, done.Warnings)
}

func TestAConflictIsRetriedUpToItsLimit(t *testing.T) {
	done, took := timed(t, &counter{plan: countToThree, applyErr: retry.Againf("others keep changing it")})
	require.EqualError(t, done.Err, "others keep changing it")
	assert.False(t, retry.IsAgain(done.Err))
	assert.InDelta(t, conflictLimit, took, float64(2*time.Second))
}

func TestAStepThatListsNoChangeIsNotApplied(t *testing.T) {
	c := &counter{plan: func(int) Plan[int] { return Plan[int]{Steps: []Step[int]{{Action: 1}}} }}
	done, _ := timed(t, c)
	require.ErrorContains(t, done.Err, "lists no change")
	assert.Zero(t, c.value)
}
