package plan

import (
	"encoding/json"
	"maps"
	"sync"
	"time"

	"github.com/stackhand/stackhand/internal/ownership"
)

// RequestType is what CloudFormation asks of a resource.
type RequestType string

// The three requests.
const (
	Create RequestType = "Create"
	Update RequestType = "Update"
	Delete RequestType = "Delete"
)

// Request is what a resource knows of the event that it is serving.
type Request struct {
	Type       RequestType
	ID         string
	Owner      ownership.Owner
	PhysicalID string // empty on Create

	// InPlace is true for an Update whose target is the one it already had.
	// Any other Create or Update arrives at its target as a newcomer.
	InPlace bool

	Partition, Region, Account string
	Past
	// SecretIs is set for a request that is Checking and declares a secret property, which is left out of
	// its properties since the record has only a digest. It reports whether a value is the declared one.
	SecretIs map[string]func(value json.RawMessage) bool

	mu         sync.Mutex
	progress   Progress
	replyAfter time.Time
}

// Progress is what one invocation hands to the next when a request outlasts it.
type Progress struct {
	Claimed string            // see Request.Claim
	Memo    map[string]string // see Request.Remember
}

// Claim says that the owner holds, or is about to write, something under the
// physical id. If the Create then fails, it answers with that id, and the
// rollback's Delete cleans up. Without a claim that Delete does nothing.
func (r *Request) Claim(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress.Claimed = id
}

// Remember keeps a note for the invocations that continue this request. A
// redelivered event has no notes, so they may save work but not decide it.
func (r *Request) Remember(key, value string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.progress.Memo == nil {
		r.progress.Memo = map[string]string{}
	}
	r.progress.Memo[key] = value
}

// Recall returns what Remember kept.
func (r *Request) Recall(key string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.progress.Memo[key]
}

// HoldReply keeps the reply back until a time, whatever the outcome. It is for a
// change that takes time to take effect, where there is nothing to poll.
func (r *Request) HoldReply(until time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if until.After(r.replyAfter) {
		r.replyAfter = until
	}
}

// ReplyAfter is the latest time given to HoldReply.
func (r *Request) ReplyAfter() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.replyAfter
}

// Progress returns a copy of the claim and the notes.
func (r *Request) Progress() Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	return Progress{Claimed: r.progress.Claimed, Memo: maps.Clone(r.progress.Memo)}
}

// Resume takes up the progress of an earlier invocation.
func (r *Request) Resume(p Progress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress = Progress{Claimed: p.Claimed, Memo: maps.Clone(p.Memo)}
}

// Result is what a Create or Update reports.
type Result struct {
	ID         string            // the physical id, which is what Ref gives
	Attributes map[string]string // for Fn::GetAtt
}
