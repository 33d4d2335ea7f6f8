package rehearse

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// Script is the life of a stack, or of a stack set: a create, updates, a delete.
type Script struct {
	StackName string
	Regions   []string
	Steps     []Step
	// Fail names a resource to fail in the last step.
	Fail string
}

// Step is one deployment.
type Step struct {
	Template   *template.Template
	Parameters map[string]string
}

// Rehearsal is how a Script went.
type Rehearsal struct {
	StackName string
	// Succeeded is false if anything failed that the script did not ask to.
	Succeeded bool
	Phases    []Phase
	Notes     []string
}

// Phase is one operation, in all Regions at once.
type Phase struct {
	Operation string            // create, update or delete
	Statuses  map[string]string // of the stack, by Region
	Events    []StackEvent
	Changes   []sandbox.Change
}

// Audience follows a rehearsal as it happens.
type Audience interface {
	Begin(operation string)
	Event(StackEvent)
	End(Phase)
}

// Play runs a script. Whatever is left of the stacks is deleted at the end.
func (w *World) Play(ctx context.Context, script Script, audience Audience) Rehearsal {
	result := Rehearsal{StackName: script.StackName, Succeeded: true, Notes: []string{}}
	var stacks []*Stack
	for _, region := range script.Regions {
		s := w.NewStack(script.StackName, region)
		for _, step := range script.Steps {
			s.lookAhead(ctx, step)
		}
		stacks = append(stacks, s)
	}

	phase := func(operation string, run func(*Stack) (string, error)) (completed bool) {
		audience.Begin(operation)
		p, before := Phase{Operation: operation, Statuses: map[string]string{}}, w.State()
		var mu sync.Mutex
		var running sync.WaitGroup
		completed = true
		for _, s := range stacks {
			s.Report = func(e StackEvent) {
				mu.Lock()
				defer mu.Unlock()
				p.Events = append(p.Events, e)
				audience.Event(e)
			}
			running.Go(func() {
				status, err := run(s)
				mu.Lock()
				defer mu.Unlock()
				p.Statuses[s.Region], completed = status, completed && err == nil
				result.Succeeded = result.Succeeded && (err == nil || errors.Is(err, ErrForced))
			})
		}
		running.Wait()
		p.Changes = before.Changes(w.State())
		audience.End(p)
		result.Phases = append(result.Phases, p)
		return completed
	}

	for i, step := range script.Steps {
		operation, fail := "update", ""
		if i == 0 {
			operation = "create"
		}
		if i == len(script.Steps)-1 {
			fail = script.Fail
		}
		if !phase(operation, func(s *Stack) (string, error) {
			s.Parameters = step.Parameters
			return s.Deploy(ctx, step.Template, fail)
		}) {
			break
		}
	}
	phase("delete", func(s *Stack) (string, error) { return s.Delete(ctx) })

	for _, s := range stacks {
		result.Notes = append(result.Notes, s.notes...)
	}
	slices.Sort(result.Notes)
	result.Notes = slices.Compact(result.Notes)
	return result
}
