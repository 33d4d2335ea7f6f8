package core

import (
	"maps"
	"time"
)

// History keeps the recent states of an eventually consistent service. Writes
// act on the latest. Each read sees the state of some recent moment, so a later
// read may well see an earlier one.
//
// A state must not be changed in place once written: see With and Without.
type History[S any] struct {
	moments []moment[S] // oldest first
}

type moment[S any] struct {
	at    time.Time
	state S
}

// Latest returns the state that writes act on.
func (h *History[S]) Latest() S {
	if len(h.moments) == 0 {
		var empty S
		return empty
	}
	return h.moments[len(h.moments)-1].state
}

// Read returns a state that may be stale. It draws a random number, so adding
// or dropping a Read changes what every seed does afterwards.
func (h *History[S]) Read(req *Request) S {
	if req.Admin || req.Options.Lag == 0 {
		return h.Latest()
	}
	age := time.Duration(req.Random.Int64N(int64(req.Options.Lag)))
	asOf := req.Now.Add(-age)
	var state S
	for _, m := range h.moments {
		if !m.at.After(asOf) {
			state = m.state
		}
	}
	return state
}

// Write adds a state, and forgets those that no read can see any more.
func (h *History[S]) Write(req *Request, state S) {
	if req.Admin { // what a test sets up counts as having always been there
		h.moments = []moment[S]{{state: state}}
		return
	}
	oldestVisible := req.Now.Add(-req.Options.Lag)
	for len(h.moments) > 1 && h.moments[1].at.Before(oldestVisible) {
		h.moments = h.moments[1:]
	}
	h.moments = append(h.moments, moment[S]{at: req.Now, state: state})
}

// With returns a copy of m that has the key set.
func With[M ~map[string]V, V any](m M, key string, value V) M {
	changed := make(M, len(m)+1)
	maps.Copy(changed, m)
	changed[key] = value
	return changed
}

// Without returns a copy of m that lacks the keys.
func Without[M ~map[string]V, V any](m M, keys ...string) M {
	changed := maps.Clone(m)
	for _, key := range keys {
		delete(changed, key)
	}
	return changed
}
