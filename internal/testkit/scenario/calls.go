package scenario

import (
	"slices"
	"sync"

	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// OfRecord reports whether a call is to a resource's record, or asks for the status of the resource's own stack.
func (w *World) OfRecord(c sandbox.Call) bool {
	if c.Action != "cloudformation:DescribeStacks" {
		return c.Member("Bucket") == rehearse.RecordBucket(c.Region)
	}
	return w.MadeStack(c.Member("StackName"))
}

// AllCalls returns the calls that the functions make during do.
func (w *World) AllCalls(do func()) []sandbox.Call {
	w.TakeCalls()
	do()
	return w.TakeCalls()
}

// Calls is AllCalls without those of the record, which every request makes.
func (w *World) Calls(do func()) []sandbox.Call {
	return slices.DeleteFunc(w.AllCalls(do), w.OfRecord)
}

// Writes returns the actions of the calls during do that could change anything.
func (w *World) Writes(do func()) []string {
	var actions []string
	for _, c := range w.Calls(do) {
		if c.Writes() {
			actions = append(actions, c.Action)
		}
	}
	return actions
}

// On has fault decide on each call of an action, with its number from 1. It passes over the calls of the record.
func (w *World) On(action string, fault func(n int, c sandbox.Call) sandbox.Fault) {
	w.onCalls(func(c sandbox.Call) bool { return c.Action == action && !w.OfRecord(c) }, fault)
}

// OnRecord is On for the calls of the record.
func (w *World) OnRecord(action string, fault func(n int, c sandbox.Call) sandbox.Fault) {
	w.onCalls(func(c sandbox.Call) bool { return c.Action == action && w.OfRecord(c) }, fault)
}

func (w *World) onCalls(matches func(sandbox.Call) bool, fault func(n int, c sandbox.Call) sandbox.Fault) {
	var mu sync.Mutex
	count := 0
	w.Intercept(func(c sandbox.Call) sandbox.Fault {
		if !matches(c) {
			return sandbox.Fault{}
		}
		mu.Lock()
		count++
		n := count
		mu.Unlock()
		return fault(n, c)
	})
}

// Deny refuses every call of an action for want of permission.
func (w *World) Deny(action string) {
	w.On(action, func(_ int, c sandbox.Call) sandbox.Fault { return sandbox.Fault{Refuse: sandbox.Denied(c)} })
}
