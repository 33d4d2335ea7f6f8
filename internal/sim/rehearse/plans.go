package rehearse

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
)

// observed has a function's jobs report to Observe, and to the recording if there is one.
func (w *World) observed(region string, handler Handler) Handler {
	return func(ctx context.Context, payload []byte) ([]byte, error) {
		ctx = plan.WithObserver(ctx, func(done plan.Summary) {
			e, _ := provider.ParseEvent(payload) // an action has no request
			if w.Observe != nil {
				w.Observe(e, done)
			}
			recorder := w.recorder.Load()
			if recorder != nil {
				recorder.Add(e.RequestID, w.subject(e, provider.ActionName(payload), region), done)
			}
		})
		ctx, done := w.watchForStall(ctx, region, payload)
		defer done()
		return handler(ctx, payload)
	}
}

// recordFailure adds the reason of a FAILED reply to the recording, if there is one.
func (w *World) recordFailure(region string, e provider.Event, reason string) {
	recorder := w.recorder.Load()
	if recorder != nil {
		recorder.Fail(e.RequestID, w.subject(e, "", region), reason)
	}
}

// recordPlans runs do, and returns a recorder with the plans of the requests that were served meanwhile.
func (w *World) recordPlans(do func()) *plan.Recorder {
	recorder := &plan.Recorder{}
	w.recorder.Store(recorder)
	defer w.recorder.Store(nil)
	do()
	return recorder
}

// subject is subjectOf, with the request's place in its stack's deployment.
func (w *World) subject(e provider.Event, action, region string) plan.Subject {
	subject := subjectOf(e, action, w.Options().AccountID, region)
	subject.Rollback = strings.Contains(w.PlayedStatus(e.StackID), "ROLLBACK")
	if made, found := w.stacks.Load(e.StackID); found {
		subject.Wave = int(made.(*Stack).wave.Load())
	}
	return subject
}

// subjectOf describes a request, or else an action. A request's stack tells its account.
func subjectOf(e provider.Event, action, account, region string) plan.Subject {
	stack, _ := arn.Parse(e.StackID) // an action has none
	return plan.Subject{
		LogicalID: e.LogicalResourceID,
		Type:      e.ResourceType,
		Account:   cmp.Or(stack.AccountID, account),
		Region:    region,
		Action:    cmp.Or(string(e.RequestType), action),
	}
}

// sortPlans puts plans in the order that they happened. Those that ran at
// the same time go by resource and then by Region, each in the script's order.
func (s Script) sortPlans(plans []plan.Report, logicalIDs []string) {
	slices.SortStableFunc(plans, func(a, b plan.Report) int {
		return cmp.Or(
			cmp.Compare(a.Wave, b.Wave),
			cmp.Compare(slices.Index(logicalIDs, a.LogicalID), slices.Index(logicalIDs, b.LogicalID)),
			cmp.Compare(slices.Index(s.Regions, a.Region), slices.Index(s.Regions, b.Region)),
		)
	})
}
