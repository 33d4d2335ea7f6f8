package record

import (
	"encoding/json"
	"slices"
	"time"
)

// keptRequests bounds Requests. An older one is known to be old by its signing time.
const keptRequests = 16

// Standing is where a request stands among the owner's others.
type Standing int

// The standings.
const (
	// Latest may run, once no other invocation holds the lease.
	Latest Standing = iota
	// Answered gets the same reply again.
	Answered
	// Superseded is older than the latest, and must write nothing.
	Superseded
)

func (r *Record) indexOf(requestID string) int {
	return slices.IndexFunc(r.Requests, func(seen Request) bool { return seen.ID == requestID })
}

// StandingOf orders requests by their signing time. Ties, and requests with no
// signing time, go by receipt.
func (r *Record) StandingOf(req Request) Standing {
	i := r.indexOf(req.ID)
	switch {
	case i >= 0 && r.Requests[i].Reply != nil:
		return Answered
	case i >= 0 && i < len(r.Requests)-1:
		return Superseded
	case i >= 0 || req.Signed.IsZero():
		return Latest
	}
	if slices.ContainsFunc(r.Requests, func(seen Request) bool { return seen.Signed.After(req.Signed) }) {
		return Superseded
	}
	return Latest
}

// ReplyTo is the answer that a request was given, or nil.
func (r *Record) ReplyTo(requestID string) json.RawMessage {
	i := r.indexOf(requestID)
	if i < 0 {
		return nil
	}
	return r.Requests[i].Reply
}

// enter makes a request the latest, which tells any that is still running to stop.
func (r *Record) enter(req Request) {
	if r.indexOf(req.ID) < 0 {
		r.Requests = append(r.Requests, req)
		r.Requests = r.Requests[max(0, len(r.Requests)-keptRequests):]
	}
}

// Running reports whether an invocation holds the lease.
func (r *Record) Running(now time.Time) bool {
	return r.Lease != nil && now.Before(r.Lease.Until)
}

func (r *Record) leasedTo(holder string) bool {
	return r.Lease != nil && r.Lease.Holder == holder
}
