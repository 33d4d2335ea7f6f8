package stacksync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/plan"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/cfn/stack"
)

// rollbackWindow is for how long the reverse of a request is taken for its rollback.
const rollbackWindow = time.Hour

func (s *syncer) put(ctx context.Context, req *plan.Request, want Declaration) (map[string]string, error) {
	me, reached := *cmp.Or(s.owner(req.Owner.ID()), &Owner{}), cmp.Or(s.Applied, &Attempt{}).Revision
	unchanged := me.Accepted != nil && me.Accepted.digest() == want.digest() && (me.EvictedBy == "" || !s.adopt)
	reverses := me.Previous == want.digest() && time.Since(me.AcceptedAt) < rollbackWindow && me.EvictedBy == ""
	if err := s.admit(ctx, req, want, unchanged); err != nil {
		return nil, err
	}

	var err error
	switch {
	case unchanged:
		s.revertsTo = reached
		err = s.rollBack(ctx, func(ctx context.Context) error { return s.reaffirm(ctx, want) })
	case reverses:
		s.revertsTo = me.PreviousRevision
		err = s.rollBack(ctx, func(ctx context.Context) error { return s.sync(ctx, want) })
	default:
		err = s.sync(ctx, want)
	}
	if err != nil {
		return nil, err
	}
	attributes, err := s.attributes(ctx, want, s.rollsBack || want.Suspend)
	if err == nil && !unchanged {
		s.accept(req.Owner.ID(), want, reached)
	}
	return attributes, err
}

// rollBack does what it can of work in the time that this invocation has. A
// rollback must not fail, and the schedule goes on from wherever it gets to.
func (s *syncer) rollBack(ctx context.Context, work func(context.Context) error) error {
	limit := patience
	if end, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(end)*3/4)
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	s.rollsBack = true
	err := work(limited)
	if err == nil || errors.Is(err, errTaken) {
		return err
	}
	logs.From(ctx).Warn("going on without the stack, as a rollback must", "stack", s.name, "error", awserr.Explain(err))
	return nil
}

// rival reports whether an owner is of another stack, and wants something else.
func (o Owner) rival(id string, d Declaration) bool {
	return o.Accepted != nil && o.EvictedBy == "" && o.Accepted.digest() != d.digest() && !ownership.SameStack(o.ID, id)
}

// admit makes the request an owner, so that its Delete finds what it leaves.
func (s *syncer) admit(ctx context.Context, req *plan.Request, want Declaration, unchanged bool) error {
	id := req.Owner.ID()
	me := s.owner(id)
	if newcomer := me == nil || me.Accepted == nil || me.EvictedBy != ""; newcomer && !unchanged && !s.adopt {
		if i := slices.IndexFunc(s.Owners, func(o Owner) bool { return o.rival(id, want) }); i >= 0 {
			return fmt.Errorf("it is synced differently by %s of the stack %s. Make the two the same, or set Adopt: true to take it over", s.Owners[i].LogicalID, s.Owners[i].Stack)
		}
	}
	req.Claim(ids.Of(s.name))
	if me != nil && slices.Equal(me.WaitFor, want.WaitFor) {
		return nil
	}
	if me == nil {
		s.Owners = append([]Owner{{ID: id, Stack: req.Owner.StackName(), LogicalID: req.Owner.LogicalID}}, s.Owners...)
	}
	s.owner(id).WaitFor = want.WaitFor
	if err := s.hold(ctx, stepLease); err != nil || unchanged {
		return err
	}
	return s.checkCycle(ctx, want.WaitFor)
}

// accept puts a declaration in force. reached is the revision of the one before it.
func (s *syncer) accept(id string, d Declaration, reached string) {
	me := *s.owner(id)
	if me.Accepted != nil {
		me.Previous, me.PreviousRevision = me.Accepted.digest(), reached
	}
	me.Accepted, me.AcceptedAt, me.EvictedBy = &d, time.Now(), ""
	s.drop(id)
	for i, other := range s.Owners {
		if s.adopt && other.rival(id, d) {
			s.Owners[i].EvictedBy, s.Trace.Made = id, false
		}
	}
	s.Owners = append(s.Owners, me)
}

// reaffirm serves a request for what the owner has already: a repeat, or the rollback
// of an Update that failed. It fetches nothing, unless that Update got through after all.
func (s *syncer) reaffirm(ctx context.Context, d Declaration) error {
	if inForce := s.inForce(); inForce == nil || inForce.digest() != d.digest() {
		return nil
	}
	if err := s.resume(ctx, d); err != nil || d.Suspend {
		return err
	}
	if s.Applied == nil || s.Applied.Recipe != d.recipe() {
		return s.sync(ctx, d)
	}
	if s.failed() == nil && !s.adopt {
		return nil
	}
	now, err := s.describe(ctx)
	switch {
	case err == nil && s.adopt && now.ID != s.Trace.StackID:
		return s.sync(ctx, d)
	case err != nil, !stack.Usable(now.Status):
		return err
	case slices.ContainsFunc(s.Failures, func(a Attempt) bool { return a.Recipe == d.recipe() }):
		s.forget(func(a Attempt) bool { return a.Recipe != d.recipe() })
		return nil
	}
	return s.conclude(ctx, d, *s.Applied, false, nil)
}

// attributes reads the stack's outputs. If lenient, one that is missing is empty.
func (s *syncer) attributes(ctx context.Context, d Declaration, lenient bool) (map[string]string, error) {
	attributes := map[string]string{"StackId": s.Trace.StackID, "Revision": cmp.Or(s.Applied, &Attempt{}).Revision}
	if len(d.Outputs) == 0 {
		return attributes, nil
	}
	now, err := s.describe(ctx)
	if now.ID != s.Trace.StackID {
		now.Outputs = nil
	}
	for _, name := range d.Outputs {
		value, found := now.Outputs[name]
		if attributes["Outputs."+name] = value; !found && !lenient && err == nil {
			return nil, fmt.Errorf("Outputs names %s, and the stack has only %q", name, slices.Sorted(maps.Keys(now.Outputs))) //nolint:staticcheck // a property's name
		}
	}
	return attributes, err
}
