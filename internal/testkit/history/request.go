package history

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
)

// signingGrain is the least time that a reply URL's signing time can show.
const signingGrain = time.Second

// request is an event that CloudFormation has made.
type request struct {
	event     provider.Event
	region    string
	label     string
	operation int
}

// newRequest signs an event. Only an Update takes properties.
func (p *player) newRequest(s *stack, kind plan.RequestType, r resource, properties json.RawMessage) request {
	p.w.Pass(signingGrain)
	return request{
		event:     s.deployed.Request(kind, r.Resource, properties),
		region:    s.Region,
		label:     fmt.Sprintf("%s of %s/%s in %s", kind, s.Name, r.LogicalID, p.w.PlayedStatus(s.deployed.ID)),
		operation: p.now,
	}
}

// send delivers a request for the first time, and does not wait.
func (p *player) send(r request) {
	p.sent = append(p.sent, r)
	p.resend(r)
}

func (p *player) resend(r request) {
	if err := p.w.Send(r.region, r.event); err != nil {
		p.fail(Answered, "%s: %v", r.label, err)
	}
}

// ask delivers a request and waits for its reply, as CloudFormation does.
func (p *player) ask(r request) provider.Reply {
	p.sent = append(p.sent, r)
	reply, err := p.w.Deliver(p.w.T.Context(), r.region, r.event)
	if err != nil {
		p.fail(Answered, "%s: %v", r.label, err)
	}
	p.note("%s: %s %s", r.label, reply.Status, reply.Reason)
	return reply
}

// sendAndCancel delivers a request, and returns when a round trip of it is held up, or it is answered first.
func (p *player) sendAndCancel(r request, t trouble) {
	ctx, cancel := context.WithTimeout(p.w.T.Context(), r.event.ServiceTimeout())
	defer cancel()
	t.onHold = cancel
	p.faults.set(t)
	p.send(r)
	_, _ = p.w.AwaitReply(ctx, r.event.ResponseURL) // CloudFormation no longer listens
	p.note("%s: cancelled", r.label)
}

// earlier finds a request by counting back from the latest.
func (p *player) earlier(back int) (request, bool) {
	if back == 0 || len(p.sent) == 0 {
		return request{}, false
	}
	return p.sent[len(p.sent)-1-(back-1)%len(p.sent)], true
}

func (p *player) repeat(back int) {
	if !p.recorded() {
		p.repeatWithoutRecord()
		return
	}
	r, found := p.earlier(back)
	if !found {
		return
	}
	p.note("again: %s, of operation %d", r.label, r.operation)
	writes := p.w.Writes(func() {
		p.resend(r)
		p.w.Idle()
	})
	if len(writes) > 0 {
		p.fail(RepeatIsHarmless, "%s wrote %v", r.label, writes)
	}
	replies := p.repliesTo(r)
	for _, reply := range replies {
		if !sameOutcome(reply, replies[0]) {
			p.fail(RepeatIsHarmless, "%s was answered %+v and then %+v", r.label, replies[0], reply)
		}
	}
}

// repeatWithoutRecord checks what is promised with no memory of order: the latest request may come twice.
func (p *player) repeatWithoutRecord() {
	r, found := p.earlier(1)
	if !found || r.operation != p.changedAt || p.ledger.Any(func(c *Claim) bool { return c.Inexact }) {
		return
	}
	p.note("again: %s", r.label)
	before := p.model.Observe(p.w)
	p.resend(r)
	p.w.Idle()
	if after := p.model.Observe(p.w); !maps.Equal(before, after) {
		p.fail(RepeatIsHarmless, "%s changed %v to %v", r.label, before, after)
	}
}

func sameOutcome(a, b provider.Reply) bool {
	return a.Status == b.Status && a.PhysicalResourceID == b.PhysicalResourceID && maps.Equal(a.Data, b.Data)
}

func (p *player) repliesTo(r request) []provider.Reply {
	var replies []provider.Reply
	for _, body := range p.w.Replies(r.event.ResponseURL) {
		reply, err := rehearse.CheckReply(r.event, body)
		if err != nil {
			p.fail(Answered, "%s: %v", r.label, err)
		}
		replies = append(replies, reply)
	}
	return replies
}

// checkAllAnswered covers the requests that nobody waited for.
func (p *player) checkAllAnswered() {
	for _, r := range p.sent {
		if len(p.repliesTo(r)) == 0 {
			p.fail(Answered, "%s, of operation %d, has no reply", r.label, r.operation)
		}
	}
}
