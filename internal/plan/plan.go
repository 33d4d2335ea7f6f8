// Package plan holds changes as data, their risks, and the loop that applies them.
//
// Every resource type is a Reconciler. It reads what exists, plans without I/O,
// and applies one step at a time. Since a plan is data, the same code serves a
// request and previews one.
package plan

import (
	"context"
	"fmt"
	"math"
	"time"
)

// Reconciler does one request's work. F holds the facts that it reads, and A is
// the type of its actions.
type Reconciler[F, A any] interface {
	// Read looks at AWS or the cluster, and never writes. The facts also say what
	// this request has written so far, since a read may not show that yet.
	Read(context.Context) (F, error)
	// Plan decides, from the facts and the request alone. It does no I/O and changes nothing.
	Plan(F) Plan[A]
	// Apply makes one step's writes, and decides nothing. An error marked by
	// retry.Again says that the facts were out of date, and starts another round.
	Apply(context.Context, A) error
	// Finish is called once, with the error that ended the loop or nil. It lets go
	// of connections and locks, and reports. A preview calls it with ErrPreview.
	Finish(context.Context, error) (Result, error)
}

// Plan is all that remains to be done, as far as the facts tell. It lists the
// steps past the next read as well, so that a preview is whole.
type Plan[A any] struct {
	Steps    []Step[A]
	Warnings []string
	// Unrepaired is drift that no step puts right, such as a policy that someone else has attached.
	// Each goes from what is declared to what is there. Only a plan that is Checking has any.
	Unrepaired []Change
	// Holds names, in keys of the type's choosing, the parts of the target that the owner holds
	// when the plan is done. Later requests get them as Request.MayHold.
	Holds []string
	// Refusal is why the request fails once the steps are done. Those are usually
	// none, or a Wait that gives a stale read time to pass.
	Refusal error
}

// Step is an action together with what it changes, or else a wait.
type Step[A any] struct {
	Action A
	// Changes says what the action does. An action has at least one, if only bookkeeping.
	Changes []Change
	// Writes names the API actions that it may call, such as iam:TagRole.
	Writes []string
	// Undo has the values that it changes, for a rollback to put back.
	Undo UndoLog
	// ReadAgain, if set, ends the round after this step, and says what the next
	// read is to show: "waiting for IAM to show the new owner".
	ReadAgain string

	// Wait, if set, makes this a step with no action.
	Wait *Wait
}

// Wait holds back the steps after it. The loop reads and plans again until the
// wait is no longer planned, or has stood for its limit since the last write.
type Wait struct {
	// Reason identifies the wait, and is the error if the request runs out of time.
	Reason string
	Limit  time.Duration
}

// NoLimit is the limit of a wait that only the request's deadline ends.
const NoLimit time.Duration = math.MaxInt64

// Add appends steps.
func (p *Plan[A]) Add(steps ...Step[A]) {
	p.Steps = append(p.Steps, steps...)
}

// Wait appends a wait.
func (p *Plan[A]) Wait(limit time.Duration, reason string) {
	p.Add(Step[A]{Wait: &Wait{Reason: reason, Limit: limit}})
}

// Warnf appends a warning.
func (p *Plan[A]) Warnf(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

// Refuse is the plan of a request that fails, and writes nothing.
func Refuse[A any](reason error) Plan[A] {
	return Plan[A]{Refusal: reason}
}

// RefuseAfter is Refuse for a finding that a stale read could explain. The request
// fails only if the finding has stood for lag.
func RefuseAfter[A any](lag time.Duration, reason error) Plan[A] {
	p := Refuse[A](reason)
	p.Wait(lag, reason.Error())
	return p
}

// Changes lists the changes of all steps.
func (p Plan[A]) Changes() []Change {
	var changes []Change
	for _, step := range p.Steps {
		changes = append(changes, step.Changes...)
	}
	return changes
}
