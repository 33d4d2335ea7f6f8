package rehearse

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// Outcome is how one event went.
type Outcome struct {
	Function string
	Result   json.RawMessage `json:",omitempty"` // the reply, or an action's result
	Error    string          `json:",omitempty"` // if the function returned one
	Plans    []plan.Report
	Changes  []sandbox.Change `json:",omitempty"`
	Notes    []string         `json:",omitempty"`
}

// Succeeded is false if the function returned an error, or replied FAILED.
func (o Outcome) Succeeded() bool {
	return o.Error == "" && o.reply().Status != provider.Failed
}

func (o Outcome) reply() provider.Reply {
	var reply provider.Reply
	_ = json.Unmarshal(o.Result, &reply) // an action's result has no Status
	return reply
}

// RunEvent prepares the account for an event, and runs it through its function.
func (w *World) RunEvent(ctx context.Context, region string, in Invocation) (Outcome, error) {
	var notes []string
	note := func(format string, args ...any) {
		if text := fmt.Sprintf(format, args...); !slices.Contains(notes, text) {
			notes = append(notes, text)
		}
	}
	err := w.Prepare(ctx, region, &in, note)
	if err != nil {
		return Outcome{}, err
	}

	before := w.State()
	var result []byte
	recorder := w.recordPlans(func() {
		result, err = w.Invoke(ctx, region, FunctionName(in.Function), in.Payload)
		w.Idle()
	})
	subject := subjectOf(in.request, in.action, w.Options().AccountID, region)
	outcome := in.outcome(subject, recorder, result, err)
	outcome.Changes = before.Changes(w.State())
	outcome.Notes = notes
	return outcome, nil
}

// Run gives the event as it is to a function's code, outside any sandbox.
func (in *Invocation) Run(ctx context.Context, region string, handler Handler) Outcome {
	subject := subjectOf(in.request, in.action, "", region)
	recorder := &plan.Recorder{}
	ctx = plan.WithObserver(ctx, func(done plan.Summary) { recorder.Add(in.request.RequestID, subject, done) })
	result, err := handler(ctx, in.Payload)
	return in.outcome(subject, recorder, result, err)
}

// outcome puts together what the function returned and what its jobs did.
func (in *Invocation) outcome(subject plan.Subject, recorder *plan.Recorder, result []byte, err error) Outcome {
	outcome := Outcome{Function: in.Function, Result: result}
	if err != nil {
		outcome.Error = err.Error()
	}
	hasPlan := in.partName() != "" // the responder only answers for another function
	if hasPlan && !outcome.Succeeded() {
		recorder.Fail(in.request.RequestID, subject, cmp.Or(outcome.Error, outcome.reply().Reason))
	}
	outcome.Plans = recorder.Reports()
	return outcome
}
