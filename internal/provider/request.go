package provider

import (
	"maps"
	"strings"
	"sync"

	"github.com/stackhand/stackhand/internal/stored"
)

// Owner is the resource in a stack on whose behalf something is held.
type Owner struct {
	StackID   string
	LogicalID string
}

// StackName is the name within the stack's id.
func (o Owner) StackName() string {
	if parts := strings.Split(o.StackID, "/"); len(parts) == 3 {
		return parts[1]
	}
	return o.StackID
}

// ID stands for the owner in what is stored.
func (o Owner) ID() string {
	return stored.HexDigest(o.StackID, 6) + "-" + stored.HexDigest(o.LogicalID, 4)
}

// SameStack reports whether two owner IDs, or two keys that end in them, are of one stack.
func SameStack(a, b string) bool {
	return a[:strings.LastIndex(a, "-")+1] == b[:strings.LastIndex(b, "-")+1]
}

// Request is what a resource knows of the event that it is serving.
type Request struct {
	Type       RequestType
	ID         string
	Owner      Owner
	PhysicalID string // empty on Create

	// InPlace is true for an Update whose target is the one it already had.
	// Any other Create or Update arrives at its target as a newcomer.
	InPlace bool

	Partition, Region, Account string

	mu      sync.Mutex
	claimed string
	memo    map[string]string
}

func newRequest(e Event) *Request {
	r := &Request{
		Type:       e.RequestType,
		ID:         e.RequestID,
		Owner:      Owner{StackID: e.StackID, LogicalID: e.LogicalResourceID},
		PhysicalID: e.PhysicalResourceID,
		memo:       map[string]string{},
	}
	if c := e.Continued; c != nil {
		r.claimed = c.Claimed
		maps.Copy(r.memo, c.Memo)
	}
	return r
}

// Claim says that the owner holds, or is about to write, something under the
// physical id. If the Create then fails, it answers with that id, and the
// rollback's Delete cleans up. Without a claim that Delete does nothing.
func (r *Request) Claim(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.claimed = id
}

// Remember keeps a note for the invocations that continue this request. A
// redelivered event has no notes, so they may save work but not decide it.
func (r *Request) Remember(key, value string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.memo[key] = value
}

// Recall returns what Remember kept.
func (r *Request) Recall(key string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.memo[key]
}

func (r *Request) progress() (claimed string, memo map[string]string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.claimed, maps.Clone(r.memo)
}

// Result is what a Create or Update reports.
type Result struct {
	ID         string            // the physical id, which is what Ref gives
	Attributes map[string]string // for Fn::GetAtt
}
