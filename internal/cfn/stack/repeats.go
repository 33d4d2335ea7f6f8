package stack

import "time"

// maxRepeats is how often a deployment takes a step before it may conclude that the step leads nowhere.
const maxRepeats = 4

// repeats counts the steps of a deployment, so that no answer of CloudFormation can keep it going in a circle.
type repeats map[Step]repeat

type repeat struct {
	count int
	since time.Time
}

// note counts a step that is taken.
func (r repeats) note(step Step, now time.Time) {
	seen := r[step]
	if seen.count == 0 {
		seen.since = now
	}
	seen.count++
	r[step] = seen
}

// exhausted reports whether a step has been taken too often, and for longer than stale reads could explain.
func (r repeats) exhausted(step Step, now time.Time, lag time.Duration) bool {
	seen := r[step]
	return step != Wait && seen.count >= maxRepeats && now.Sub(seen.since) >= 2*lag
}
