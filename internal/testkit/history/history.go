// Package history holds a type to Stackhand's promises over whole histories. From
// a seed it draws a list of operations on several stacks, plays CloudFormation's
// part in them on the simulated clock, and after each one compares the account
// with a Model. A resource package uses it like this:
//
//	func TestHistories(t *testing.T) {
//		history.Check(t, history.Role{}, 20)
//	}
//
// HISTORIES=n plays n histories of each model, and HISTORY=seed plays just one.
//
// The models are written from the docs. They must not import the planners.
package history

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// maxShrunk is how many failures of a model are shrunk, since each takes dozens of plays.
const maxShrunk = 5

// Check plays as many histories as quick, or a fifth of that under -short.
func Check(t *testing.T, model Model, quick int) {
	t.Helper()
	var failures atomic.Int32
	for _, seed := range seeds(quick) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			h := Generate(model.Vocabulary(), seed)
			failure := Play(t, model, h)
			if failure == nil {
				return
			}
			if failures.Add(1) > maxShrunk {
				t.Fatalf("%s: %s\nHISTORY=%d shrinks it", failure.Rule, failure.Detail, seed)
			}
			h, failure = Shrink(t, model, h, failure)
			t.Fatalf("%s\nHISTORY=%d plays it again. Shrunk, it is:\n%s", failure, seed, h)
		})
	}
}

func seeds(quick int) []uint64 {
	if one, err := strconv.ParseUint(os.Getenv("HISTORY"), 10, 64); err == nil {
		return []uint64{one}
	}
	count := quick
	if asked, err := strconv.Atoi(os.Getenv("HISTORIES")); err == nil {
		count = asked
	} else if testing.Short() {
		count = max(1, quick/5)
	}
	all := make([]uint64, count)
	for i := range all {
		all[i] = uint64(i)
	}
	return all
}

// Rule is a promise that a history can break.
type Rule string

// The rules.
const (
	Answered         Rule = "every request is answered"
	RollbackSucceeds Rule = "a rollback succeeds"
	RollbackRestores Rule = "a rollback puts back what was there"
	NoStrayAccess    Rule = "nobody has access that nothing gives"
	DeclaredInForce  Rule = "what is declared is in force"
	RepeatIsHarmless Rule = "a repeat writes nothing and gets the same reply"
	TwinsAgree       Rule = "two resources of a new stack do not overwrite each other"
	WritesArePlanned Rule = "every write is in the plan"
)

// Failure is the first rule that a history broke.
type Failure struct {
	Rule   Rule
	Detail string
	// Transcript has the operations up to then, with their requests and replies.
	Transcript []string
	// Log is all that the functions logged.
	Log string
}

func (f *Failure) String() string {
	text := fmt.Sprintf("broken: %s: %s\n%s", f.Rule, f.Detail, strings.Join(f.Transcript, "\n"))
	if os.Getenv("HISTORY") != "" {
		text += "\nThe functions' log:\n" + f.Log
	}
	return text
}

// Play runs a history in a new account. It returns nil if no rule was broken.
func Play(t *testing.T, model Model, h History) *Failure {
	t.Helper()
	// With no jitter and no lag nothing is left to chance, whichever goroutine runs first.
	opts := sandbox.Options{
		Latency:        20 * time.Millisecond,
		Registration:   time.Second,
		ClusterUpdate:  time.Second,
		StackOperation: time.Second,
		RetryPause:     time.Minute,
	}
	var failure *Failure
	scenario.Run(t, opts, func(w *scenario.World) {
		failure = newPlayer(w, model, h).play(h.Operations)
	})
	return failure
}
