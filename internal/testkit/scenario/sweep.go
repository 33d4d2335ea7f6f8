package scenario

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// Scenario sets a world up and returns the request to sweep, which must succeed.
type Scenario func(*World) provider.Event

// Sweep shows that each scenario's request converges. It runs the request once
// undisturbed. Then, in a new world for every call that the request made, it
// refuses that call, loses its answer, or kills the invocation there, and has
// the event delivered again. It also delivers the event twice at once. Each time
// every reply must be valid, and the last reply and the account must be as they
// were after the undisturbed run.
func Sweep(t *testing.T, scenarios map[string]Scenario) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(scenarios)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sweep(t, scenarios[name])
		})
	}
}

func sweepOptions(seed uint64) sandbox.Options {
	return sandbox.Options{Seed: seed, Latency: 20 * time.Millisecond, Registration: 50 * time.Millisecond, ClusterUpdate: 50 * time.Millisecond, StackOperation: 50 * time.Millisecond, RetryPause: time.Minute}
}

type outcome struct {
	reply provider.Reply
	state sandbox.State
}

func sweep(t *testing.T, scenario Scenario) {
	var clean outcome
	var calls []sandbox.Call
	Run(t, sweepOptions(0), func(w *World) {
		e := scenario(w)
		w.audited(w.Admin.Region, e, func() provider.Reply {
			calls = w.Calls(func() { clean = w.finish(e, 1) })
			return clean.reply
		})
		require.Equal(w.T, provider.Success, clean.reply.Status, clean.reply.Reason)
		again := w.Writes(func() { assert.Equal(w.T, clean, w.finish(e, 1)) })
		// Resending a client token is how a request finds its own registration.
		assert.Subset(w.T, []string{"cloudformation:RegisterType"}, again, "a repeat must write nothing")
	})

	counts := map[string]int{}
	for _, call := range calls {
		counts[call.Action]++
		nth := counts[call.Action]
		for kind, fault := range map[string]sandbox.Fault{"refused": {Refuse: sandbox.Denied(call)}, "lost": {Lose: true}, "killed": {Stop: true}} {
			t.Run(fmt.Sprintf("%s %d %s", call.Action, nth, kind), func(t *testing.T) {
				Run(t, sweepOptions(0), func(w *World) {
					w.audit.previews = false // the undisturbed run has checked the set-up
					e := scenario(w)
					w.On(call.Action, func(n int, _ sandbox.Call) sandbox.Fault {
						if n == nth {
							return fault
						}
						return sandbox.Fault{}
					})
					got := w.finish(e, 1) // after a kill, it is Lambda that delivers it again
					if fault.Refuse == nil {
						assert.Equal(w.T, clean.reply, got.reply, "a passing fault must not show in the reply")
					}
					if !fault.Stop {
						got = w.finish(e, 1)
					}
					assert.Equal(w.T, clean, got)
				})
			})
		}
	}

	t.Run("twice at once", func(t *testing.T) {
		Seeds(t, 3, func(t *testing.T, seed uint64) {
			opts := sweepOptions(seed)
			opts.Jitter, opts.Lag = 60*time.Millisecond, time.Duration(seed%3)*100*time.Millisecond
			Run(t, opts, func(w *World) {
				e := scenario(w)
				w.Settle()
				assert.Equal(w.T, clean, w.finish(e, 2))
				for _, body := range w.Replies(e.ResponseURL) {
					assert.Contains(w.T, string(body), `"Status":"SUCCESS"`)
				}
			})
		})
	})
}

// finish sends copies of an event, and waits until all that follows has ended.
func (w *World) finish(e provider.Event, copies int) (o outcome) {
	for range copies {
		require.NoError(w.T, w.Send(w.Admin.Region, e))
	}
	w.Idle()
	replies := w.Replies(e.ResponseURL)
	require.NotEmpty(w.T, replies, "no reply arrived")
	for _, body := range replies {
		var err error
		o.reply, err = rehearse.CheckReply(e, body)
		require.NoError(w.T, err)
	}
	o.state = w.State()
	forgetHistory(&o)
	return o
}

// forgetHistory drops what tells how the outcome came about and not what it is.
// A write that is resent after a lost answer leaves a second, identical policy
// version or journal entry, and AWS's ids depend on how many calls went before.
func forgetHistory(o *outcome) {
	for thing, traits := range o.state {
		if strings.HasPrefix(thing, "policy ") {
			delete(traits, "versions")
		}
		if strings.Contains(thing, "/journal in ") {
			delete(o.state, thing)
		}
	}
	delete(o.reply.Data, "RoleId")
	delete(o.reply.Data, "DefaultVersionId")
}
