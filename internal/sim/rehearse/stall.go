package rehearse

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/resource/stacksync"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// A function waits by asking again, for minutes or up to an hour. In AWS someone else may bring what it waits for.
// In a rehearsal nobody will, once the sandbox's own work is done and every running function only asks again. That
// is a stall, and it is ended by refusing the repeated call, so that the function fails and tidies up as usual.

const (
	// stallRepeats is how often a function must get one answer again. A slow machine cannot make it do so.
	stallRepeats = 5
	// settleTime outlasts the sandbox's own work: an operation and its rollback.
	settleTime = 3 * brief
)

// stallWatch follows the running invocations of a world.
type stallWatch struct {
	enabled atomic.Bool
	reasons sync.Map // why each stalled request was ended, by its id

	mu       sync.Mutex
	running  map[*poller]bool
	lastNews time.Time
}

// exchangeDigest stands for a call together with its answer.
type exchangeDigest [sha256.Size]byte

// poller is one invocation.
type poller struct {
	seen    map[exchangeDigest]bool
	repeats map[exchangeDigest]int // since the last news
	idle    bool                   // it has only asked again since the last news
	stalled bool                   // its next repeated call is to be refused
}

// AllowWaits lets functions wait as they do in AWS, for a sandbox that others can change meanwhile.
func (w *World) AllowWaits() { w.stalls.enabled.Store(false) }

// watchForStall follows one invocation, until done is called.
func (w *World) watchForStall(ctx context.Context, region string, payload []byte) (_ context.Context, done func()) {
	if !w.stalls.enabled.Load() {
		return ctx, func() {}
	}
	p := w.stalls.begin()
	review := func(answer sandbox.Answer) *sandbox.Error {
		// A function writes the time to its record in every round of a wait.
		keepsRecord := answer.Call.Service() == "s3" && answer.Call.Member("Bucket") == RecordBucket(region)
		if keepsRecord || !w.stalls.observe(p, digestOf(answer), time.Now()) {
			return nil
		}
		e, _ := provider.ParseEvent(payload) // an action has no request
		reason := "nothing in the rehearsal will end this wait: " + w.describeWait(ctx, region, e, answer)
		w.stalls.reasons.Store(e.RequestID, reason)
		return &sandbox.Error{Status: http.StatusBadRequest, Code: "RehearsalStalled", Message: reason}
	}
	return sandbox.WithReview(ctx, review), func() { w.stalls.end(p) }
}

func digestOf(answer sandbox.Answer) exchangeDigest {
	call := answer.Call
	encoded, _ := json.Marshal([]any{call.Action, call.Region, call.Input, answer.Body}) // inputs are plain data
	return sha256.Sum256(encoded)
}

func (s *stallWatch) begin() *poller {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &poller{seen: map[exchangeDigest]bool{}, repeats: map[exchangeDigest]int{}}
	if s.running == nil {
		s.running = map[*poller]bool{}
	}
	s.running[p] = true
	s.noteNews(time.Now())
	return p
}

func (s *stallWatch) end(p *poller) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.running, p)
	s.noteNews(time.Now()) // the stack may send the next request
}

func (s *stallWatch) noteNews(now time.Time) {
	s.lastNews = now
	for p := range s.running {
		clear(p.repeats)
		p.idle = false
	}
}

// observe counts an invocation's call, and reports whether to refuse it.
func (s *stallWatch) observe(p *poller, exchange exchangeDigest, now time.Time) (refuse bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !p.seen[exchange] {
		p.seen[exchange] = true
		p.stalled = false
		s.noteNews(now)
		return false
	}
	p.repeats[exchange]++
	if p.repeats[exchange] >= stallRepeats && now.Sub(s.lastNews) >= settleTime {
		p.idle = true
	}
	if s.allIdle() {
		for other := range s.running {
			other.stalled = true
		}
	}
	if !p.stalled {
		return false
	}
	p.stalled = false
	s.noteNews(now) // it tidies up with calls that it has made before
	return true
}

func (s *stallWatch) allIdle() bool {
	for p := range s.running {
		if !p.idle {
			return false
		}
	}
	return true
}

// describeWait says what a function is waiting for, given the answer that it keeps getting.
func (w *World) describeWait(ctx context.Context, region string, e provider.Event, answer sandbox.Answer) string {
	if reason := w.syncWait(ctx, region, e); reason != "" {
		return reason
	}
	if answer.Refusal != nil {
		return answer.Call.Action + " keeps failing: " + answer.Refusal.Message
	}
	return answer.Call.Action + " keeps giving the same answer"
}

// syncWait is what a Custom::StackSync has stored as the reason that it waits. It is empty for any other request.
func (w *World) syncWait(ctx context.Context, region string, e provider.Event) string {
	if e.ResourceType != stacksync.Type.Name {
		return ""
	}
	env := w.Env("", region)
	env.AWS = w.Config(region, "")
	store, err := stacksync.NewStore(env, SyncBucket(region))
	if err != nil {
		return ""
	}
	properties, _ := template.ParseValue(e.ResourceProperties) // the function has decoded them
	status, err := store.Status(ctx, trimmed(properties, "StackName"))
	if err != nil {
		return ""
	}
	return status.Reason
}
