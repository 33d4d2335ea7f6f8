package stacksync

import (
	"context"
	"slices"
	"time"

	"github.com/stackhand/stackhand/internal/base/logs"
)

// leave ends an owner's part. If that brings another's declaration back into force,
// as the rollback of a rename or of an adoption does, the stack follows as far as it can.
func (s *syncer) leave(ctx context.Context, id string, last Properties) error {
	me := s.owner(id)
	if me == nil {
		return nil
	}
	for i, other := range s.Owners {
		if other.EvictedBy == id && me.Previous == "" && time.Since(me.AcceptedAt) < rollbackWindow {
			s.Owners[i].EvictedBy = ""
		}
	}
	me.Accepted = nil
	if !slices.ContainsFunc(s.Owners, func(o Owner) bool { return o.ID != id && o.EvictedBy == "" }) {
		return s.retire(ctx, last)
	}
	if d := s.inForce(); d != nil {
		if err := s.rollBack(ctx, func(ctx context.Context) error { return s.reaffirm(ctx, *d) }); err != nil {
			return err
		}
	}
	s.drop(id)
	return nil
}

// retire stops syncing a stack. It deletes one that it made, if it is asked to or
// if the stack never came to be. Only what it is asked to do can fail.
func (s *syncer) retire(ctx context.Context, last Properties) error {
	hold := func() error { return s.hold(ctx, stepLease) }
	last.Suspend, last.TopicARN = true, ""
	finish := func(ctx context.Context) error {
		if err := s.resume(ctx, last.Declaration); err != nil || !s.Trace.Made || !last.Destroy && s.Applied != nil {
			return err
		}
		return s.stacks.Delete(ctx, s.Trace.StackID, last.Settings.RoleARN, last.Destroy, hold)
	}
	err := hold()
	if err == nil && last.Destroy && s.Trace.Made {
		err = finish(ctx)
	} else if err == nil {
		err = s.rollBack(ctx, finish)
	}
	if err == nil {
		err = hold()
	}
	if err != nil {
		return err
	}
	if last.Destroy && !s.Trace.Made && s.Trace.StackID != "" {
		logs.From(ctx).Warn("keeping the stack, which was adopted", "stack", s.name)
	}
	return s.remove(ctx)
}
