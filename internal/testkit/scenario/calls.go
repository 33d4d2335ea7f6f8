package scenario

import (
	"sync"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// Calls returns the calls that the functions make during do.
func (w *World) Calls(do func()) []sandbox.Call {
	w.TakeCalls()
	do()
	return w.TakeCalls()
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

// On has fault decide on each call of an action, with its number from 1.
func (w *World) On(action string, fault func(n int, c sandbox.Call) sandbox.Fault) {
	var mu sync.Mutex
	count := 0
	w.Intercept(func(c sandbox.Call) sandbox.Fault {
		if c.Action != action {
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
