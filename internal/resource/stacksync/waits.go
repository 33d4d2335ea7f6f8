package stacksync

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/cfn/stack"
)

// awaitStacks returns once all of WaitForStacks are ready.
func (s *syncer) awaitStacks(ctx context.Context, d Declaration, revision string) error {
	err := retry.Until(ctx, func() error {
		if s.Waiting = ""; len(d.WaitFor) == 0 || s.rollsBack {
			return nil
		}
		if err := s.checkCycle(ctx, d.WaitFor); err != nil {
			return err
		}
		for _, name := range d.WaitFor {
			other, err := s.store.read(ctx, name)
			if err != nil {
				return err
			}
			now, err := s.stacks.Describe(ctx, name)
			if err != nil {
				return err
			}
			why, hopeless := unready(now, &other.State, d, revision, s.scheduled)
			switch s.Waiting = "waiting for the stack " + name + ", which " + why; {
			case why == "":
				s.Waiting = ""
			case s.scheduled:
				return errNotYet
			case hopeless:
				return fmt.Errorf("WaitForStacks names %s, which %s. Mend that first", name, why)
			default:
				return cmp.Or(s.hold(ctx, stepLease), retry.Againf("%s", s.Waiting))
			}
		}
		return nil
	})
	if !s.scheduled { // only the schedule's waiting outlives its invocation
		s.Waiting = ""
	}
	return err
}

// unready says what keeps another stack from being ready, and whether waiting is pointless.
func unready(now stack.Stack, other *State, d Declaration, revision string, scheduled bool) (why string, hopeless bool) {
	theirs := other.inForce()
	switch {
	case other.Open != nil, other.held(time.Now()):
		return "is being synced", false
	case other.failed() != nil:
		return "failed its last sync", true
	case now.ID == "":
		return "does not exist", false
	case !stack.Usable(now.Status):
		return "is " + string(now.Status), !strings.HasSuffix(string(now.Status), "_IN_PROGRESS")
	case !scheduled || theirs == nil || theirs.Interval == 0 || theirs.Suspend || other.Applied == nil || d.Source.S3 != nil:
		return "", false
	}
	// One commit may change both stacks, and then it is meant to reach them in order.
	if reflect.DeepEqual(theirs.Source.Git, d.Source.Git) && reflect.DeepEqual(theirs.Source.Oci, d.Source.Oci) && other.Applied.Revision != revision {
		return "has not reached the same revision", false
	}
	return "", false
}

// checkCycle follows what the stacks wait for, and fails if that leads back to this one.
func (s *syncer) checkCycle(ctx context.Context, waitFor []string) error {
	seen := map[string]bool{}
	var follow func(path, next []string) error
	follow = func(path, next []string) error {
		for _, name := range next {
			path := append(slices.Clip(path), name)
			if name == s.name {
				return fmt.Errorf("WaitForStacks makes a cycle: %s", strings.Join(path, " waits for "))
			}
			if seen[name] {
				continue
			}
			seen[name] = true
			other, err := s.store.read(ctx, name)
			if err != nil {
				return err
			}
			for _, owner := range other.Owners {
				if err := follow(path, owner.WaitFor); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return follow([]string{s.name}, waitFor)
}
