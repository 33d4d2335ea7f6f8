package history

import (
	"fmt"
	"strings"
	"time"
)

// History is what happens to one account.
type History struct {
	// Setting is one of the vocabulary's Settings.
	Setting string
	// NoRecord says that the functions have no bucket for records.
	NoRecord   bool
	Operations []Operation
}

func (h History) String() string {
	var lines []string
	if h.Setting != "" {
		lines = append(lines, "starting with "+h.Setting)
	}
	if h.NoRecord {
		lines = append(lines, "with no record")
	}
	for i, op := range h.Operations {
		lines = append(lines, fmt.Sprintf("%d. %s", i+1, op))
	}
	return strings.Join(lines, "\n")
}

// Action is what an operation does. Any action may follow any other, so any
// part of a history is a history: one that has nothing to act on does nothing.
type Action string

// The actions on a stack. Each stack has one resource at most, but during a rename and for Twins.
const (
	Deploy      Action = "deploy"       // a Create, an Update or, with another target, a replacement
	GoBack      Action = "go back"      // an ordinary Update to the properties before the last
	Rename      Action = "rename"       // the resource gets a new logical id
	Remove      Action = "remove"       // the resource leaves the template
	DeleteStack Action = "delete stack" // the next Deploy makes a new stack of the name
	Twins       Action = "twins"        // a new stack with two resources, which then rolls back
)

// The other actions.
const (
	Edit        Action = "edit by hand"
	Repeat      Action = "repeat"
	Wait        Action = "wait"
	DenyBucket  Action = "deny the records' bucket"
	AllowBucket Action = "allow the records' bucket" // the records are then out of date
)

// Ending is how a stack's operation ends, if its own request does not fail.
type Ending string

// The endings.
const (
	Completes    Ending = ""
	SiblingFails Ending = "a sibling fails"
	Cancelled    Ending = "cancelled while it runs"     // at the round trip CancelAt
	Overtaken    Ending = "cancelled before it arrives" // it arrives after its rollback
)

// Denial is what follows a rollback whose writes were denied.
type Denial string

// The denials.
const (
	NotDenied Denial = ""
	Skipped   Denial = "its rollback is denied and skipped"
	Continued Denial = "its rollback is denied and continued"
)

// Operation is one step of a history.
type Operation struct {
	Action      Action
	Stack       string
	Declaration Declaration
	// TwinValue is what the second resource of Twins declares.
	TwinValue string
	// Retain keeps CloudFormation from sending the Delete of what the operation leaves behind.
	Retain   bool
	Ending   Ending
	CancelAt int
	Denial   Denial
	// SlowRollback lets the next operation come between the request and its rollback.
	SlowRollback bool
	Fault        Fault
	// Event is the request that Repeat delivers again, counted back from the latest, which
	// is 1. With an action on a stack, it is delivered while that runs.
	Event    int
	Duration time.Duration
}

func (op Operation) String() string {
	head := fmt.Sprint(op.Action, " ", op.Stack, " ", op.Declaration)
	parts := []string{strings.Join(strings.Fields(head), " ")}
	add := func(applies bool, text string) {
		if applies {
			parts = append(parts, text)
		}
	}
	add(op.TwinValue != "", "and "+op.TwinValue)
	add(op.Retain, "with Retain")
	add(op.Ending != Completes, string(op.Ending))
	add(op.Ending == Cancelled, fmt.Sprint("at round trip ", op.CancelAt))
	add(op.Denial != NotDenied, string(op.Denial))
	add(op.SlowRollback, "any rollback follows the next operation")
	add(op.Fault != Fault{}, op.Fault.String())
	add(op.Event > 0, fmt.Sprintf("the request %d from the end comes again", op.Event))
	add(op.Duration > 0, op.Duration.String())
	return strings.Join(parts, "; ")
}

// FaultKind is what goes wrong with a call.
type FaultKind string

// The kinds of fault.
const (
	Refused FaultKind = "refused"
	Lost    FaultKind = "lost"
	Killed  FaultKind = "killed"
	Delayed FaultKind = "delayed"
)

// Fault strikes one round trip: the calls that start at one instant, whose order is up to the scheduler.
type Fault struct {
	Kind       FaultKind
	RoundTrip  int // from 1
	InRollback bool
}

func (f Fault) String() string {
	if f.InRollback {
		return fmt.Sprintf("round trip %d of the rollback is %s", f.RoundTrip, f.Kind)
	}
	return fmt.Sprintf("round trip %d is %s", f.RoundTrip, f.Kind)
}
