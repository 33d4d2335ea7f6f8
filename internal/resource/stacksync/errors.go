package stacksync

import (
	"errors"
	"fmt"
)

var (
	// errTaken means that another sync has the stack.
	errTaken = errors.New("waiting for another sync of this stack to end")
	// errNotSynced is for a Sync that names a stack for which no declaration is in force.
	errNotSynced = errors.New("no Custom::StackSync keeps a stack")
)

// skippedInRollback is the error of a step that a rollback went on without.
type skippedInRollback struct{ error }

func rollbackWarning(name, reason string) string {
	return fmt.Sprintf("going on without the stack %s, as a rollback must: %s", name, reason)
}

// stackError is a request's error, which names the synced stack.
type stackError struct {
	name string
	err  error
}

func (e stackError) Error() string { return "stack " + e.name + ": " + e.err.Error() }
func (e stackError) Unwrap() error { return e.err }

// inStack names the stack in an error, unless that has been done.
func inStack(name string, err error) error {
	if _, named := errors.AsType[stackError](err); named || err == nil {
		return err
	}
	return stackError{name: name, err: err}
}

// atRevision names the revision in an error, if it is known.
func atRevision(revision string, err error) error {
	if revision == "" {
		return err
	}
	return fmt.Errorf("revision %s: %w", revision, err)
}
